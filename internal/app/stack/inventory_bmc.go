package stack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/store/state"
)

// RowBMC returns a row's BMC objects. The password has no part in the Machine's
// RowAnnotation, since a digest would let it be guessed.
func RowBMC(row hardware.Machine) (*bmcv1.Machine, *corev1.Secret) {
	machine, secret := row.BMCObjects()
	metav1.SetMetaDataAnnotation(&machine.ObjectMeta, RowAnnotation, digestOf(machine))
	return machine, secret
}

// SharePins is bmc.SharePins for a command that asks the BMCs of rows, and has no store open.
// It does nothing if there is no state yet.
func SharePins(ctx context.Context, at state.Location, rows []hardware.Machine) error {
	hasBMC := slices.ContainsFunc(rows, func(row hardware.Machine) bool { return row.BMC != nil })
	if !hasBMC || at == (state.Location{}) {
		return nil
	}
	store, release, err := at.Open(ctx)
	if !at.Remote() && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = errors.Join(bmc.SharePins(ctx, store, rows), release())
	}
	if err != nil {
		return fmt.Errorf("looking for the BMCs' certificates in %s: %w", at.Describe(), err)
	}
	return nil
}

// followBMCs makes the stored BMCs follow hardware.csv, those of claimed Hardware
// too. It returns, by host name, the rows whose BMC is to be stored with their new Hardware.
func (s *Stack) followBMCs(ctx context.Context, stored []tinkv1.Hardware, rows map[string]*tinkv1.Hardware) (map[string]hardware.Machine, error) {
	if err := bmc.SharePins(ctx, s.Client, s.options.Machines); err != nil {
		return nil, err
	}
	var list bmcv1.MachineList
	if err := s.cached.List(ctx, &list, client.InNamespace(Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	machines := make(map[string]*bmcv1.Machine, len(list.Items))
	for i := range list.Items {
		machines[list.Items[i].Name] = &list.Items[i]
	}
	wanted := map[string]hardware.Machine{}
	for _, row := range s.options.Machines {
		object := rows[row.Hostname]
		if row.BMC == nil || object == nil {
			continue
		}
		if other := machines[object.Spec.BMCRef.Name]; other != nil && other.Annotations[RowAnnotation] == "" {
			return nil, fmt.Errorf("the BMC of the row %s on line %d (%s) would replace the Machine %s (%s), which no row made: "+
				"rename the row, or delete that Machine with kubectl", row.Hostname, row.Line, row.BMC.Host, other.Name, other.Spec.Connection.Host)
		}
		wanted[row.Hostname] = row
	}
	if len(machines)+len(wanted) == 0 {
		return nil, nil
	}
	for i := range stored {
		if err := s.followBMC(ctx, &stored[i], rows[stored[i].Name], wanted, machines); err != nil {
			return nil, fmt.Errorf("bringing the BMC of %s in line with hardware.csv: %w", stored[i].Name, err)
		}
		delete(wanted, stored[i].Name)
	}
	for _, machine := range machines {
		if machine.Annotations[RowAnnotation] != "" {
			if err := s.deleteBMC(ctx, machine); err != nil {
				return nil, fmt.Errorf("deleting %s, whose row is gone from hardware.csv: %w", machine.Name, err)
			}
		}
	}
	return wanted, nil
}

// followBMC takes the Machine that stays in use out of unused.
func (s *Stack) followBMC(ctx context.Context, object, row *tinkv1.Hardware, wanted map[string]hardware.Machine, unused map[string]*bmcv1.Machine) error {
	claimed := phase.IsClaimed(object)
	// A row with another MAC is another machine, whose BMC must not answer for a cluster's node.
	if claimed && (row == nil || firstMAC(row) != firstMAC(object)) || row == nil && s.outlivesItsRow(object) {
		if object.Spec.BMCRef != nil {
			delete(unused, object.Spec.BMCRef.Name)
		}
		return nil
	}
	machine, hasBMC := wanted[object.Name]
	if hasBMC {
		old := unused[row.Spec.BMCRef.Name]
		delete(unused, row.Spec.BMCRef.Name)
		if err := s.storeBMC(ctx, machine, old); err != nil {
			return err
		}
	}
	if !claimed || hasBMC == (object.Spec.BMCRef != nil) {
		return nil
	}
	// A reference to a Machine that no row made is the user's own.
	if !hasBMC {
		if old := unused[object.Spec.BMCRef.Name]; old == nil || old.Annotations[RowAnnotation] == "" {
			return nil
		}
	}
	changed := object.DeepCopy()
	changed.Spec.BMCRef = row.Spec.BMCRef
	return s.Client.Patch(ctx, changed, client.MergeFrom(object))
}

func firstMAC(object *tinkv1.Hardware) string {
	if nics := object.Spec.Interfaces; len(nics) > 0 && nics[0].DHCP != nil {
		return nics[0].DHCP.MAC
	}
	return ""
}

// storeBMC writes only what differs from old, which is nil for a new BMC. The
// Secret goes first, so that the Machine is never tried with a stale login.
func (s *Stack) storeBMC(ctx context.Context, row hardware.Machine, old *bmcv1.Machine) error {
	machine, secret := RowBMC(row)
	var oldSecret corev1.Secret
	secrets := s.cached
	if s.options.Cluster != nil {
		secrets = s.Client
	}
	err := secrets.Get(ctx, client.ObjectKeyFromObject(secret), &oldSecret)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err != nil || !maps.EqualFunc(oldSecret.Data, secret.Data, bytes.Equal) {
		data := maps.Clone(secret.Data)
		if err := s.put(ctx, secret, func() { secret.Data = data }); err != nil {
			return err
		}
	}
	spec, digest := *machine.Spec.DeepCopy(), machine.Annotations[RowAnnotation]
	if old != nil && old.Annotations[RowAnnotation] == digest {
		return nil
	}
	return s.put(ctx, machine, func() {
		machine.Spec = spec
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, RowAnnotation, digest)
	})
}

// StoreBMC stores the BMC of a row whose claimed Hardware is about to become another machine.
func (s *Stack) StoreBMC(ctx context.Context, row hardware.Machine) error {
	if row.BMC == nil {
		return nil
	}
	return s.storeBMC(ctx, row, nil)
}

// put creates object, or reads the stored one into it and updates that with change.
func (s *Stack) put(ctx context.Context, object client.Object, change func()) error {
	if err := s.Client.Create(ctx, object); err == nil || client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return conflict.Retry(retry.DefaultBackoff, func() error {
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		change()
		return s.Client.Update(ctx, object)
	})
}

func (s *Stack) deleteBMC(ctx context.Context, machine *bmcv1.Machine) error {
	// The name is the one that a row gives, whatever the Machine refers to by now.
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: machine.Name + "-auth"}}
	return errors.Join(client.IgnoreNotFound(s.Client.Delete(ctx, secret)), client.IgnoreNotFound(s.Client.Delete(ctx, machine.DeepCopy())))
}
