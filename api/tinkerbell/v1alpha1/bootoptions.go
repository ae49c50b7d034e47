package v1alpha1

import (
	"k8s.io/apimachinery/pkg/types"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

// BootOptions says what Ingot does to the Hardware around a Workflow.
type BootOptions struct {
	// ToggleAllowNetboot turns allowPXE on before the actions, and off after they succeed.
	ToggleAllowNetboot bool `json:"toggleAllowNetboot,omitempty"`
	// BootMode has the Hardware's BMC start the machine.
	BootMode BootMode `json:"bootMode,omitempty"`
	// ISOURL is what the BMC mounts under isoboot. If it is left out, that is the ISO that Ingot serves for the machine.
	ISOURL           string           `json:"isoURL,omitempty"`
	CustombootConfig CustombootConfig `json:"custombootConfig,omitzero,omitempty"`
}

// StartsByBMC tells whether a BMC acts on the machine before the Workflow's actions.
func (o BootOptions) StartsByBMC() bool {
	if o.BootMode == BootModeCustomboot {
		return len(o.CustombootConfig.PreparingActions) > 0
	}
	return o.BootMode == BootModeNetboot || o.BootMode.MountsISO()
}

// MountsISO is true of both spellings of isoboot.
func (m BootMode) MountsISO() bool { return m == BootModeIsoboot || m == BootModeISO }

// UsesISO tells whether the machine starts from an ISO, with or without a BMC.
func (m BootMode) UsesISO() bool { return m.MountsISO() || m == BootModeStick }

// CustombootConfig lists what the BMC does under customboot.
type CustombootConfig struct {
	// PreparingActions come before the Template's actions.
	PreparingActions []bmcv1.Action `json:"preparingActions,omitempty"`
	// PostActions follow them, if they all succeeded.
	PostActions []bmcv1.Action `json:"postActions,omitempty"`
}

// BootMode is a way to start a machine through its BMC.
//
// +kubebuilder:validation:Enum=netboot;isoboot;iso;customboot;stick
type BootMode string

// The boot modes.
const (
	BootModeNetboot    BootMode = "netboot"
	BootModeCustomboot BootMode = "customboot"
	BootModeIsoboot    BootMode = "isoboot"
	BootModeISO        BootMode = "iso"
	// BootModeStick is Ingot's own, and needs no BMC. Somebody starts the machine from what `ingot generate iso` has written.
	BootModeStick BootMode = "stick"
)

// BootOptionsStatus records which boot options have been carried out.
type BootOptionsStatus struct {
	AllowNetboot AllowNetbootStatus `json:"allowNetboot,omitzero,omitempty"`
	// Jobs holds the Workflow's BMC Jobs by name.
	Jobs map[string]JobStatus `json:"jobs,omitempty"`
}

// JobStatus records how far one BMC Job has come.
type JobStatus struct {
	UID                types.UID `json:"uid,omitempty"`
	Complete           bool      `json:"complete,omitempty"`
	ExistingJobDeleted bool      `json:"existingJobDeleted,omitempty"`
}

// AllowNetbootStatus records the changes made to allowPXE.
type AllowNetbootStatus struct {
	ToggledTrue  bool `json:"toggledTrue,omitempty"`
	ToggledFalse bool `json:"toggledFalse,omitempty"`
}
