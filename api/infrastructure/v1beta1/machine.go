package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// TinkerbellMachine claims one Hardware and installs it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:printcolumn:name="Hardware",type=string,JSONPath=".spec.hardwareName"
// +kubebuilder:printcolumn:name="Ready",type=boolean,JSONPath=".status.ready"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
type TinkerbellMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   TinkerbellMachineSpec   `json:"spec,omitempty"`
	Status TinkerbellMachineStatus `json:"status,omitzero,omitempty"`
}

// TinkerbellMachineSpec says which Hardware will do, and how to install it.
type TinkerbellMachineSpec struct {
	ImageLookup `json:",inline"`
	// TemplateOverride is the text of the Template that installs the machine.
	TemplateOverride string            `json:"templateOverride,omitempty"`
	HardwareAffinity *HardwareAffinity `json:"hardwareAffinity,omitempty"`
	BootOptions      BootOptions       `json:"bootOptions,omitzero,omitempty"`
	// HardwareName is the Hardware that the provider chose.
	HardwareName string `json:"hardwareName,omitempty"`
	// ProviderID is tinkerbell://<namespace>/<hardware name>. The provider sets it.
	// +kubebuilder:validation:MaxLength=512
	ProviderID string `json:"providerID,omitempty"`
}

// ImageLookup names the image of a machine that has no template. A machine's fields win over its cluster's.
type ImageLookup struct {
	// ImageLookupFormat is {{.BaseRegistry}}/{{.OSDistro}}-{{.OSVersion}}:{{.KubernetesVersion}}.gz if left out.
	ImageLookupFormat string `json:"imageLookupFormat,omitempty"`
	// ImageLookupBaseRegistry is ghcr.io/tinkerbell/cluster-api-provider-tinkerbell if left out.
	ImageLookupBaseRegistry string `json:"imageLookupBaseRegistry,omitempty"`
	// ImageLookupOSDistro is ubuntu if left out.
	ImageLookupOSDistro string `json:"imageLookupOSDistro,omitempty"`
	// ImageLookupOSVersion is 20.04 for Ubuntu if left out. The image's name has it without its dots.
	ImageLookupOSVersion string `json:"imageLookupOSVersion,omitempty"`
}

// BootOptions says how a machine with a BMC is brought into HookOS. They go into its Workflow.
type BootOptions struct {
	// BootMode netboot has the BMC restart the machine from the network, and customboot has it do
	// what custombootConfig lists. With none, the machine is switched on by hand.
	// +kubebuilder:validation:Enum=none;netboot;customboot;isoboot;iso
	BootMode string `json:"bootMode,omitempty"`
	// ISOURL gets the machine's MAC before its file's name. If it is left out, isoboot mounts the ISO that Ingot serves.
	ISOURL           string                  `json:"isoURL,omitempty"`
	CustombootConfig tinkv1.CustombootConfig `json:"custombootConfig,omitzero,omitempty"`
}

// The boot modes that a caller chooses between. The others have the names of a Workflow's.
const (
	BootModeNone    = "none"
	BootModeNetboot = "netboot"
	BootModeISO     = "isoboot"
)

// HardwareAffinity chooses among Hardware by its labels.
type HardwareAffinity struct {
	// Required lists alternatives: Hardware must match one. With none, any will do.
	Required []HardwareAffinityTerm `json:"required,omitempty"`
	// Preferred ranks the Hardware that Required lets through.
	Preferred []WeightedHardwareAffinityTerm `json:"preferred,omitempty"`
}

// HardwareAffinityTerm selects Hardware.
type HardwareAffinityTerm struct {
	LabelSelector metav1.LabelSelector `json:"labelSelector"`
}

// WeightedHardwareAffinityTerm adds its weight to the rank of the Hardware that it selects.
type WeightedHardwareAffinityTerm struct {
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Weight               int32                `json:"weight"`
	HardwareAffinityTerm HardwareAffinityTerm `json:"hardwareAffinityTerm"`
}

// TinkerbellMachineStatus tells how far the install has come.
type TinkerbellMachineStatus struct {
	InfrastructureStatus `json:",inline"`
	Addresses            []corev1.NodeAddress `json:"addresses,omitempty"`
	// OrderDigest stands for what the machine's Workflow was made from. An unfinished one is made again when that changes.
	OrderDigest string `json:"orderDigest,omitempty"`
}

// TinkerbellMachineList is a list of TinkerbellMachine objects.
//
// +kubebuilder:object:root=true
type TinkerbellMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TinkerbellMachine `json:"items"`
}

// TinkerbellMachineTemplate is the pattern from which Cluster API makes TinkerbellMachines.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
type TinkerbellMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec TinkerbellMachineTemplateSpec `json:"spec,omitempty"`
}

// TinkerbellMachineTemplateSpec holds the pattern.
type TinkerbellMachineTemplateSpec struct {
	Template TinkerbellMachineTemplateResource `json:"template"`
	// Origin is set by a Cluster's controller.
	Origin Origin `json:"origin,omitzero,omitempty"`
}

// Origin is what a template was rendered from. A node is replaced when that changes, and not when the rendering does.
type Origin struct {
	// Settings has a digest of each setting of the cluster file that reaches a node only at its install.
	Settings map[string]string `json:"settings,omitempty"`
	// ImageDigest is that of the image's content, if the image is a file.
	ImageDigest string `json:"imageDigest,omitempty"`
	// Architecture is the image's, if it is known: amd64 or arm64.
	Architecture string `json:"architecture,omitempty"`
}

// TinkerbellMachineTemplateResource is a TinkerbellMachine yet to be made.
type TinkerbellMachineTemplateResource struct {
	Spec TinkerbellMachineSpec `json:"spec"`
}

// TinkerbellMachineTemplateList is a list of TinkerbellMachineTemplate objects.
//
// +kubebuilder:object:root=true
type TinkerbellMachineTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TinkerbellMachineTemplate `json:"items"`
}

// BootBy returns the options with which a BMC starts HookOS from the network, or else from an ISO.
func BootBy(iso bool) BootOptions {
	if iso {
		return BootOptions{BootMode: BootModeISO}
	}
	return BootOptions{BootMode: BootModeNetboot}
}
