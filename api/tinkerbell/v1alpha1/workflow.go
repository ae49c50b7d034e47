package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkflowState is the state of a Workflow or of one of its actions.
type WorkflowState string

// The states. A Workflow that is not yet rendered has none.
const (
	WorkflowStatePending WorkflowState = "PENDING"
	WorkflowStateRunning WorkflowState = "RUNNING"
	WorkflowStateSuccess WorkflowState = "SUCCESS"
	WorkflowStateFailed  WorkflowState = "FAILED"
	WorkflowStateTimeout WorkflowState = "TIMEOUT"
)

// Workflow is one run of a Template on a machine.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=wf,categories=tinkerbell
// +kubebuilder:printcolumn:name="Template",type=string,JSONPath=".spec.templateRef"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=".status.state"
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=".status.currentState.actionName"
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=".status.agentID"
// +kubebuilder:printcolumn:name="Hardware",type=string,JSONPath=".spec.hardwareRef"
type Workflow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   WorkflowSpec   `json:"spec,omitempty"`
	Status WorkflowStatus `json:"status,omitzero,omitempty"`
}

// WorkflowSpec names a Template and Hardware in the Workflow's own namespace.
type WorkflowSpec struct {
	TemplateRef string `json:"templateRef,omitempty"`
	HardwareRef string `json:"hardwareRef,omitempty"`
	// HardwareMap holds values for the template. By habit, device_1 is the MAC.
	HardwareMap map[string]string `json:"hardwareMap,omitempty"`
	// Disabled keeps the Workflow from being rendered or run.
	Disabled    *bool       `json:"disabled,omitempty"`
	BootOptions BootOptions `json:"bootOptions,omitzero,omitempty"`
}

// BootOptions says what Ingot does to the Hardware around a Workflow.
type BootOptions struct {
	// ToggleAllowNetboot turns allowPXE on before the actions, and off after they succeed.
	ToggleAllowNetboot bool `json:"toggleAllowNetboot,omitempty"`
}

// WorkflowStatus holds the rendered tasks and how far they have come.
type WorkflowStatus struct {
	State WorkflowState `json:"state,omitempty"`
	// AgentID is the MAC of the machine whose turn it is.
	AgentID string `json:"agentID,omitempty"`
	// TemplateRendering is "successful" or "failed".
	TemplateRendering string `json:"templateRendering,omitempty"`
	// GlobalTimeout is in seconds, and counts from the start of the first action.
	GlobalTimeout       int64               `json:"globalTimeout,omitempty"`
	GlobalExecutionStop *metav1.Time        `json:"globalExecutionStop,omitempty"`
	CurrentState        *CurrentState       `json:"currentState,omitempty"`
	BootOptions         BootOptionsStatus   `json:"bootOptions,omitzero,omitempty"`
	Conditions          []WorkflowCondition `json:"conditions,omitempty"`
	Tasks               []Task              `json:"tasks,omitempty"`
}

// CurrentState names the action that last changed.
type CurrentState struct {
	AgentID    string        `json:"agentID,omitempty"`
	TaskID     string        `json:"taskID,omitempty"`
	TaskName   string        `json:"taskName,omitempty"`
	ActionID   string        `json:"actionID,omitempty"`
	ActionName string        `json:"actionName,omitempty"`
	State      WorkflowState `json:"state,omitempty"`
}

// BootOptionsStatus records which boot options have been carried out.
type BootOptionsStatus struct {
	AllowNetboot AllowNetbootStatus `json:"allowNetboot,omitzero,omitempty"`
}

// AllowNetbootStatus records the changes made to allowPXE.
type AllowNetbootStatus struct {
	ToggledTrue  bool `json:"toggledTrue,omitempty"`
	ToggledFalse bool `json:"toggledFalse,omitempty"`
}

// TemplateRenderedSuccess is the condition whose message tells why a Template did not render.
const TemplateRenderedSuccess = "TemplateRenderedSuccess"

// FirstBootSucceeded is the condition that tells how the installed OS's first
// boot went. It appears as Unknown when that OS first calls.
const FirstBootSucceeded = "FirstBootSucceeded"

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

// Task is a list of actions that one machine runs in order.
type Task struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	AgentID     string            `json:"agentID"`
	Actions     []Action          `json:"actions"`
	Volumes     []string          `json:"volumes,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	// TokenDigest is the SHA-256 digest of the token that the task's agent holds.
	TokenDigest string `json:"tokenDigest,omitempty"`
}

// Action is one step of a Task.
type Action struct {
	ID    string `json:"id"`
	Name  string `json:"name,omitempty"`
	Image string `json:"image,omitempty"`
	// Timeout is in seconds. Zero means none.
	Timeout           int64             `json:"timeout,omitempty"`
	Command           []string          `json:"command,omitempty"`
	Volumes           []string          `json:"volumes,omitempty"`
	Pid               string            `json:"pid,omitempty"`
	Environment       map[string]string `json:"environment,omitempty"`
	State             WorkflowState     `json:"state,omitempty"`
	ExecutionStart    *metav1.Time      `json:"executionStart,omitempty"`
	ExecutionStop     *metav1.Time      `json:"executionStop,omitempty"`
	ExecutionDuration string            `json:"executionDuration,omitempty"`
	// Message is what the action found, or why it failed.
	Message string `json:"message,omitempty"`
}

// WorkflowList is a list of Workflow objects.
//
// +kubebuilder:object:root=true
type WorkflowList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Workflow `json:"items"`
}
