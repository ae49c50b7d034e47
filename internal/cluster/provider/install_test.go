package provider_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
)

func TestFailureOfAWorkflowThatRanNoAction(t *testing.T) {
	rendered := tinkv1.WorkflowCondition{Type: tinkv1.TemplateRenderedSuccess, Status: metav1.ConditionTrue}
	for name, conditions := range map[string][]tinkv1.WorkflowCondition{
		"a faulty template": {{Type: tinkv1.TemplateRenderedSuccess, Status: metav1.ConditionFalse, Message: "the cause"}},
		"no Job":            {rendered, {Type: tinkv1.BootJobSetupFailed, Status: metav1.ConditionTrue, Message: "the cause"}},
		"a failed Job": {
			rendered,
			{Type: tinkv1.BootJobRunning, Status: metav1.ConditionFalse, Message: "Job netboot-m"},
			{Type: tinkv1.BootJobFailed, Status: metav1.ConditionTrue, Message: "the cause"},
		},
	} {
		workflow := &tinkv1.Workflow{Status: tinkv1.WorkflowStatus{State: tinkv1.WorkflowStateFailed, Conditions: conditions}}
		if got := provider.FailureOf(workflow); got != "the cause" {
			t.Errorf("%s: got %q, want the cause alone", name, got)
		}
	}
}
