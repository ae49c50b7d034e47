package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TinkerbellCluster is the infrastructure of one cluster. On bare metal that is
// only an address.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=".spec.controlPlaneEndpoint.host"
// +kubebuilder:printcolumn:name="Ready",type=boolean,JSONPath=".status.ready"
type TinkerbellCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   TinkerbellClusterSpec `json:"spec,omitempty"`
	Status InfrastructureStatus  `json:"status,omitzero,omitempty"`
}

// TinkerbellClusterSpec describes a cluster's infrastructure.
type TinkerbellClusterSpec struct {
	ControlPlaneEndpoint APIEndpoint `json:"controlPlaneEndpoint,omitzero,omitempty"`
	ImageLookup          `json:",inline"`
	// TemplateOverride is the text of the Template for machines that have none of their own.
	TemplateOverride string `json:"templateOverride,omitempty"`
	// TemplateOverrideRef names such a Template, in the cluster's namespace.
	TemplateOverrideRef *TemplateReference `json:"templateOverrideRef,omitempty"`
}

// TemplateReference names a Template.
type TemplateReference struct {
	Name string `json:"name"`
	// Namespace, if given, must be the cluster's own.
	Namespace string `json:"namespace,omitempty"`
}

// APIEndpoint is where a cluster's API server answers.
type APIEndpoint struct {
	Host string `json:"host,omitempty"`
	// +kubebuilder:default=6443
	Port int32 `json:"port,omitempty"`
}

// InfrastructureStatus is what Cluster API reads of a cluster or machine.
type InfrastructureStatus struct {
	Ready          bool           `json:"ready,omitempty"`
	Initialization Initialization `json:"initialization,omitzero,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Initialization tells Cluster API that provisioning has finished.
type Initialization struct {
	Provisioned bool `json:"provisioned,omitempty"`
}

// TinkerbellClusterList is a list of TinkerbellCluster objects.
//
// +kubebuilder:object:root=true
type TinkerbellClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TinkerbellCluster `json:"items"`
}
