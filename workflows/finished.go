package workflows

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/exported"
)

func hasEnded(workflow *tinkv1.Workflow) bool {
	state := workflow.Status.State
	return state == tinkv1.WorkflowStateSuccess || state == tinkv1.WorkflowStateFailed || state == tinkv1.WorkflowStateTimeout
}

// keepFinished gives a Workflow the outcome that it arrived with, and nothing else of its old status.
func (r *reconciler) keepFinished(ctx context.Context, workflow *tinkv1.Workflow, outcome exported.Outcome) error {
	workflow.Status = tinkv1.WorkflowStatus{State: tinkv1.WorkflowState(outcome)}
	message := fmt.Sprintf("the Workflow is a copy of one that was run or ordered elsewhere, and is not run again. To run it, "+
		"make it from a manifest with no status, no ownerReferences and no annotation %s", exported.Annotation)
	setCondition(&workflow.Status, tinkv1.Imported, metav1.ConditionTrue, "NotRunAgain", message)
	return r.client.Status().Update(ctx, workflow)
}

// mustNoteOutcome leaves out a cluster's Workflows, since their copies never run.
func mustNoteOutcome(workflow *tinkv1.Workflow) bool {
	return hasEnded(workflow) && !isClusters(workflow) && workflow.Annotations[exported.Annotation] == ""
}

// noteOutcome puts the outcome where it stays with a copy of the Workflow, whichever tool restores that.
func (r *reconciler) noteOutcome(ctx context.Context, workflow *tinkv1.Workflow) error {
	if !mustNoteOutcome(workflow) {
		return nil
	}
	before := workflow.DeepCopy()
	metav1.SetMetaDataAnnotation(&workflow.ObjectMeta, exported.Annotation, string(workflow.Status.State))
	// The version keeps the note off a new Workflow of the same name.
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	return client.IgnoreNotFound(r.client.Patch(ctx, workflow, patch))
}
