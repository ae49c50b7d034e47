package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"k8s.io/utils/ptr"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/store/state"
)

// snapshot is what a store held of a cluster when a command made its plan.
type snapshot struct {
	*cluster.State
	// file is the stored cluster file. It is nil if there is none, or it has a fault.
	file *clusterfile.Cluster
	// serverHost is that of the `ingot serve` that leads in a management cluster.
	serverHost string
}

// look starts no controller. It fails for a management cluster in which Ingot does not run.
func look(ctx context.Context, at state.Location, name string) (s snapshot, err error) {
	if !at.Exists() {
		return snapshot{State: &cluster.State{Name: name}}, nil
	}
	store, release, err := at.Open(ctx)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, release()) }()
	if s.serverHost, err = at.ServerHost(ctx, store); err != nil {
		return s, err
	}
	if s.State, err = cluster.ReadState(ctx, store, store, name); err != nil {
		return s, fmt.Errorf("reading %s: %w", at.Describe(), err)
	}
	bypassProxy(s.Endpoint())
	if len(s.Documents) > 0 {
		// Whoever may edit a Cluster must not have this user's files read.
		file, findings := s.ReadFile(func(string) error { return fs.ErrPermission })
		if !findings.HasErrors() {
			s.file = file
		}
	}
	return s, refusePaused(s.State)
}

// refusePaused spares the user a wait for controllers that will do nothing. A cluster that is restored arrives paused.
func refusePaused(s *cluster.State) error {
	if s.Object.Annotations[anywherev1.PausedAnnotation] == "true" {
		return fmt.Errorf("the Cluster %s is paused: take the annotation %s off it", s.Name, anywherev1.PausedAnnotation)
	}
	if !ptr.Deref(s.CAPI.Spec.Paused, false) {
		return nil
	}
	return fmt.Errorf("the Cluster %s is paused. Once all its objects are in the store, run this against `ingot serve`: "+
		`kubectl patch -n %s clusters.cluster.x-k8s.io %[1]s --type merge -p '{"spec":{"paused":false}}'`, s.Name, stack.Namespace)
}

// refuseForeign leaves alone what a store holds besides Ingot's clusters, such as a management cluster itself.
func refuseForeign(s *cluster.State, at state.Location) error {
	if s.IsForeign() {
		return fmt.Errorf("%s has a Cluster %s that Ingot did not make, and leaves alone: use the tool that made it, or another name", at.Describe(), s.Name)
	}
	return nil
}

// warnIfApplied tells what a GitOps tool does after a command has changed the objects that it keeps.
func warnIfApplied(s *cluster.State, harm string) finding.List {
	if !cluster.IsApplied(&s.Object, "spec") {
		return nil
	}
	problem := "the objects of " + s.Name + " were applied, and a GitOps tool that keeps them " + harm
	return finding.List{finding.Place{}.Warning(problem, "suspend that tool first, and change its repository too")}
}

// findHardware prefers Ingot's own namespace, and otherwise takes the only Hardware of that name.
func findHardware(ctx context.Context, at state.Location, name string) (_ *tinkv1.Hardware, err error) {
	store, release, err := at.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, release()) }()
	var all tinkv1.HardwareList
	if err := cluster.ListWidely(ctx, store, &all); err != nil {
		return nil, fmt.Errorf("reading %s: %w", at.Describe(), err)
	}
	named := slices.DeleteFunc(all.Items, func(machine tinkv1.Hardware) bool { return machine.Name != name })
	if i := slices.IndexFunc(named, func(machine tinkv1.Hardware) bool { return machine.Namespace == stack.Namespace }); i >= 0 {
		return &named[i], nil
	}
	switch len(named) {
	case 0:
		return nil, fmt.Errorf("%s has no machine %.80q: `ingot status` shows those that it knows", at.Describe(), name)
	case 1:
		return &named[0], nil
	}
	return nil, fmt.Errorf("%s has a Hardware %s in %s and in %s: rename one", at.Describe(), name, named[0].Namespace, named[1].Namespace)
}
