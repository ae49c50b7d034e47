package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TemplateRenderedSuccess is the condition whose message tells why a Template did not render.
const TemplateRenderedSuccess = "TemplateRenderedSuccess"

// FirstBootSucceeded is the condition that tells how the installed OS's first
// boot went. It appears as Unknown when that OS first calls.
const FirstBootSucceeded = "FirstBootSucceeded"

// The conditions that tell of the boot options.
const (
	AllowNetbootTrue     = "AllowNetbootTrue"
	AllowNetbootFalse    = "AllowNetbootFalse"
	BootJobSetupComplete = "BootJobSetupComplete"
	BootJobSetupFailed   = "BootJobSetupFailed"
	BootJobRunning       = "BootJobRunning"
	BootJobComplete      = "BootJobComplete"
	BootJobFailed        = "BootJobFailed"
)

// Waiting is the condition of a Workflow that cannot go on for now. Its message says why. A Workflow that must leave
// a machine alone has no state meanwhile.
const Waiting = "Waiting"

// Imported is the condition of a Workflow that arrived from another store as finished, and is not run again.
const Imported = "Imported"

// FieldsIgnored is the condition that lists what a Workflow or its Template
// sets and Ingot does not act on.
const FieldsIgnored = "FieldsIgnored"

// WorkflowCondition is one observation about a Workflow.
type WorkflowCondition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason,omitempty"`
	Message string                 `json:"message,omitempty"`
	Time    *metav1.Time           `json:"time,omitempty"`
}

// Condition returns the condition of that type, or nil.
func (s *WorkflowStatus) Condition(conditionType string) *WorkflowCondition {
	for i := range s.Conditions {
		if s.Conditions[i].Type == conditionType {
			return &s.Conditions[i]
		}
	}
	return nil
}

// SetCondition adds a condition, or replaces the one of its type. One that says
// nothing new keeps its time.
func (s *WorkflowStatus) SetCondition(condition WorkflowCondition) {
	switch old := s.Condition(condition.Type); {
	case old == nil:
		s.Conditions = append(s.Conditions, condition)
	case old.Status != condition.Status || old.Reason != condition.Reason || old.Message != condition.Message:
		*old = condition
	}
}
