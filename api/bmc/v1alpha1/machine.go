package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Machine is the BMC of one physical machine.
//
// +kubebuilder:object:root=true
type Machine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec MachineSpec `json:"spec,omitempty"`
}

// MachineSpec describes a BMC.
type MachineSpec struct {
	Connection Connection `json:"connection"`
}

// Connection says how to reach a BMC and log in to it.
type Connection struct {
	Host string `json:"host"`
	Port int    `json:"port,omitempty"`
	// AuthSecretRef names a Secret with the keys username and password.
	AuthSecretRef   corev1.SecretReference `json:"authSecretRef,omitempty"`
	InsecureTLS     bool                   `json:"insecureTLS"`
	ProviderOptions *ProviderOptions       `json:"providerOptions,omitempty"`
}

// ProviderOptions tunes the protocols with which a BMC is tried.
type ProviderOptions struct {
	PreferredOrder []string        `json:"preferredOrder,omitempty"`
	Redfish        *RedfishOptions `json:"redfish,omitempty"`
}

// RedfishOptions tunes Redfish.
type RedfishOptions struct {
	Port int `json:"port,omitempty"`
}

// MachineList is a list of Machine objects.
//
// +kubebuilder:object:root=true
type MachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Machine `json:"items"`
}
