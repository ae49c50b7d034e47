package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/machine/phase"
)

// claim returns the machine's Hardware, claiming one if it has none. With no
// Hardware, it returns what is in the way.
//
// The owner labels on the Hardware are the claim. They are written only to the
// version of it that was seen to be free, so of two rivals one fails.
func (p *provider) claim(ctx context.Context, cluster *clusterv1.Cluster, owner *clusterv1.Machine,
	machine *infrav1.TinkerbellMachine,
) (*tinkv1.Hardware, progress, error) {
	owned, err := p.ownedHardware(ctx, machine)
	if owned != nil || err != nil {
		return owned, progress{}, err
	}
	if machine.Spec.ProviderID != "" {
		return p.reclaim(ctx, machine)
	}
	if refusal, err := p.takeOnlySeat(ctx, cluster, machine); refusal != "" || err != nil {
		return nil, progress{"SingleNode", refusal}, err
	}
	rank, err := newRanking(machine.Spec.HardwareAffinity)
	if err != nil {
		return nil, progress{"InvalidAffinity", err.Error()}, nil //nolint:nilerr // Only an edit can mend it, so there is no use in retrying.
	}
	var all tinkv1.HardwareList
	if err := p.client.List(ctx, &all, client.InNamespace(machine.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, progress{}, err
	}
	if names, limited := cluster.Annotations[ListedAnnotation]; limited {
		listed := sets.New(strings.Fields(names)...)
		all.Items = slices.DeleteFunc(all.Items, func(hardware tinkv1.Hardware) bool { return !listed.Has(hardware.Name) })
	}
	image, _ := arch.Parse(owner.Annotations[ImageArchAnnotation])
	erasable := slices.DeleteFunc(slices.Clone(all.Items), func(hardware tinkv1.Hardware) bool { return !mayErase(cluster, &hardware) })
	hardware := cmp.Or(rank.bestFor(image, erasable), rank.bestFor(image, all.Items)).DeepCopy()
	if hardware == nil {
		message := "no free Hardware in this namespace matches spec.hardwareAffinity"
		if image != "" {
			message += " and suits an image for " + image.Name()
		}
		return nil, progress{ReasonNoHardware, message}, nil
	}
	if !mayErase(cluster, hardware) {
		return nil, awaitsApproval(cluster, hardware), nil
	}
	// This comes before the claim, since a machine that is released is switched off.
	if use, err := p.findUse(ctx, cluster, machine, hardware); use != nil || err != nil {
		return nil, ptr.Deref(use, progress{}), err
	}
	err = p.change(ctx, hardware, func() {
		hardware.Labels = labels.Merge(hardware.Labels, ownerLabels(machine))
		delete(hardware.Annotations, tinkv1.ProvisionedAnnotation)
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
	err = p.change(ctx, hardware, func() {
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

// takeOnlySeat makes machine the one control plane machine of a single-node
// cluster, or tells why it cannot be. Other machines need no seat.
func (p *provider) takeOnlySeat(ctx context.Context, cluster *clusterv1.Cluster, machine *infrav1.TinkerbellMachine) (refusal string, err error) {
	if !metav1.HasAnnotation(cluster.ObjectMeta, SingleNodeAnnotation) || !metav1.HasLabel(machine.ObjectMeta, clusterv1.MachineControlPlaneLabel) {
		return "", nil
	}
	if holder := cluster.Annotations[seatAnnotation]; holder != "" && holder != machine.Name {
		err := p.live.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: holder}, &infrav1.TinkerbellMachine{})
		if !apierrors.IsNotFound(err) {
			return "the cluster has one control plane machine, and that is " + holder, err
		}
	}
	// The stand-in for a deleted Machine would erase the only copy of the cluster's data.
	if ptr.Deref(cluster.Status.Initialization.ControlPlaneInitialized, false) {
		return "the cluster already runs on its one control plane machine; to install anew, delete the Cluster", nil
	}
	return "", p.change(ctx, cluster, func() { metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, seatAnnotation, machine.Name) })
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
