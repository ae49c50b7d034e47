package phase

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// facts are all that a machine's phase depends on.
type facts struct {
	hardware *tinkv1.Hardware
	// workflows are those that name the machine or have a task for it, oldest first.
	workflows []*tinkv1.Workflow
	// joined says that the Cluster API Machine of its owner has a node, and ready that this node is Ready.
	joined, ready bool
}

// next is the state machine: it returns the phase that the machine is to have. Of agrees with all that it returns.
func next(f facts) tinkv1.Phase {
	resting, _ := atRest(f.hardware)
	running, last := f.running(), f.last()
	switch {
	case IsProvisioned(f.hardware) && (f.joined || f.hardware.Status.Phase == tinkv1.PhaseNode):
		// A node stays one until it is released, though its Machine may go first.
		return tinkv1.PhaseNode
	case running != nil && !IsProvisioned(f.hardware):
		if !IsClaimed(f.hardware) && isWipe(running, f.hardware) {
			return tinkv1.PhaseWiping
		}
		return tinkv1.PhaseInstalling
	case last == nil:
		return resting
	case hasFailed(last) && f.isLastWord(last, resting):
		return tinkv1.PhaseFailed
	case resting == tinkv1.PhaseClaimed:
		// The install has succeeded, and the provider is about to note that on the Hardware.
		return tinkv1.PhaseInstalling
	}
	return resting
}

// counted returns the Workflows that bear on the phase. Of a claimed machine that is its owner's install alone.
func (f facts) counted() []*tinkv1.Workflow {
	return slices.DeleteFunc(slices.Clone(f.workflows), func(workflow *tinkv1.Workflow) bool {
		return !isAdmitted(workflow) || ordererOf(workflow) != f.hardware.Labels[tinkv1.OwnerNameLabel]
	})
}

// running returns the oldest Workflow that has not ended, since the engine takes them in that order, or nil.
func (f facts) running() *tinkv1.Workflow {
	for _, workflow := range f.counted() {
		if !hasEnded(workflow) {
			return workflow
		}
	}
	return nil
}

// last returns the newest Workflow that counts, or nil.
func (f facts) last() *tinkv1.Workflow {
	if counted := f.counted(); len(counted) > 0 {
		return counted[len(counted)-1]
	}
	return nil
}

// isLastWord tells whether a failure is newer than the install on the machine's disk. The Workflow of
// a later install may be gone, and a failure that a user has left lying must not hide what that wrote.
func (f facts) isLastWord(failed *tinkv1.Workflow, resting tinkv1.Phase) bool {
	if IsClaimed(f.hardware) || resting == tinkv1.PhaseAvailable {
		return true
	}
	status := f.hardware.Status
	if slices.Contains([]tinkv1.Phase{tinkv1.PhaseInstalling, tinkv1.PhaseWiping, tinkv1.PhaseFailed}, status.Phase) {
		return true
	}
	return len(status.Installs) > 0 && status.Installs[len(status.Installs)-1].Workflow() == failed.UID
}

// hasFailed includes the first boot of the OS that the Workflow installed.
func hasFailed(workflow *tinkv1.Workflow) bool {
	firstBoot := workflow.Status.Condition(tinkv1.FirstBootSucceeded)
	return hasEnded(workflow) && !hasSucceeded(workflow) || firstBoot != nil && firstBoot.Status == metav1.ConditionFalse
}
