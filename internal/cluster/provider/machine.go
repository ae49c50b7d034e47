package provider

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/phase"
)

const (
	finalizer = "infrastructure.cluster.x-k8s.io/tinkerbellmachine"

	// ReasonInstallFailed is the reason of the Ready condition of a
	// TinkerbellMachine whose Workflow has failed. Deleting the Workflow tries again.
	ReasonInstallFailed = "InstallFailed"
)

// The reasons of a machine that waits for the user to mend something.
const (
	ReasonNoHardware       = "NoHardware"
	ReasonNoTemplate       = "NoTemplate"
	ReasonBadBootstrapData = "BadBootstrapData"
	ReasonAwaitingApproval = "AwaitingApproval"
	ReasonInUse            = "HardwareInUse"
)

// reasonUnanswered is that of a machine whose cluster cannot be asked about its Hardware.
const reasonUnanswered = "ClusterUnreachable"

func (p *provider) reconcileMachine(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	machine := &infrav1.TinkerbellMachine{}
	if err := p.live.Get(ctx, request.NamespacedName, machine); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// Deletion waits for neither the Cluster nor the Machine, so both may be missing.
	cluster := &clusterv1.Cluster{}
	if name := machine.Labels[clusterv1.ClusterNameLabel]; name != "" {
		if err := p.live.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: name}, cluster); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	if !machine.DeletionTimestamp.IsZero() && !annotations.IsPaused(cluster, machine) {
		return p.release(ctx, cluster, machine)
	}
	owner, err := util.GetOwnerMachine(ctx, p.client, machine.ObjectMeta)
	if owner == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	var result reconcile.Result
	status := machine.Status.DeepCopy()
	if !notePause(cluster, machine, &status.InfrastructureStatus) {
		standing, err := p.provision(ctx, cluster, owner, machine, status)
		if err != nil {
			return reconcile.Result{}, err
		}
		standing.applyTo(&status.InfrastructureStatus, machine.Generation)
		if slices.Contains([]string{ReasonInUse, ReasonNoTemplate, reasonUnanswered}, standing.reason) {
			result.RequeueAfter = inUseRetry
		}
	}
	if equality.Semantic.DeepEqual(*status, machine.Status) {
		return result, nil
	}
	before := machine.DeepCopy()
	machine.Status = *status
	if err := p.client.Status().Patch(ctx, machine, client.MergeFrom(before)); err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// provision takes the machine as far as it can go now. Each step is safe to repeat.
func (p *provider) provision(ctx context.Context, cluster *clusterv1.Cluster, owner *clusterv1.Machine,
	machine *infrav1.TinkerbellMachine, status *infrav1.TinkerbellMachineStatus,
) (progress, error) {
	// Such a machine would otherwise take, and erase, what its siblings release.
	if !status.Initialization.Provisioned && (cluster.DeletionTimestamp != nil || owner.DeletionTimestamp != nil) {
		return progress{reason: clusterv1.DeletingReason}, nil
	}
	if !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false) {
		message := fmt.Sprintf("the TinkerbellCluster of the Cluster %s is not ready: see its status", owner.Spec.ClusterName)
		return progress{clusterv1.WaitingForClusterInfrastructureReadyReason, message}, nil
	}
	given, err := p.readConsent(ctx, cluster, machine)
	if err != nil {
		return progress{}, err
	}
	if owner.Spec.Bootstrap.DataSecretName == nil && !p.mayWriteAhead(ctx, given, machine) {
		message := fmt.Sprintf("the Machine %s has no bootstrap data yet. A worker gets that once the control plane has started", owner.Name)
		return progress{clusterv1.WaitingForBootstrapDataReason, message}, nil
	}
	if err := conflict.Change(ctx, p.client, machine, func() { controllerutil.AddFinalizer(machine, finalizer) }); err != nil {
		return progress{}, err
	}
	hardware, obstacle, err := p.claim(ctx, given, machine)
	if hardware == nil {
		return obstacle, err
	}
	o := order{consent: given, owner: owner, machine: machine, status: status, hardware: hardware}
	o.justClaimed = machine.Spec.HardwareName == ""
	if o.justClaimed && !IsManaged(cluster) {
		if err := UseUpApprovals(ctx, p.client, cluster, hardware.Name); err != nil {
			return progress{}, err
		}
	}
	err = conflict.Change(ctx, p.client, machine, func() {
		machine.Spec.HardwareName = hardware.Name
		machine.Spec.ProviderID = fmt.Sprintf("tinkerbell://%s/%s", hardware.Namespace, hardware.Name)
	})
	if err != nil {
		return progress{}, err
	}
	if err := p.freeSurplus(ctx, machine); err != nil {
		return progress{}, err
	}
	nic := bootNIC(hardware)
	if nic == nil {
		return progress{"HardwareIncomplete", fmt.Sprintf("Hardware %s needs a MAC and an address on its first interface", hardware.Name)}, nil
	}
	status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: nic.IP.Address}}
	var standing progress
	// Either record is enough, so that an edit of the Hardware cannot erase a node.
	if phase.IsProvisioned(hardware) || status.Initialization.Provisioned {
		standing, err = provisioned, p.markInstalled(ctx, o)
	} else {
		standing, err = p.install(ctx, o)
	}
	if err == nil && standing == provisioned && !status.Initialization.Provisioned {
		err = p.readmit(ctx, cluster, hardware)
	}
	return standing, err
}
