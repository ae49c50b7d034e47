package bmc

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	"github.com/ingot/ingot/internal/base/exported"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// Secrets says how a changed login is noticed.
type Secrets int

const (
	// WatchSecrets notices it at once, and caches every Secret.
	WatchSecrets Secrets = iota
	// PollSecrets notices it at the Machine's next poll.
	PollSecrets
)

// Setup adds the controllers of Machine, Job and Task to mgr, which must not have
// started. Its scheme needs those kinds, Hardware, Workflow and Secret.
func Setup(mgr manager.Manager, events timeline.Recorder, secrets Secrets) error {
	// Before the manager starts, adding an index waits for nothing.
	ctx := context.Background()
	return errors.Join(setupMachines(ctx, mgr, secrets), setupJobs(ctx, mgr, events), setupTasks(mgr), setupConsoles(mgr, events))
}

func start(progress *bmcv1.Progress) {
	if progress.StartTime == nil {
		progress.StartTime = new(metav1.Now())
	}
}

// keepFinished gives a Job or Task the outcome that it arrived with from another store, and tells whether it had one.
func keepFinished(order metav1.Object, progress *bmcv1.Progress) bool {
	const reason, message = "Imported", "this is a copy of what was run or ordered elsewhere, and is not run again"
	switch exported.OutcomeOf(order) {
	case "":
		return false
	case exported.Succeeded:
		finish(progress, bmcv1.Completed, reason, message)
	default:
		finish(progress, bmcv1.Failed, reason, message)
	}
	return true
}

// finish takes Completed or Failed.
func finish(progress *bmcv1.Progress, outcome bmcv1.ConditionType, reason, message string) {
	start(progress)
	progress.CompletionTime = new(metav1.Now())
	progress.Conditions.Set(bmcv1.Condition{Type: outcome, Status: metav1.ConditionTrue, Reason: reason, Message: message})
}
