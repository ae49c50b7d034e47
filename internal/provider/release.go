package provider

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// release switches a deleted machine off and frees its Hardware. Its disk stays as it is.
func (p *provider) release(ctx context.Context, machine *infrav1.TinkerbellMachine) error {
	for _, object := range []client.Object{&tinkv1.Workflow{}, &tinkv1.Template{}} {
		err := p.live.Get(ctx, client.ObjectKeyFromObject(machine), object)
		if err == nil && madeFor(machine, object) {
			err = p.client.Delete(ctx, object)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	// Were the Hardware free meanwhile, this could cut the power of its next install.
	if over, err := p.powerOff(ctx, machine); !over {
		return err
	}
	if err := p.freeOwned(ctx, p.live, machine, func(*tinkv1.Hardware) bool { return true }); err != nil {
		return err
	}
	return client.IgnoreNotFound(p.change(ctx, machine, func() { controllerutil.RemoveFinalizer(machine, finalizer) }))
}

// powerOff takes a Job that failed for over too: a dead BMC must not hold up a
// deletion, and the Job has put its reason on the machine's timeline.
func (p *provider) powerOff(ctx context.Context, machine *infrav1.TinkerbellMachine) (over bool, err error) {
	hardware, err := p.ownedHardware(ctx, machine)
	if hardware == nil || !UsesBMC(hardware, machine.Spec.BootOptions) {
		return err == nil, err
	}
	job := &bmcv1.Job{ObjectMeta: ownedBy(machine)}
	job.Name += "-poweroff"
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(job), job); !apierrors.IsNotFound(err) {
		return job.Status.Finished(), err
	}
	job.Spec = bmcv1.JobSpec{
		MachineRef: bmcv1.MachineRef{Name: hardware.Spec.BMCRef.Name, Namespace: hardware.Namespace},
		Tasks:      []bmcv1.Action{{PowerAction: new(bmcv1.PowerHardOff)}},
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
		err := p.change(ctx, hardware, func() {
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
