package cluster

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/reservation"
	"github.com/ingot/ingot/internal/stack"
	"github.com/ingot/ingot/internal/state"
)

// look reads a cluster, and the machines that it has or could have, with no controller at work.
func look(ctx context.Context, at state.Location, name string) (f *fleet, machines []hardware.Machine, err error) {
	store, release, err := at.Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, release()) }()
	if f, err = readFleet(ctx, store, name); err != nil {
		return nil, nil, err
	}
	if err := refuseForeign(f, at); err != nil {
		return nil, nil, err
	}
	bypassProxy(f.endpoint())
	var all tinkv1.HardwareList
	if err := store.List(ctx, &all, client.InNamespace(stack.Namespace)); err != nil {
		return nil, nil, err
	}
	for i := range all.Items {
		object := &all.Items[i]
		isOurs := f.nodeNamed(object.Name) != nil
		if machine, usable := machineOf(object); usable && (isOurs || !provider.Claimed(object)) {
			machines = append(machines, machine)
		}
	}
	return f, machines, nil
}

// machineOf returns what the checks need of a stored row.
func machineOf(object *tinkv1.Hardware) (machine hardware.Machine, usable bool) {
	if len(object.Spec.Interfaces) == 0 || object.Spec.Interfaces[0].DHCP == nil {
		return machine, false
	}
	dhcp := object.Spec.Interfaces[0].DHCP
	nic, err := reservation.Parse(dhcp)
	return hardware.Machine{
		Hostname: object.Name, MAC: nic.MAC, Address: nic.Address, Gateway: nic.Gateway, Nameservers: nic.Nameservers,
		Labels: object.Labels, VLAN: nic.VLAN, Arch: dhcp.Arch,
	}, err == nil && nic.Address.IsValid()
}
