package provider

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// Claimed tells whether a machine owns hardware.
func Claimed(hardware *tinkv1.Hardware) bool { return hardware.Labels[tinkv1.OwnerNameLabel] != "" }

// Installed tells whether the install that hardware's owner ordered has finished.
func Installed(hardware *tinkv1.Hardware) bool {
	return hardware.Annotations[tinkv1.ProvisionedAnnotation] == "true"
}

// claim returns the machine's Hardware, claiming one if it has none. With no
// Hardware, it returns what is in the way.
//
// The owner labels on the Hardware are the claim. They are written only to the
// version of it that was seen to be free, so of two rivals one fails.
func (p *provider) claim(ctx context.Context, cluster *clusterv1.Cluster, machine *infrav1.TinkerbellMachine) (*tinkv1.Hardware, progress, error) {
	owned, err := p.ownedHardware(ctx, machine)
	if owned != nil || err != nil {
		return owned, progress{}, err
	}
	if machine.Spec.ProviderID != "" {
		return nil, progress{"HardwareLost", fmt.Sprintf("Hardware %s is gone, or has lost its owner labels", machine.Spec.HardwareName)}, nil
	}
	if rival, err := p.controlPlaneRival(ctx, cluster, machine); rival != "" || err != nil {
		return nil, progress{"SingleNode", fmt.Sprintf("the cluster has one control plane machine, and that is %s", rival)}, err
	}
	rank, err := newRanking(machine.Spec.HardwareAffinity)
	if err != nil {
		return nil, progress{"InvalidAffinity", err.Error()}, nil //nolint:nilerr // Only an edit can mend it, so there is no use in retrying.
	}
	var all tinkv1.HardwareList
	if err := p.client.List(ctx, &all, client.InNamespace(machine.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, progress{}, err
	}
	hardware := rank.best(all.Items).DeepCopy()
	if hardware == nil {
		return nil, progress{"NoHardware", "no free Hardware in this namespace matches spec.hardwareAffinity"}, nil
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

// controlPlaneRival names the machine that already is the one control plane
// machine of a single-node cluster, if machine would be a second.
func (p *provider) controlPlaneRival(ctx context.Context, cluster *clusterv1.Cluster, machine *infrav1.TinkerbellMachine) (string, error) {
	if !metav1.HasAnnotation(cluster.ObjectMeta, SingleNodeAnnotation) || !metav1.HasLabel(machine.ObjectMeta, clusterv1.MachineControlPlaneLabel) {
		return "", nil
	}
	var siblings infrav1.TinkerbellMachineList
	err := p.live.List(ctx, &siblings, client.InNamespace(machine.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}, client.HasLabels{clusterv1.MachineControlPlaneLabel})
	if err != nil {
		return "", err
	}
	for i := range siblings.Items {
		if owned, err := p.ownedHardware(ctx, &siblings.Items[i]); owned != nil || err != nil {
			return siblings.Items[i].Name, err
		}
	}
	return "", nil
}

// release frees a deleted machine's Hardware. Its disk stays as it is.
func (p *provider) release(ctx context.Context, machine *infrav1.TinkerbellMachine) error {
	template, workflow := installObjects(machine)
	for _, object := range []client.Object{workflow, template} {
		if err := p.client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	hardware, err := p.ownedHardware(ctx, machine)
	if hardware != nil {
		err = p.change(ctx, hardware, func() {
			delete(hardware.Labels, tinkv1.OwnerNameLabel)
			delete(hardware.Labels, tinkv1.OwnerNamespaceLabel)
			delete(hardware.Annotations, tinkv1.ProvisionedAnnotation)
			controllerutil.RemoveFinalizer(hardware, finalizer)
			hardware.Spec.UserData = nil // It holds the cluster's keys.
		})
	}
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(p.change(ctx, machine, func() { controllerutil.RemoveFinalizer(machine, finalizer) }))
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
