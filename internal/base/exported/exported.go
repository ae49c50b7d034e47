// Package exported tells how a Workflow, Job or Task had ended in the store that it was exported from.
//
// Kubernetes drops the status of an object that is created, so a finished order would otherwise be carried out again.
package exported

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotation holds an Outcome. Unlike a status, it stays with a copy of its object.
const Annotation = "ingot/finished"

// Outcome is how an order ended, by the name of that state in a Workflow. It is empty for one that has yet to start.
type Outcome string

// The outcomes. An order that was under way counts as failed, since it may have gone on after the export.
const (
	Succeeded Outcome = "SUCCESS"
	Failed    Outcome = "FAILED"
	TimedOut  Outcome = "TIMEOUT"
)

// OutcomeOf returns the outcome that came with an object: in its Annotation, or in the manifest that kubectl applied.
func OutcomeOf(object metav1.Object) Outcome {
	annotations := object.GetAnnotations()
	if outcome := outcomeOfState(annotations[Annotation]); outcome != "" {
		return outcome
	}
	return OutcomeIn([]byte(annotations[corev1.LastAppliedConfigAnnotation]))
}

// OutcomeIn returns the outcome that the status in a JSON manifest shows.
func OutcomeIn(manifest []byte) Outcome {
	var object struct {
		Status struct {
			State      string
			StartTime  string
			Conditions []struct{ Type, Status string }
		}
	}
	// What cannot be read shows no outcome, and the fields beside it are still filled in.
	_ = json.Unmarshal(manifest, &object)
	outcome := outcomeOfState(object.Status.State)
	if object.Status.StartTime != "" {
		outcome = Failed
	}
	for _, condition := range object.Status.Conditions {
		switch {
		case condition.Status != string(metav1.ConditionTrue):
		case condition.Type == "Completed":
			return Succeeded
		case condition.Type == "Failed", condition.Type == "Running":
			outcome = Failed
		}
	}
	return outcome
}

func outcomeOfState(state string) Outcome {
	// Older releases of Tinkerbell have the prefix.
	switch strings.TrimPrefix(state, "STATE_") {
	case "", "PREPARING", "PENDING":
		return ""
	case string(Succeeded), "POST":
		return Succeeded
	case string(TimedOut):
		return TimedOut
	}
	return Failed
}
