package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// shortagePatience lets Hardware that is being stored or released reach the provider.
const shortagePatience = 20 * time.Second

// watch follows a cluster's machines until the cluster is as the store asks.
type watch struct {
	*operation
	plan *Plan
	*workload
	// machines is keyed by the UID of Cluster API's Machine.
	machines map[types.UID]*watched
	// started is called once the first machine would be installed if it booted.
	started func()
	// served is set once what needs the cluster's API server has been done.
	served bool
	// installation is nil until the add-ons are under way.
	installation *installation
}

// watched is what the user has been told of a machine.
type watched struct {
	// last is the machine as it was last seen with its Hardware.
	last *node
	// greeted is set once it is on the timeline, and done once it is a node in use.
	greeted, done, leaving bool
	failure                error
	// stuckSince is when the provider began to wait for the user, and doubtSince when
	// the first boot's report and the cluster began to disagree.
	stuckSince, doubtSince time.Time
	obstacle               string
}

func (o *operation) newWatch(plan *Plan, started func()) *watch {
	return &watch{operation: o, plan: plan, machines: map[types.UID]*watched{}, started: started}
}

// round ends the wait at once for a failed control plane node. After a worker's
// failure it sees the others through, since they need Ingot to go on.
func (w *watch) round(ctx context.Context, f *fleet) (bool, error) {
	w.noteGone(f)
	var failures []error
	busy := false
	for _, n := range f.nodes {
		m := w.machines[n.owner.UID]
		if m == nil {
			m = &watched{}
			w.machines[n.owner.UID] = m
		}
		if n.chosen() {
			m.last = n
		}
		if w.follow(ctx, f, n, m) {
			if err := w.finish(ctx, f, n, m); err != nil {
				return false, err
			}
		}
		switch {
		case n.leaving() || m.failure != nil && f.isToGo(n):
			busy = true
		case m.failure != nil && n.isControlPlane():
			return false, m.failure
		case m.failure != nil:
			failures = append(failures, m.failure)
		default:
			busy = busy || !m.done
		}
	}
	switch addOns := w.followAddOns(ctx, f); {
	case addOns == nil:
		busy = busy || w.served
	case addOns.networkErr != nil:
		return false, addOns.networkErr
	case addOns.err != nil:
		failures = append(failures, addOns.err)
	}
	if busy {
		return false, nil
	}
	if len(failures) > 0 || !f.hasItsShape() {
		return false, errors.Join(failures...)
	}
	return true, noteExpiry(ctx, w.stack.Client, w.at, f)
}

// follow keeps a machine's own failure in m, and tells whether the machine is in its last stretch.
func (w *watch) follow(ctx context.Context, f *fleet, n *node, m *watched) (finishing bool) {
	switch {
	case n.leaving():
		w.followDeparture(n, m)
		return false
	case m.done || m.failure != nil:
		return false
	}
	if m.failure = m.stuck(f, n); m.failure != nil || !m.greeted && !n.installed() && n.workflow.Status.State == "" {
		return false
	}
	if !m.greeted {
		m.greeted = true
		w.stack.Tracker.Expect(n.standing())
		w.started()
	}
	m.failure = w.failure(ctx, f, n)
	return m.failure == nil && n.installed()
}

// stuck returns what the user has to mend before the provider can order an install.
func (m *watched) stuck(f *fleet, n *node) error {
	ready := n.readiness()
	switch {
	case !n.waitsForUser() || len(f.where((*node).leaving)) > 0:
		m.stuckSince = time.Time{}
	case m.stuckSince.IsZero():
		m.stuckSince = time.Now()
	case time.Since(m.stuckSince) < shortagePatience:
	case ready.Reason == provider.ReasonNoHardware:
		return fmt.Errorf("no free machine matches the selector for %s: add a row to hardware.csv, or lower the count, and run `ingot upgrade cluster`", n.owner.Name)
	case ready.Reason == provider.ReasonAwaitingApproval:
		return fmt.Errorf("%s; or run the same command again, which asks", ready.Message)
	default:
		return fmt.Errorf("%s cannot be installed: %s", cmp.Or(n.hardware.Name, n.owner.Name), ready.Message)
	}
	return nil
}

// failure puts a stored failure on the timeline, where the engine has mostly
// put it already, and returns what to do about it.
func (w *watch) failure(ctx context.Context, f *fleet, n *node) error {
	switch name := n.hardware.Name; {
	case n.installFailed() && wasRefused(&n.workflow):
		w.stack.Tracker.Record(n.event(timeline.Action, timeline.Failed, provider.FailureOf(&n.workflow)))
		return w.leaveAlone(ctx, &n.hardware, fmt.Errorf("%s is left as it is, for the reason above. If all on its disk may go, run the same command with %s", name, reimageFlag(name)))
	case n.installFailed():
		w.stack.Tracker.Record(n.event(timeline.Action, timeline.Failed, provider.FailureOf(&n.workflow)))
		return fmt.Errorf("%s could not be installed. Mend the cause above and run the same command again; `ingot logs %s` has the machine's output", name, name)
	case n.firstBootIs(metav1.ConditionFalse) && n.joined() && n != f.first():
		w.stack.Tracker.Record(n.event(timeline.Kubeadm, timeline.Failed, n.firstBoot().Message))
		return fmt.Errorf("%s has joined, but its first boot then failed; `ingot logs %s` has all its output. Mend it in place; or mend its settings, and `ingot upgrade cluster` replaces it", name, name)
	case n.firstBootIs(metav1.ConditionFalse):
		w.stack.Tracker.Record(n.event(timeline.Kubeadm, timeline.Failed, n.firstBoot().Message))
		return w.leaveAlone(ctx, &n.hardware, fmt.Errorf("the first boot of %s failed; `ingot logs %[1]s` has all its output. "+
			"Mend the cause above and run the same command with %s", name, reimageFlag(name)))
	}
	return nil
}

func (w *watch) followDeparture(n *node, m *watched) {
	if n.chosen() {
		w.announceDeparture(m)
		w.tell(n, m, n.departure())
	}
}

func (w *watch) announceDeparture(m *watched) {
	if m.leaving {
		return
	}
	m.leaving = true
	name := m.last.hardware.Name
	w.stack.Tracker.Forget(name)
	w.progress.Say("%s is leaving the cluster", name)
	if !m.last.usesBMC() {
		w.progress.Say("%s has no BMC: switch it off once it has left", name)
	}
}

// noteGone includes a machine that left between two rounds.
func (w *watch) noteGone(f *fleet) {
	for uid, m := range w.machines {
		if m.last != nil && !slices.ContainsFunc(f.nodes, func(n *node) bool { return n.owner.UID == uid }) {
			delete(w.machines, uid)
			w.announceDeparture(m)
			w.stack.Tracker.Record(released(m.last.hardware.Name, w.name))
		}
	}
}

func released(machine, cluster string) timeline.Event {
	return timeline.Event{Machine: machine, Stage: timeline.Power, Detail: "no longer a node of " + cluster + ", and free for another use"}
}

// tell says what a machine is waiting for, once.
func (w *watch) tell(n *node, m *watched, obstacle string) {
	if obstacle != m.obstacle && obstacle != "" {
		w.stack.Tracker.Record(n.event(timeline.Ready, timeline.Progress, obstacle))
	}
	m.obstacle = obstacle
}
