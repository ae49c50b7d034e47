package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AttributesAnnotation on an enrolment's Workflow has the machine's facts, if its rule set asks for that.
const AttributesAnnotation = "tinkerbell.org/agent-attributes"

// WorkflowRuleSet gives a Workflow to each machine whose facts match, under `ingot serve --auto-enrollment`.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=workflowrulesets,shortName=wrs,categories=tinkerbell
type WorkflowRuleSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec WorkflowRuleSetSpec `json:"spec,omitempty"`
}

// WorkflowRuleSetSpec says which machines get which Workflow.
type WorkflowRuleSetSpec struct {
	// Rules are patterns in JSON, of which one must match. Of several rule sets, that with the most matches wins.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=16384
	Rules    []string     `json:"rules,omitempty"`
	Workflow RuleWorkflow `json:"workflow,omitzero,omitempty"`
}

// RuleWorkflow describes the Workflow that a machine gets.
type RuleWorkflow struct {
	// Namespace is the rule set's own if left out.
	Namespace     string       `json:"namespace,omitempty"`
	Disabled      *bool        `json:"disabled,omitempty"`
	AddAttributes bool         `json:"addAttributes,omitempty"`
	Template      RuleTemplate `json:"template,omitzero,omitempty"`
	// EraseData is Ingot's own. Without it, a machine gets no Workflow if any of its disks holds data.
	EraseData bool `json:"eraseData,omitempty"`
}

// RuleTemplate names a Template, and its values.
type RuleTemplate struct {
	Ref string `json:"ref,omitempty"`
	// AgentValue is the key under which the template gets the machine's MAC.
	AgentValue string            `json:"agentValue,omitempty"`
	KVs        map[string]string `json:"kvs,omitempty"`
}

// WorkflowRuleSetList is a list of WorkflowRuleSet objects.
//
// +kubebuilder:object:root=true
type WorkflowRuleSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkflowRuleSet `json:"items"`
}
