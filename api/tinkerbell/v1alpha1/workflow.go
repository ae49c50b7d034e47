package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkflowState is the state of a Workflow or of one of its actions.
type WorkflowState string

// The states. A Workflow that is not yet rendered has none.
const (
	// WorkflowStatePreparing lasts while a BMC starts the machine.
	WorkflowStatePreparing WorkflowState = "PREPARING"
	WorkflowStatePending   WorkflowState = "PENDING"
	WorkflowStateRunning   WorkflowState = "RUNNING"
	// WorkflowStatePost lasts while a BMC does what is to follow the actions.
	WorkflowStatePost    WorkflowState = "POST"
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
// +kubebuilder:printcolumn:name="Task",type=string,JSONPath=".status.currentState.taskName",priority=1
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=".status.currentState.actionName"
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=".status.agentID"
// +kubebuilder:printcolumn:name="Hardware",type=string,JSONPath=".spec.hardwareRef"
// +kubebuilder:printcolumn:name="Template-Rendering",type=string,JSONPath=".status.templateRendering",priority=1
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
	// NeedsUserData says that the task, or the OS that it installs, may ask the metadata service for user data.
	NeedsUserData bool `json:"needsUserData,omitempty"`
	// UserDataFetched is when the machine first did so after its last task.
	UserDataFetched *metav1.Time `json:"userDataFetched,omitempty"`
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
	Namespaces        *ActionNamespaces `json:"namespaces,omitempty"`
	Environment       map[string]string `json:"environment,omitempty"`
	State             WorkflowState     `json:"state,omitempty"`
	ExecutionStart    *metav1.Time      `json:"executionStart,omitempty"`
	ExecutionStop     *metav1.Time      `json:"executionStop,omitempty"`
	ExecutionDuration string            `json:"executionDuration,omitempty"`
	// Message is what the action found, or why it failed.
	Message string `json:"message,omitempty"`
}

// ActionNamespaces names the namespaces that an action's container joins.
type ActionNamespaces struct {
	Network string `json:"network,omitempty"`
	PID     string `json:"pid,omitempty"`
}

// WorkflowList is a list of Workflow objects.
//
// +kubebuilder:object:root=true
type WorkflowList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Workflow `json:"items"`
}
