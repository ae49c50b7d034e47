// Package migration brings the objects of state format 1 to format 2, in a folder or a management cluster.
//
// Format 1 kept what Ingot knows in annotations. Each is removed only once its new place is stored, so a migration
// that is cut short is simply run again. None changes what Cluster API compares, so no node is replaced.
package migration

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/phase"
)

const (
	rowAnnotation = "ingot/row-digest"
	// writers lets the store put several objects into one write to its disk.
	writers = 4
)

// Run must come before Ingot's own controllers start.
func Run(ctx context.Context, store client.Client) error {
	for _, step := range []func(context.Context, client.Client) error{moveHardware, moveBMCs, moveClusters} {
		if err := conflict.Retry(retry.DefaultBackoff, func() error { return step(ctx, store) }); err != nil {
			return fmt.Errorf("bringing the state to format 2: %w", err)
		}
	}
	return nil
}

// remove stores what edit does to an object, without these annotations.
func remove(ctx context.Context, store client.Client, object client.Object, edit func(), annotations ...string) error {
	err := conflict.Change(ctx, store, object, func() {
		edit()
		for _, key := range annotations {
			delete(object.GetAnnotations(), key)
		}
	})
	return client.IgnoreNotFound(err)
}

func moveHardware(ctx context.Context, store client.Client) error {
	var all tinkv1.HardwareList
	var machines clusterv1.MachineList
	if err := errors.Join(store.List(ctx, &all), store.List(ctx, &machines)); err != nil {
		return err
	}
	owners := map[client.ObjectKey]clusterv1.Machine{}
	for _, machine := range machines.Items {
		owners[client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.InfrastructureRef.Name}] = machine
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for i := range all.Items {
		hardware := &all.Items[i]
		if notes := hardware.Annotations; notes[rowAnnotation]+notes[installsAnnotation]+notes[erasedDiskAnnotation] == "" {
			continue
		}
		owner := owners[client.ObjectKey{Namespace: hardware.Namespace, Name: hardware.Labels[tinkv1.OwnerNameLabel]}]
		group.Go(func() error { return moveOneHardware(ctx, store, hardware, owner) })
	}
	return group.Wait()
}

// moveOneHardware takes an empty owner for Hardware that is in no cluster.
func moveOneHardware(ctx context.Context, store client.Client, hardware *tinkv1.Hardware, owner clusterv1.Machine) error {
	err := phase.ChangeStatus(ctx, store, hardware, func(status *tinkv1.HardwareStatus) {
		status.Installs = installsOf(hardware)
		if cluster := owner.Spec.ClusterName; cluster != "" && phase.IsProvisioned(hardware) {
			status.Installs = phase.InstallsOfNode(hardware, cluster)
		}
		// Format 1 does not tell whose node a free machine was. A row's is taken for a former node's.
		for i, install := range status.Installs {
			if install.Finished && install.Cluster == "" && hardware.Annotations[rowAnnotation] != "" && !phase.IsClaimed(hardware) {
				status.Installs[i].Cluster = tinkv1.UnknownCluster
			}
		}
		status.Phase = phase.Of(hardware)
		if owner.Status.NodeRef.IsDefined() && phase.IsProvisioned(hardware) {
			status.Phase = tinkv1.PhaseNode
		}
	})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	keepDigest := func() { hardware.Spec.RowDigest = cmp.Or(hardware.Spec.RowDigest, hardware.Annotations[rowAnnotation]) }
	return remove(ctx, store, hardware, keepDigest, rowAnnotation, installsAnnotation, erasedDiskAnnotation)
}

func moveBMCs(ctx context.Context, store client.Client) error {
	var all bmcv1.MachineList
	if err := store.List(ctx, &all, client.InNamespace(anywherev1.SystemNamespace)); err != nil {
		return err
	}
	for i := range all.Items {
		machine := &all.Items[i]
		keepDigest := func() { machine.Spec.RowDigest = cmp.Or(machine.Spec.RowDigest, machine.Annotations[rowAnnotation]) }
		if err := remove(ctx, store, machine, keepDigest, rowAnnotation); err != nil {
			return err
		}
	}
	return nil
}
