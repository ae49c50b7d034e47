package provider

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

const (
	finalizer = "infrastructure.cluster.x-k8s.io/tinkerbellmachine"

	// ProviderIDPlaceholder in bootstrap data becomes the machine's provider ID.
	ProviderIDPlaceholder = "PROVIDER_ID"

	// ReasonInstallFailed is the reason of the Ready condition of a
	// TinkerbellMachine whose Workflow has failed. Deleting the Workflow tries again.
	ReasonInstallFailed = "InstallFailed"
)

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
		return reconcile.Result{}, p.release(ctx, machine)
	}
	owner, err := util.GetOwnerMachine(ctx, p.client, machine.ObjectMeta)
	if owner == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	status := machine.Status.DeepCopy()
	if !notePause(cluster, machine, &status.InfrastructureStatus) {
		standing, err := p.provision(ctx, cluster, owner, machine, status)
		if err != nil {
			return reconcile.Result{}, err
		}
		standing.applyTo(&status.InfrastructureStatus, machine.Generation)
	}
	if equality.Semantic.DeepEqual(*status, machine.Status) {
		return reconcile.Result{}, nil
	}
	before := machine.DeepCopy()
	machine.Status = *status
	return reconcile.Result{}, p.client.Status().Patch(ctx, machine, client.MergeFrom(before))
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
		return progress{reason: clusterv1.WaitingForClusterInfrastructureReadyReason}, nil
	}
	if owner.Spec.Bootstrap.DataSecretName == nil {
		return progress{reason: clusterv1.WaitingForBootstrapDataReason}, nil
	}
	if machine.Spec.TemplateOverride == "" {
		return progress{"NoTemplate", "set spec.templateOverride to the template that installs the machine"}, nil
	}
	if err := p.change(ctx, machine, func() { controllerutil.AddFinalizer(machine, finalizer) }); err != nil {
		return progress{}, err
	}
	hardware, obstacle, err := p.claim(ctx, cluster, machine)
	if hardware == nil {
		return obstacle, err
	}
	err = p.change(ctx, machine, func() {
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
	// Either record is enough, so that an edit of the Hardware cannot erase a node.
	if Installed(hardware) || status.Initialization.Provisioned {
		return provisioned, p.markInstalled(ctx, hardware)
	}
	return p.install(ctx, owner, machine, hardware)
}

func (p *provider) install(ctx context.Context, owner *clusterv1.Machine, machine *infrav1.TinkerbellMachine, hardware *tinkv1.Hardware) (progress, error) {
	workflow := &tinkv1.Workflow{}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(machine), workflow); client.IgnoreNotFound(err) != nil {
		return progress{}, err
	} else if err != nil {
		return progress{reason: "Installing"}, p.orderInstall(ctx, owner, machine, hardware)
	}
	switch workflow.Status.State {
	case tinkv1.WorkflowStateSuccess:
		return provisioned, p.markInstalled(ctx, hardware)
	case tinkv1.WorkflowStateFailed, tinkv1.WorkflowStateTimeout:
		return progress{ReasonInstallFailed, FailureOf(workflow)}, nil
	}
	return progress{reason: "Installing"}, nil
}

func (p *provider) markInstalled(ctx context.Context, hardware *tinkv1.Hardware) error {
	return p.change(ctx, hardware, func() {
		metav1.SetMetaDataAnnotation(&hardware.ObjectMeta, tinkv1.ProvisionedAnnotation, "true")
	})
}

func (p *provider) orderInstall(ctx context.Context, owner *clusterv1.Machine, machine *infrav1.TinkerbellMachine, hardware *tinkv1.Hardware) error {
	secret := &corev1.Secret{}
	if err := p.live.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: *owner.Spec.Bootstrap.DataSecretName}, secret); err != nil {
		return fmt.Errorf("reading the bootstrap data of %s: %w", owner.Name, err)
	}
	userData := strings.ReplaceAll(string(secret.Data["value"]), ProviderIDPlaceholder, machine.Spec.ProviderID)
	if err := p.change(ctx, hardware, func() { hardware.Spec.UserData = &userData }); err != nil {
		return err
	}
	template, workflow := installObjects(machine)
	template.Spec.Data = &machine.Spec.TemplateOverride
	workflow.Spec = tinkv1.WorkflowSpec{
		TemplateRef: template.Name,
		HardwareRef: hardware.Name,
		HardwareMap: map[string]string{"device_1": bootNIC(hardware).MAC},
		BootOptions: tinkv1.BootOptions{ToggleAllowNetboot: true},
	}
	err := p.client.Create(ctx, template)
	if apierrors.IsAlreadyExists(err) {
		// A second try takes up what was mended since the first.
		err = p.client.Patch(ctx, template, client.Merge)
	}
	if err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(p.client.Create(ctx, workflow))
}

// installObjects returns the machine's Template and Workflow, without their specs.
func installObjects(machine *infrav1.TinkerbellMachine) (*tinkv1.Template, *tinkv1.Workflow) {
	meta := metav1.ObjectMeta{
		Namespace: machine.Namespace, Name: machine.Name,
		Labels: map[string]string{
			clusterv1.ClusterNameLabel:              machine.Labels[clusterv1.ClusterNameLabel],
			"capt.tinkerbell.org/machine-name":      machine.Name,
			"capt.tinkerbell.org/machine-namespace": machine.Namespace,
		},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(machine, infrav1.GroupVersion.WithKind("TinkerbellMachine"))},
	}
	return &tinkv1.Template{ObjectMeta: *meta.DeepCopy()}, &tinkv1.Workflow{ObjectMeta: meta}
}

// FailureOf tells why a Workflow failed.
func FailureOf(workflow *tinkv1.Workflow) string {
	for _, task := range workflow.Status.Tasks {
		for _, action := range task.Actions {
			if action.State != tinkv1.WorkflowStateSuccess {
				return action.Name + ": " + action.Message
			}
		}
	}
	var messages []string
	for _, condition := range workflow.Status.Conditions {
		messages = append(messages, condition.Message)
	}
	return strings.Join(messages, "; ")
}

// change stores what edit does to object, if anything. It fails when someone
// else has changed the object since it was read.
func (p *provider) change(ctx context.Context, object client.Object, edit func()) error {
	before := object.DeepCopyObject().(client.Object)
	edit()
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	return p.client.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
