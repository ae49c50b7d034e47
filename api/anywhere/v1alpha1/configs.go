package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Config is what the kinds have in common to which a Cluster refers.
type Config struct {
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec runtime.RawExtension `json:"spec,omitempty"`
	// Status is empty. Files that EKS Anywhere has printed have one.
	// +kubebuilder:pruning:PreserveUnknownFields
	Status *runtime.RawExtension `json:"status,omitempty"`
}

// TinkerbellDatacenterConfig has the settings of a site.
//
// +kubebuilder:object:root=true
type TinkerbellDatacenterConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Config            `json:",inline"`
}

// TinkerbellDatacenterConfigList is a list of TinkerbellDatacenterConfig objects.
//
// +kubebuilder:object:root=true
type TinkerbellDatacenterConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TinkerbellDatacenterConfig `json:"items"`
}

// TinkerbellMachineConfig says which machines a node group takes, and how they are installed.
//
// +kubebuilder:object:root=true
type TinkerbellMachineConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Config            `json:",inline"`
}

// TinkerbellMachineConfigList is a list of TinkerbellMachineConfig objects.
//
// +kubebuilder:object:root=true
type TinkerbellMachineConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TinkerbellMachineConfig `json:"items"`
}

// TinkerbellTemplateConfig is a user's own install steps.
//
// +kubebuilder:object:root=true
type TinkerbellTemplateConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Config            `json:",inline"`
}

// TinkerbellTemplateConfigList is a list of TinkerbellTemplateConfig objects.
//
// +kubebuilder:object:root=true
type TinkerbellTemplateConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TinkerbellTemplateConfig `json:"items"`
}

// OIDCConfig names the issuer with whose tokens users sign in to a cluster.
//
// +kubebuilder:object:root=true
type OIDCConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Config            `json:",inline"`
}

// OIDCConfigList is a list of OIDCConfig objects.
//
// +kubebuilder:object:root=true
type OIDCConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []OIDCConfig `json:"items"`
}
