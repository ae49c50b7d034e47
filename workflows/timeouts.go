package workflows

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// silentGrace is how long past its action's timeout a silent agent is waited for.
// A server that lost power needs minutes to netboot and start its task again.
const silentGrace = 10 * time.Minute

// lifeSigns remembers when each machine was last heard from. It sits in the path
// of the engine's events, since an agent's progress and output all become one.
type lifeSigns struct {
	next    timeline.Recorder
	started time.Time
	// last maps a MAC's text to a time.Time.
	last sync.Map
}

func (l *lifeSigns) Record(event timeline.Event) {
	l.note(event.MAC)
	l.next.Record(event)
}

func (l *lifeSigns) note(mac net.HardwareAddr) { l.last.Store(mac.String(), time.Now()) }

// deadline returns when a running action's agent counts as dead. The timeout
// starts afresh with Ingot, which could hear nothing while it was stopped.
func (l *lifeSigns) deadline(task *tinkv1.Task, action *tinkv1.Action) time.Time {
	timeout := time.Duration(action.Timeout) * time.Second
	times := []time.Time{action.ExecutionStart.Add(timeout), l.started.Add(timeout)}
	if heard, ok := l.last.Load(task.AgentID); ok {
		times = append(times, heard.(time.Time))
	}
	return slices.MaxFunc(times, time.Time.Compare).Add(silentGrace)
}

// enforceTimeouts ends a running Workflow whose time is up. A live agent ends its
// own action on time, so an action's timeout matters here only for a dead one.
func (r *reconciler) enforceTimeouts(ctx context.Context, workflow *tinkv1.Workflow, now time.Time) (reconcile.Result, error) {
	task, action := current(&workflow.Status)
	if action == nil {
		return reconcile.Result{}, nil
	}
	var deadline time.Time
	var message string
	if action.State == tinkv1.WorkflowStateRunning && action.Timeout > 0 && action.ExecutionStart != nil {
		deadline = r.signs.deadline(task, action)
		message = fmt.Sprintf("its timeout of %d s ran out, and the machine has been silent for %.0f minutes: check its power and its console",
			action.Timeout, silentGrace.Minutes())
	}
	if stop := workflow.Status.GlobalExecutionStop; stop != nil && (deadline.IsZero() || stop.Time.Before(deadline)) {
		deadline, message = stop.Time, fmt.Sprintf("the workflow's global_timeout of %d s ran out", workflow.Status.GlobalTimeout)
	}
	if deadline.IsZero() {
		return reconcile.Result{}, nil
	}
	if left := deadline.Sub(now); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	endAction(&workflow.Status, tinkv1.WorkflowStateTimeout, message, now)
	return reconcile.Result{}, r.storeAndTell(ctx, workflow,
		timeline.Event{Stage: timeline.Action, Kind: timeline.Failed, Detail: action.Name + ": " + message})
}
