package provider

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/phase"
)

// claim returns the machine's Hardware, claiming one if it has none. With no
// Hardware, it returns what is in the way.
//
// The owner labels on the Hardware are the claim. They are written only to the
// version of it that was seen to be free, so of two rivals one fails.
func (p *provider) claim(ctx context.Context, given consent, machine *infrav1.TinkerbellMachine) (*tinkv1.Hardware, progress, error) {
	owned, err := p.ownedHardware(ctx, machine)
	if owned != nil || err != nil {
		return owned, progress{}, err
	}
	if machine.Spec.ProviderID != "" {
		return p.reclaim(ctx, machine)
	}
	hardware, obstacle, err := p.choose(ctx, given, machine)
	if hardware == nil {
		return nil, obstacle, err
	}
	// This comes before the claim, since a machine that is released is switched off.
	permit, _ := given.permit(hardware)
	if !permit.Adopt {
		if use, err := p.findUse(ctx, given, machine, hardware); use != nil || err != nil {
			return nil, ptr.Deref(use, progress{}), err
		}
	}
	err = conflict.Change(ctx, p.client, hardware, func() {
		hardware.Labels = labels.Merge(hardware.Labels, ownerLabels(machine))
		delete(hardware.Annotations, tinkv1.ProvisionedAnnotation)
		if permit.Adopt {
			// In one write with the claim, so that there is no moment at which it would be installed.
			metav1.SetMetaDataAnnotation(&hardware.ObjectMeta, tinkv1.ProvisionedAnnotation, "true")
		}
		controllerutil.AddFinalizer(hardware, finalizer)
	})
	if err != nil {
		return nil, progress{}, fmt.Errorf("claiming Hardware %s: %w", hardware.Name, err)
	}
	return hardware, progress{}, nil
}

// reclaim puts a node's claim back on Hardware that has lost it, as `kubectl replace` makes it do.
// A machine that is not installed yet gets none back, since that would lead to an erase.
func (p *provider) reclaim(ctx context.Context, machine *infrav1.TinkerbellMachine) (*tinkv1.Hardware, progress, error) {
	hardware := &tinkv1.Hardware{}
	err := p.live.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.HardwareName}, hardware)
	if err != nil || phase.IsClaimed(hardware) || hardware.DeletionTimestamp != nil || !machine.Status.Initialization.Provisioned {
		message := fmt.Sprintf("Hardware %s is gone, or has lost its owner labels", machine.Spec.HardwareName)
		return nil, progress{"HardwareLost", message}, client.IgnoreNotFound(err)
	}
	err = conflict.Change(ctx, p.client, hardware, func() {
		hardware.Labels = labels.Merge(hardware.Labels, ownerLabels(machine))
		metav1.SetMetaDataAnnotation(&hardware.ObjectMeta, tinkv1.ProvisionedAnnotation, "true")
		controllerutil.AddFinalizer(hardware, finalizer)
	})
	if err != nil {
		return nil, progress{}, fmt.Errorf("claiming Hardware %s again: %w", hardware.Name, err)
	}
	return hardware, progress{}, nil
}

func ownerLabels(machine *infrav1.TinkerbellMachine) labels.Set {
	return labels.Set{tinkv1.OwnerNameLabel: machine.Name, tinkv1.OwnerNamespaceLabel: machine.Namespace}
}

func (p *provider) ownedHardware(ctx context.Context, machine *infrav1.TinkerbellMachine) (*tinkv1.Hardware, error) {
	options := []client.ListOption{client.InNamespace(machine.Namespace), client.MatchingLabels(ownerLabels(machine))}
	if machine.Spec.ProviderID != "" {
		// This spares the store a search of all Hardware.
		options = append(options, client.MatchingFields{metav1.ObjectNameField: machine.Spec.HardwareName})
	}
	var owned tinkv1.HardwareList
	if err := p.live.List(ctx, &owned, options...); err != nil || len(owned.Items) == 0 {
		return nil, err
	}
	return &owned.Items[0], nil
}

// freeSurplus frees what a machine owns besides the Hardware in its spec. Two
// providers that serve it at the same moment can each claim one.
func (p *provider) freeSurplus(ctx context.Context, machine *infrav1.TinkerbellMachine) error {
	return p.freeOwned(ctx, p.client, machine, func(hardware *tinkv1.Hardware) bool {
		return hardware.Name != machine.Spec.HardwareName && !phase.IsProvisioned(hardware)
	})
}

// bootNIC returns the interface that an install goes through, or nil if it
// lacks a MAC or an address.
func bootNIC(hardware *tinkv1.Hardware) *tinkv1.DHCP {
	if len(hardware.Spec.Interfaces) == 0 {
		return nil
	}
	nic := hardware.Spec.Interfaces[0].DHCP
	if nic == nil || nic.MAC == "" || nic.IP == nil || nic.IP.Address == "" {
		return nil
	}
	return nic
}
