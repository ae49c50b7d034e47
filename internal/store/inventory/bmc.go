package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/machine/phase"
)

// RowBMC returns a row's BMC objects. The password has no part in the Machine's
// RowDigest, since a digest would let it be guessed.
func RowBMC(row hardware.Machine) (*bmcv1.Machine, *corev1.Secret) {
	machine, secret := row.BMCObjects()
	machine.Spec.RowDigest = digestOf(machine)
	return machine, secret
}

// followBMCs makes the stored BMCs follow hardware.csv, those of claimed Hardware
// too. It returns, by host name, the rows whose BMC is to be stored with their new Hardware.
func (r Rows) followBMCs(ctx context.Context, stored []tinkv1.Hardware, rows map[string]*tinkv1.Hardware) (map[string]hardware.Machine, error) {
	if err := bmc.SharePins(ctx, r.Store, r.Machines); err != nil {
		return nil, err
	}
	var list bmcv1.MachineList
	if err := r.Cached.List(ctx, &list, client.InNamespace(anywherev1.SystemNamespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	machines := make(map[string]*bmcv1.Machine, len(list.Items))
	for i := range list.Items {
		machines[list.Items[i].Name] = &list.Items[i]
	}
	wanted := map[string]hardware.Machine{}
	for _, row := range r.Machines {
		object := rows[row.Hostname]
		if row.BMC == nil || object == nil {
			continue
		}
		if other := machines[object.Spec.BMCRef.Name]; other != nil && other.Spec.RowDigest == "" {
			return nil, fmt.Errorf("the BMC of the row %s on line %d (%s) would replace the Machine %s (%s), which no row made: "+
				"rename the row, or delete that Machine with kubectl", row.Hostname, row.Line, row.BMC.Host, other.Name, other.Spec.Connection.Host)
		}
		wanted[row.Hostname] = row
	}
	if len(machines)+len(wanted) == 0 {
		return nil, nil
	}
	for i := range stored {
		if err := r.followBMC(ctx, &stored[i], rows[stored[i].Name], wanted, machines); err != nil {
			return nil, fmt.Errorf("bringing the BMC of %s in line with hardware.csv: %w", stored[i].Name, err)
		}
		delete(wanted, stored[i].Name)
	}
	for _, machine := range machines {
		if machine.Spec.RowDigest != "" {
			if err := r.deleteBMC(ctx, machine); err != nil {
				return nil, fmt.Errorf("deleting %s, whose row is gone from hardware.csv: %w", machine.Name, err)
			}
		}
	}
	return wanted, nil
}

// followBMC takes the Machine that stays in use out of unused.
func (r Rows) followBMC(ctx context.Context, object, row *tinkv1.Hardware, wanted map[string]hardware.Machine, unused map[string]*bmcv1.Machine) error {
	claimed := phase.IsClaimed(object)
	// A row with another MAC is another machine, whose BMC must not answer for a cluster's node.
	if claimed && (row == nil || firstMAC(row) != firstMAC(object)) || row == nil && r.outlivesItsRow(object) {
		if object.Spec.BMCRef != nil {
			delete(unused, object.Spec.BMCRef.Name)
		}
		return nil
	}
	machine, hasBMC := wanted[object.Name]
	if hasBMC {
		old := unused[row.Spec.BMCRef.Name]
		delete(unused, row.Spec.BMCRef.Name)
		if err := r.storeBMC(ctx, machine, old); err != nil {
			return err
		}
	}
	if !claimed || hasBMC == (object.Spec.BMCRef != nil) {
		return nil
	}
	// A reference to a Machine that no row made is the user's own.
	if !hasBMC {
		if old := unused[object.Spec.BMCRef.Name]; old == nil || old.Spec.RowDigest == "" {
			return nil
		}
	}
	changed := object.DeepCopy()
	changed.Spec.BMCRef = row.Spec.BMCRef
	return r.Store.Patch(ctx, changed, client.MergeFrom(object))
}

func firstMAC(object *tinkv1.Hardware) string {
	if nics := object.Spec.Interfaces; len(nics) > 0 && nics[0].DHCP != nil {
		return nics[0].DHCP.MAC
	}
	return ""
}

// storeBMC writes only what differs from old, which is nil for a new BMC. The
// Secret goes first, so that the Machine is never tried with a stale login.
func (r Rows) storeBMC(ctx context.Context, row hardware.Machine, old *bmcv1.Machine) error {
	machine, secret := RowBMC(row)
	var oldSecret corev1.Secret
	err := r.Secrets.Get(ctx, client.ObjectKeyFromObject(secret), &oldSecret)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err != nil || !maps.EqualFunc(oldSecret.Data, secret.Data, bytes.Equal) {
		data := maps.Clone(secret.Data)
		if err := r.put(ctx, secret, func() { secret.Data = data }); err != nil {
			return err
		}
	}
	spec, digest := *machine.Spec.DeepCopy(), machine.Spec.RowDigest
	if old != nil && old.Spec.RowDigest == digest {
		return nil
	}
	return r.put(ctx, machine, func() { machine.Spec = spec })
}

// put creates object, or reads the stored one into it and updates that with change.
func (r Rows) put(ctx context.Context, object client.Object, change func()) error {
	if err := r.Store.Create(ctx, object); err == nil || client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return conflict.Retry(retry.DefaultBackoff, func() error {
		if err := r.Store.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		change()
		return r.Store.Update(ctx, object)
	})
}

func (r Rows) deleteBMC(ctx context.Context, machine *bmcv1.Machine) error {
	// The name is the one that a row gives, whatever the Machine refers to by now.
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: anywherev1.SystemNamespace, Name: machine.Name + "-auth"}}
	return errors.Join(client.IgnoreNotFound(r.Store.Delete(ctx, secret)), client.IgnoreNotFound(r.Store.Delete(ctx, machine.DeepCopy())))
}
