package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Task is one action for one BMC.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=tasks,shortName=t,categories=tinkerbell
// +kubebuilder:printcolumn:name=Host,type=string,JSONPath=.spec.connection.host
// +kubebuilder:printcolumn:name=Completed,type=string,JSONPath=`.status.conditions[?(@.type=="Completed")].status`
// +kubebuilder:printcolumn:name=Failed,type=string,JSONPath=`.status.conditions[?(@.type=="Failed")].message`
type Task struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   TaskSpec `json:"spec,omitempty"`
	Status Progress `json:"status,omitempty,omitzero"`
}

// TaskSpec says what to do, and to which BMC.
type TaskSpec struct {
	Task       Action     `json:"task"`
	Connection Connection `json:"connection"`
}

// Action holds exactly one thing to do.
//
// +kubebuilder:validation:MinProperties=1
// +kubebuilder:validation:MaxProperties=1
type Action struct {
	PowerAction *PowerAction      `json:"powerAction,omitempty"`
	BootDevice  *BootDeviceConfig `json:"bootDevice,omitempty"`
	// OneTimeBootDeviceAction is the older form of bootDevice.
	OneTimeBootDeviceAction *OneTimeBootDeviceAction `json:"oneTimeBootDeviceAction,omitempty"`
	VirtualMediaAction      *VirtualMediaAction      `json:"virtualMediaAction,omitempty"`
}

// PowerAction is a change of a machine's power.
//
// +kubebuilder:validation:Enum="on";"off";soft;status;cycle;reset;shutdown
type PowerAction string

// The power actions. Off cuts the power, and soft asks the operating system to shut down.
const (
	PowerOn      PowerAction = "on"
	PowerHardOff PowerAction = "off"
	PowerSoftOff PowerAction = "soft"
	PowerCycle   PowerAction = "cycle"
	PowerReset   PowerAction = "reset"
	PowerStatus  PowerAction = "status"
	// PowerShutDown is Ingot's own. It is soft, and then off if the machine is still on two minutes later.
	PowerShutDown PowerAction = "shutdown"
)

// BootDevice is what firmware boots.
//
// +kubebuilder:validation:Enum=pxe;disk;bios;cdrom;safe
type BootDevice string

// The boot devices. BIOS is the firmware's setup, and Safe the disk in safe mode.
const (
	PXE   BootDevice = "pxe"
	Disk  BootDevice = "disk"
	BIOS  BootDevice = "bios"
	CDROM BootDevice = "cdrom"
	Safe  BootDevice = "safe"
)

// BootDeviceConfig overrides the boot order, for the next boot or for good.
type BootDeviceConfig struct {
	Device     BootDevice `json:"device"`
	Persistent bool       `json:"persistent,omitempty"`
	EFIBoot    bool       `json:"efiBoot,omitempty"`
}

// OneTimeBootDeviceAction overrides the boot order for the next boot.
type OneTimeBootDeviceAction struct {
	// Devices is a list of which only the first entry counts.
	// +kubebuilder:validation:MinItems=1
	Devices []BootDevice `json:"device"`
	EFIBoot bool         `json:"efiBoot,omitempty"`
}

// VirtualMediaAction inserts or ejects a virtual CD.
type VirtualMediaAction struct {
	// MediaURL is empty for an eject.
	MediaURL string `json:"mediaURL,omitempty"`
	Kind     string `json:"kind"`
	// ForWorkflow is Ingot's own. It has the CD ejected once the Workflow that owns the Job has ended or is gone.
	ForWorkflow bool `json:"forWorkflow,omitempty"`
}

// TaskList is a list of Task objects.
//
// +kubebuilder:object:root=true
type TaskList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Task `json:"items"`
}
