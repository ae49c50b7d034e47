package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Job is a list of actions for one BMC, which run in order and once.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=jobs,shortName=j,categories=tinkerbell
// +kubebuilder:printcolumn:name=Machine,type=string,JSONPath=.spec.machineRef.name
// +kubebuilder:printcolumn:name=Completed,type=string,JSONPath=`.status.conditions[?(@.type=="Completed")].status`
// +kubebuilder:printcolumn:name=Failed,type=string,JSONPath=`.status.conditions[?(@.type=="Failed")].message`
type Job struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   JobSpec  `json:"spec,omitempty"`
	Status Progress `json:"status,omitempty,omitzero"`
}

// JobSpec says what to do, and to which machine.
type JobSpec struct {
	MachineRef MachineRef `json:"machineRef"`
	// Tasks become Task objects named JOB-task-N, one after the other.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Tasks []Action `json:"tasks"`
}

// MachineRef names a Machine.
type MachineRef struct {
	Name string `json:"name"`
	// Namespace is the Job's own if left out.
	Namespace string `json:"namespace,omitempty"`
}

// Progress is the status of a Job or Task.
type Progress struct {
	Conditions     Conditions   `json:"conditions,omitempty"`
	StartTime      *metav1.Time `json:"startTime,omitempty"`
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}

// Finished reports whether the work has completed or failed.
func (p Progress) Finished() bool {
	return p.Conditions.IsTrue(Completed) || p.Conditions.IsTrue(Failed)
}

// JobList is a list of Job objects.
//
// +kubebuilder:object:root=true
type JobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Job `json:"items"`
}
