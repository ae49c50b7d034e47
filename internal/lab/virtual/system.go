package virtual

import (
	"cmp"
	"net/http"
	"slices"
)

// Target is what a boot override names.
type Target string

// The targets.
const (
	noTarget Target = "None"
	Network  Target = "Pxe"
	Disk     Target = "Hdd"
)

const (
	disabled   = "Disabled"
	once       = "Once"
	continuous = "Continuous"
)

var targets = []Target{noTarget, Network, Disk}

type boot struct {
	Target  Target `json:"BootSourceOverrideTarget"`
	Enabled string `json:"BootSourceOverrideEnabled"`
	Mode    string `json:"BootSourceOverrideMode"`
}

// TakeOverride is for the machine to call at each boot. It returns the override,
// if there is one, and uses up one that was set for a single boot.
func (b *BMC) TakeOverride() (target Target, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	target, ok = b.boot.Target, b.boot.Enabled != disabled && b.boot.Target != noTarget
	if b.boot.Enabled == once {
		b.boot.Target, b.boot.Enabled = noTarget, disabled
	}
	return target, ok
}

func (b *BMC) describe(w http.ResponseWriter, _ *http.Request) {
	power := "Off"
	if b.machine.IsOn() {
		power = "On"
	}
	b.mu.Lock()
	held := b.boot
	b.mu.Unlock()
	answer(w, http.StatusOK, object{
		"@odata.id": systemPath, "@odata.type": "#ComputerSystem.v1_5_0.ComputerSystem", "Id": "1", "Name": "System", "SystemType": "Virtual",
		"PowerState": power,
		"Boot": struct {
			boot
			Allowed []Target `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
		}{held, targets},
		"Actions": object{"#ComputerSystem.Reset": object{
			"target": resetPath, "ResetType@Redfish.AllowableValues": []string{"On", "ForceOff", "GracefulShutdown", "ForceRestart"},
		}},
	})
}

func (b *BMC) setOverride(w http.ResponseWriter, r *http.Request) {
	var change struct{ Boot boot }
	if !decode(w, r, &change) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	wanted := boot{cmp.Or(change.Boot.Target, b.boot.Target), cmp.Or(change.Boot.Enabled, b.boot.Enabled), cmp.Or(change.Boot.Mode, b.boot.Mode)}
	switch {
	case wanted.Mode != b.boot.Mode:
		refuse(w, http.StatusBadRequest, "PropertyNotWritable", "This machine's boot mode is always "+b.boot.Mode+".")
	case !slices.Contains(targets, wanted.Target) || !slices.Contains([]string{disabled, once, continuous}, wanted.Enabled):
		refuse(w, http.StatusBadRequest, "PropertyValueNotInList", "This machine has no such boot override.")
	default:
		b.boot = wanted
		w.WriteHeader(http.StatusNoContent)
	}
}

func (b *BMC) reset(w http.ResponseWriter, r *http.Request) {
	var request struct{ ResetType string }
	if !decode(w, r, &request) {
		return
	}
	var err error
	switch request.ResetType {
	case "On":
		err = b.machine.PowerOn()
	case "ForceOff":
		b.machine.PowerOff()
	case "GracefulShutdown":
		b.machine.PressButton()
	case "ForceRestart":
		b.machine.PowerOff()
		err = b.machine.PowerOn()
	default:
		refuse(w, http.StatusBadRequest, "ActionParameterNotSupported", "This machine has no such ResetType.")
		return
	}
	if err != nil {
		refuse(w, http.StatusInternalServerError, "InternalError", err.Error())
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
