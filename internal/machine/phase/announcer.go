package phase

import (
	"slices"
	"sync"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// announcer tells the Tracker for which Workflow each machine is expected, and what has become of that Workflow.
// Its maps are keyed by timeline.MachineID.
type announcer struct {
	tracker *timeline.Tracker
	// waiting has the UIDs of the Workflows that have not ended and for which the machine is not expected now.
	waiting sync.Map
	// succeeded has the announced Workflow once it has succeeded, since its owner may then delete it at once.
	succeeded sync.Map
}

// update takes the UID of the Workflow for which the Tracker expects the machine, or "".
func (a *announcer) update(f facts, announced string) {
	machine := timeline.MachineID(f.hardware.Namespace, f.hardware.Name)
	due := f.due(announced)
	waited := a.swapWaiting(machine, f, due)
	if due != nil && string(due.UID) == announced {
		return
	}
	if announced != "" {
		a.tracker.Dismiss(machine, announced)
		workflow := f.find(announced)
		if kept, found := a.succeeded.LoadAndDelete(machine); found && workflow == nil {
			workflow = kept.(*tinkv1.Workflow)
		}
		a.record(farewell(f.hardware, workflow))
	}
	for _, uid := range waited {
		if workflow := f.find(uid); uid != announced && (workflow == nil || hasEnded(workflow)) {
			a.record(farewell(f.hardware, workflow))
		}
	}
	if due == nil {
		return
	}
	if due.Status.State == tinkv1.WorkflowStatePreparing {
		// Its BMC is about to restart the machine, so how far it has booted no longer counts.
		a.tracker.Forget(machine)
	}
	a.tracker.Expect(Standing(f.hardware, due))
}

func (a *announcer) record(events []timeline.Event) {
	for _, event := range events {
		a.tracker.Record(event)
	}
}

// swapWaiting notes the Workflows that wait now, and returns those that did the last time.
func (a *announcer) swapWaiting(machine string, f facts, due *tinkv1.Workflow) []string {
	var waiting []string
	for _, workflow := range f.workflows {
		// The timeline has heard nothing of a Workflow that the engine has yet to look at.
		if workflow != due && !hasEnded(workflow) && len(workflow.Status.Conditions) > 0 {
			waiting = append(waiting, string(workflow.UID))
		}
	}
	before, _ := a.waiting.LoadAndDelete(machine)
	if len(waiting) > 0 {
		a.waiting.Store(machine, waiting)
	}
	waited, _ := before.([]string)
	return waited
}

func (a *announcer) keepSuccess(machine string, workflow *tinkv1.Workflow) {
	if hasSucceeded(workflow) && ordererOf(workflow) == "" && a.tracker.WorkflowOf(machine) == string(workflow.UID) {
		a.succeeded.Store(machine, workflow)
	}
}

func (a *announcer) forget(machine string) {
	a.tracker.Forget(machine)
	a.waiting.Delete(machine)
	a.succeeded.Delete(machine)
}

// find returns nil for a Workflow that is gone.
func (f facts) find(uid string) *tinkv1.Workflow {
	for _, workflow := range f.workflows {
		if string(workflow.UID) == uid {
			return workflow
		}
	}
	return nil
}

// due returns the Workflow for which the machine is expected to do something now, or nil.
func (f facts) due(announced string) *tinkv1.Workflow {
	if IsClaimed(f.hardware) {
		return f.dueInstall(announced)
	}
	// What a user's Workflow installs need not call, so nothing is expected after its last action.
	for _, workflow := range f.counted() {
		actionsLeft := !hasEnded(workflow) && workflow.Status.State != tinkv1.WorkflowStatePost
		if actionsLeft && slices.Contains(MACs(f.hardware), workflow.Status.AgentID) {
			return workflow
		}
	}
	return nil
}

// dueInstall follows a cluster's machine past its Workflow, until its node is Ready.
func (f facts) dueInstall(announced string) *tinkv1.Workflow {
	install := f.last()
	if install == nil || hasFailed(install) {
		return nil
	}
	if !f.joined && next(f) != tinkv1.PhaseNode {
		return install
	}
	// A node that joined before this process began may have been switched off on purpose,
	// and an OS that never calls would be blamed for its silence.
	hasCalled := install.Status.Condition(tinkv1.FirstBootSucceeded) != nil
	if string(install.UID) == announced && hasCalled && !f.ready {
		return install
	}
	return nil
}
