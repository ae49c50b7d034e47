package provider

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/machine/phase"
)

// release takes a deleted worker's credentials, switches the machine off and frees its Hardware.
// The rest of its disk stays as it is.
func (p *provider) release(ctx context.Context, cluster *clusterv1.Cluster, machine *infrav1.TinkerbellMachine) (result reconcile.Result, err error) {
	collected, err := p.isCollectedCopy(ctx, cluster, machine)
	if err != nil {
		return result, err
	}
	if collected {
		return result, p.letGo(ctx, machine)
	}
	inHookOS, err := p.withdrawInstall(ctx, machine)
	if err != nil {
		return result, err
	}
	hardware, err := p.ownedHardware(ctx, machine)
	if err != nil {
		return result, err
	}
	if hardware != nil {
		over, err := p.takeCredentials(ctx, cluster, machine, hardware)
		if err != nil {
			return result, err
		}
		if !over {
			return reconcile.Result{RequeueAfter: removalPoll}, nil
		}
		// Were the Hardware free meanwhile, this could cut the power of its next install.
		if over, err := p.powerOff(ctx, machine, hardware, inHookOS); !over {
			return result, err
		}
	}
	if err := p.freeOwned(ctx, p.live, machine, func(*tinkv1.Hardware) bool { return true }); err != nil {
		return result, err
	}
	return result, p.letGo(ctx, machine)
}

func (p *provider) letGo(ctx context.Context, machine *infrav1.TinkerbellMachine) error {
	return client.IgnoreNotFound(conflict.Change(ctx, p.client, machine, func() { controllerutil.RemoveFinalizer(machine, finalizer) }))
}

// isCollectedCopy tells whether nobody asked for the machine's deletion. A restored object names
// its owner by a UID that the new store never gave out, and so is taken for garbage while its node works.
func (p *provider) isCollectedCopy(ctx context.Context, cluster *clusterv1.Cluster, machine *infrav1.TinkerbellMachine) (bool, error) {
	reference := metav1.GetControllerOf(machine)
	if reference == nil || reference.Kind != "Machine" || !cluster.DeletionTimestamp.IsZero() {
		return false, nil
	}
	owner := &clusterv1.Machine{}
	err := p.live.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: reference.Name}, owner)
	if apierrors.IsNotFound(err) {
		// A copy arrives without its status, and gets none while it has no owner.
		return machine.Spec.ProviderID != "" && len(machine.Status.Conditions) == 0, nil
	}
	return owner.UID != reference.UID, err
}

// withdrawInstall deletes the machine's Workflow and Template, and tells whether the install had begun and not finished.
func (p *provider) withdrawInstall(ctx context.Context, machine *infrav1.TinkerbellMachine) (inHookOS bool, err error) {
	workflow := &tinkv1.Workflow{}
	for _, object := range []client.Object{workflow, &tinkv1.Template{}} {
		err := p.live.Get(ctx, client.ObjectKeyFromObject(machine), object)
		if err == nil && madeFor(machine, object) {
			err = p.client.Delete(ctx, object)
		}
		if client.IgnoreNotFound(err) != nil {
			return false, err
		}
	}
	return madeFor(machine, workflow) && workflow.Status.State == tinkv1.WorkflowStateRunning, nil
}

func wasInstalled(machine *infrav1.TinkerbellMachine, hardware *tinkv1.Hardware) bool {
	return phase.IsProvisioned(hardware) || machine.Status.Initialization.Provisioned
}

// powerOff takes a Job that failed for over too: a dead BMC must not hold up a
// deletion, and the Job has put its reason on the machine's timeline.
func (p *provider) powerOff(ctx context.Context, machine *infrav1.TinkerbellMachine, hardware *tinkv1.Hardware, inHookOS bool) (over bool, err error) {
	if hardware.Spec.BMCRef == nil {
		return true, nil
	}
	job := &bmcv1.Job{ObjectMeta: ownedBy(machine)}
	job.Name += "-poweroff"
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(job), job); !apierrors.IsNotFound(err) {
		return job.Status.Finished(), err
	}
	forbidden := slices.ContainsFunc(hardware.Spec.Interfaces, func(nic tinkv1.Interface) bool {
		return nic.Netboot != nil && !ptr.Deref(nic.Netboot.AllowWorkflow, true)
	})
	// Such a machine was claimed, but runs nothing of its owner's, and has never been Ingot's to switch.
	if !inHookOS && !wasInstalled(machine, hardware) && (forbidden || !UsesBMC(hardware, machine.Spec.BootOptions)) {
		return true, nil
	}
	// An OS that this store has not seen installed is somebody's own, or a node that an old copy knows nothing of.
	if !wasInstalled(machine, hardware) {
		if up, err := IsUp(ctx, p.dial, hardware); up || err != nil {
			return up, err
		}
	}
	job.Spec = bmcv1.JobSpec{
		MachineRef: bmcv1.MachineRef{Name: hardware.Spec.BMCRef.Name, Namespace: hardware.Namespace},
		Tasks:      bmc.ShutDown(),
	}
	// HookOS has nothing to save. Any other machine that was never installed may run its former OS.
	if inHookOS {
		job.Spec.Tasks = []bmcv1.Action{{PowerAction: new(bmcv1.PowerHardOff)}}
	}
	return false, client.IgnoreAlreadyExists(p.client.Create(ctx, job))
}

func (p *provider) freeOwned(ctx context.Context, from client.Reader, machine *infrav1.TinkerbellMachine, unwanted func(*tinkv1.Hardware) bool) error {
	var owned tinkv1.HardwareList
	if err := from.List(ctx, &owned, client.InNamespace(machine.Namespace), client.MatchingLabels(ownerLabels(machine))); err != nil {
		return err
	}
	for i := range owned.Items {
		hardware := &owned.Items[i]
		if !unwanted(hardware) {
			continue
		}
		// Both were about the OS that the machine had under this owner.
		err := phase.ChangeStatus(ctx, p.client, hardware, func(status *tinkv1.HardwareStatus) { status.SSHHostKeys, status.Refused = nil, false })
		if err != nil {
			return fmt.Errorf("freeing Hardware %s: %w", hardware.Name, err)
		}
		err = conflict.Change(ctx, p.client, hardware, func() {
			delete(hardware.Labels, tinkv1.OwnerNameLabel)
			delete(hardware.Labels, tinkv1.OwnerNamespaceLabel)
			delete(hardware.Annotations, tinkv1.ProvisionedAnnotation)
			controllerutil.RemoveFinalizer(hardware, finalizer)
			hardware.Spec.UserData = nil // It holds the cluster's keys.
		})
		if err != nil {
			return fmt.Errorf("freeing Hardware %s: %w", hardware.Name, err)
		}
	}
	return nil
}
