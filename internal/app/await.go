package app

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/state"
)

const (
	controllerPoll = 100 * time.Millisecond
	machinePoll    = 500 * time.Millisecond
	// controllerPatience is for steps that take seconds, or wait for an OS to shut down.
	controllerPatience = 5 * time.Minute
	absencePatience    = time.Minute
)

// operation is one run of a command on a cluster.
type operation struct {
	name     string
	at       state.Location
	stack    *stack.Stack
	progress *ui.Progress
}

// operate runs job with Ingot's services and controllers: its own, or those of an
// `ingot serve` that holds the state folder or leads in the management cluster.
func operate(ctx context.Context, name string, at state.Location, options stack.Options, job func(context.Context, *operation) error) error {
	run := func(ctx context.Context, s *stack.Stack) error {
		return job(ctx, &operation{name: name, at: at, stack: s, progress: options.Progress})
	}
	options.StateDir = at.StateDir
	switch {
	case at.Remote():
		return stack.AttachThrough(ctx, at, options, run)
	case stack.Served(at.StateDir):
		return stack.Attach(ctx, name, options, run)
	}
	return stack.Run(ctx, options, run)
}

// readFleet waits out a management cluster's short absence, as when its API server restarts.
// It never returns what it has read in part, which would pass for a cluster without its nodes.
func (o *operation) readFleet(ctx context.Context) (*fleet, error) {
	deadline := time.Now().Add(absencePatience)
	for {
		f, err := readFleet(ctx, o.stack.Client, o.name)
		if err == nil || !o.at.Remote() || apierrors.IsForbidden(err) || time.Now().After(deadline) {
			return f, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// serveMachines leaves that to an `ingot serve`, if there is one.
func (o *operation) serveMachines(ctx context.Context, ready func() bool) error {
	if o.stack.Attached() {
		return nil
	}
	return o.stack.ServeMachines(ctx, ready)
}

// awaitControllers waits for the controllers to do what task says.
func (o *operation) awaitControllers(ctx context.Context, task string, done wait.ConditionWithContextFunc) error {
	err := wait.PollUntilContextTimeout(ctx, controllerPoll, controllerPatience, true, done)
	if !wait.Interrupted(err) || ctx.Err() != nil {
		return err
	}
	why := ""
	if f, err := o.readFleet(ctx); err == nil && len(f.nodes) > 0 {
		why = fmt.Sprintf(" (%s %s)", f.nodes[0].readiness().Reason, f.nodes[0].readiness().Message)
	}
	log := filepath.Join(o.at.StateDir, stack.LogFile)
	if o.at.Remote() {
		log = "the output of `ingot serve`, and of Cluster API's pods if the cluster has its own"
	}
	return fmt.Errorf("the controllers did not %s within %s%s; their log is %s", task, controllerPatience, why, log)
}

// awaitMachines repeats round until it is done. At the time-out, which is none if
// zero, it tells what is missing and where each machine has stopped.
func (o *operation) awaitMachines(ctx context.Context, timeout time.Duration, missing string, round func(context.Context, *fleet) (bool, error)) error {
	deadline := time.Now().Add(timeout)
	for {
		begun := time.Now()
		f, err := o.readFleet(ctx)
		if err != nil {
			return err
		}
		// Asking must not take more than a fraction of the store's time.
		pause := max(machinePoll, min(4*time.Since(begun), 10*machinePoll))
		if done, err := round(ctx, f); done || err != nil {
			return err
		}
		if timeout > 0 && time.Now().After(deadline) {
			return fmt.Errorf("%s after %s. This is where it stopped:\n%sRun the same command again to go on waiting", missing, timeout, o.account(f))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (o *operation) account(f *fleet) string {
	var text strings.Builder
	for _, n := range f.nodes {
		if diagnosis, found := o.stack.Tracker.Diagnosis(n.hardware.Name); found {
			fmt.Fprintln(&text, timeline.Describe(diagnosis))
		} else if n.leaving() {
			fmt.Fprintf(&text, "%s is leaving: %s\n", n.hardware.Name, n.departure())
		} else if !n.chosen() {
			fmt.Fprintf(&text, "%s has no machine yet: %s %s\n", n.owner.Name, n.readiness().Reason, n.readiness().Message)
		}
	}
	return text.String()
}
