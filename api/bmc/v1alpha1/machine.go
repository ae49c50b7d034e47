package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Machine is the BMC of one physical machine.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=machines,categories=tinkerbell
// +kubebuilder:printcolumn:name=Host,type=string,JSONPath=.spec.connection.host
// +kubebuilder:printcolumn:name=Power,type=string,JSONPath=.status.powerState
// +kubebuilder:printcolumn:name=Contactable,type=string,JSONPath=`.status.conditions[?(@.type=="Contactable")].status`
type Machine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   MachineSpec   `json:"spec,omitempty"`
	Status MachineStatus `json:"status,omitempty,omitzero"`
}

// MachineSpec describes a BMC.
type MachineSpec struct {
	Connection Connection `json:"connection"`
	// RowDigest is set on a Machine that a row of hardware.csv made, and tells when that row has changed.
	RowDigest string `json:"rowDigest,omitempty"`
}

// Connection says how to reach a BMC and log in to it.
type Connection struct {
	Host string `json:"host"`
	// Port is that of IPMI, and 623 if left out.
	Port int `json:"port,omitempty"`
	// AuthSecretRef names a Secret with the keys username and password.
	AuthSecretRef corev1.SecretReference `json:"authSecretRef,omitempty"`
	// +optional
	InsecureTLS     bool             `json:"insecureTLS"`
	ProviderOptions *ProviderOptions `json:"providerOptions,omitempty"`
}

// ProviderOptions tunes the protocols with which a BMC is tried.
type ProviderOptions struct {
	// PreferredOrder names the protocols to try first: gofish is Redfish, and ipmitool is IPMI.
	PreferredOrder []string         `json:"preferredOrder,omitempty"`
	Redfish        *RedfishOptions  `json:"redfish,omitempty"`
	IPMITool       *IPMIToolOptions `json:"ipmitool,omitempty"`
	// IntelAMT is stored so that it can be refused with a reason.
	IntelAMT *runtime.RawExtension `json:"intelAMT,omitempty"`
	// RPC is stored so that it can be refused with a reason.
	RPC *runtime.RawExtension `json:"rpc,omitempty"`
	// HomeAssistant is stored so that it can be refused with a reason.
	HomeAssistant *runtime.RawExtension `json:"homeassistant,omitempty"`
}

// RedfishOptions tunes Redfish.
type RedfishOptions struct {
	Port int `json:"port,omitempty"`
	// UseBasicAuth sends the login with each request, in place of opening a session.
	UseBasicAuth bool `json:"useBasicAuth,omitempty"`
	// SystemName chooses among several systems of one BMC, by name or id.
	SystemName string `json:"systemName,omitempty"`
}

// IPMIToolOptions tunes IPMI.
type IPMIToolOptions struct {
	Port int `json:"port,omitempty"`
	// CipherSuite is a number, such as 3 or 17.
	CipherSuite string `json:"cipherSuite,omitempty"`
}

// PowerState says whether a machine runs.
type PowerState string

// The power states.
const (
	On      PowerState = "on"
	Off     PowerState = "off"
	Unknown PowerState = "unknown"
)

// MachineStatus is what the BMC last answered.
type MachineStatus struct {
	// +kubebuilder:validation:Enum="on";"off";"unknown"
	Power      PowerState `json:"powerState,omitempty"`
	Conditions Conditions `json:"conditions,omitempty"`
	// MediumFor is the Workflow for which a virtual CD is in, and has yet to be ejected.
	MediumFor *corev1.ObjectReference `json:"mediumFor,omitempty"`
}

// MachineList is a list of Machine objects.
//
// +kubebuilder:object:root=true
type MachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Machine `json:"items"`
}
