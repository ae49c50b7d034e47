package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Template is the recipe from which Workflows are made.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=tpl,categories=tinkerbell
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=".status.state"
type Template struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   TemplateSpec   `json:"spec,omitempty"`
	Status TemplateStatus `json:"status,omitzero,omitempty"`
}

// TemplateStatus stays empty: only a Workflow shows whether a Template renders.
type TemplateStatus struct {
	State string `json:"state,omitempty"`
}

// TemplateSpec holds the recipe.
type TemplateSpec struct {
	// Data is a Go text template that renders to YAML with tasks and actions.
	Data *string `json:"data,omitempty"`
}

// TemplateList is a list of Template objects.
//
// +kubebuilder:object:root=true
type TemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Template `json:"items"`
}
