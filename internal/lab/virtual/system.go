package virtual

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Target is what a boot override names.
type Target string

// The targets.
const (
	noTarget Target = "None"
	Network  Target = "Pxe"
	Disk     Target = "Hdd"
	CD       Target = "Cd"
	// usbCD is the virtual CD where CD is a drive that the machine really has.
	usbCD Target = "UsbCd"
)

const (
	disabled   = "Disabled"
	once       = "Once"
	continuous = "Continuous"
	legacy     = "Legacy"
)

func (b *BMC) targets() []Target {
	if b.has(BootsUsbCd) {
		return []Target{noTarget, Network, Disk, CD, usbCD}
	}
	return []Target{noTarget, Network, Disk, CD}
}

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
	if b.settingMode || b.boot.Mode != b.firmware {
		ok = false
	}
	if target == usbCD {
		target = CD
	} else if target == CD && (b.has(BootsUsbCd) || b.has(BootsByImport)) {
		// The machine's own drive is empty.
		ok = false
	}
	b.settingMode = false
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
	if b.delays(SlowPower, &b.stalePower) {
		power = "Powering" + power
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	shown := b.boot
	if b.has(BootInSettings) {
		shown.Target, shown.Enabled = noTarget, disabled
	}
	system := object{
		"@odata.id": systemPath, "@odata.type": "#ComputerSystem.v1_5_0.ComputerSystem", "Id": "1", "Name": "System", "SystemType": "Virtual",
		"PowerState": power, "Manufacturer": "Ingot", "Model": "Lab machine",
		"EthernetInterfaces": link(portsPath), "Links": object{"ManagedBy": []object{link(managerPath)}},
		"Boot": struct {
			boot
			Allowed []Target `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
		}{shown, b.targets()},
		"Actions": object{"#ComputerSystem.Reset": object{
			"target": resetPath, "ResetType@Redfish.AllowableValues": []string{"On", "ForceOff", "GracefulShutdown", "ForceRestart"},
		}},
	}
	if b.has(BootInSettings) {
		system["@Redfish.Settings"] = object{"SettingsObject": link(settingsPath)}
	}
	if b.has(MediaUnderSystem) {
		system["VirtualMedia"] = link(b.mediaPath())
	}
	if b.has(OperatingSystemLink) {
		system["OperatingSystem"] = link(systemPath + "/OperatingSystem")
	}
	w.Header().Set("ETag", b.etag(systemPath))
	answer(w, http.StatusOK, system)
}

func (b *BMC) describeSettings(w http.ResponseWriter, _ *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	w.Header().Set("ETag", b.etag(settingsPath))
	answer(w, http.StatusOK, object{"@odata.id": settingsPath, "Id": "Settings", "Name": "Pending settings", "Boot": b.boot})
}

func (b *BMC) etag(path string) string { return strconv.Quote(path + "-" + strconv.Itoa(b.revision)) }

func (b *BMC) setOverride(w http.ResponseWriter, r *http.Request) {
	var change struct{ Boot boot }
	if !decode(w, r, &change) || b.putsOff(w) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	namesMode := change.Boot.Mode != ""
	wanted := boot{cmp.Or(change.Boot.Target, b.boot.Target), cmp.Or(change.Boot.Enabled, b.boot.Enabled), b.firmware}
	if b.has(ForgetsMode) && !namesMode {
		wanted.Mode = legacy
	}
	switch {
	case b.has(NeedsETag) && r.Header.Get("If-Match") != b.etag(r.URL.Path):
		refuse(w, http.StatusPreconditionRequired, "PreconditionRequired", "Give this resource's ETag in If-Match.")
	case b.has(BootInSettings) && r.URL.Path != settingsPath:
		refuse(w, http.StatusBadRequest, "PropertyNotWritable", "Boot is read-only here.")
	case b.has(NeedsMode) && !namesMode:
		refuse(w, http.StatusBadRequest, "PropertyMissing", "An override needs its mode.")
	case namesMode && change.Boot.Mode != b.firmware:
		refuse(w, http.StatusBadRequest, "PropertyNotWritable", "This machine's boot mode is always "+b.firmware+".")
	case !slices.Contains(b.targets(), wanted.Target) || !slices.Contains([]string{disabled, once, continuous}, wanted.Enabled):
		refuse(w, http.StatusBadRequest, "PropertyValueNotInList", "This machine has no such boot override.")
	default:
		b.boot = wanted
		b.revision++
		b.settingMode = b.settingMode || b.has(ModeCostsABoot) && namesMode
		w.WriteHeader(http.StatusNoContent)
	}
}

func (b *BMC) reset(w http.ResponseWriter, r *http.Request) {
	var request struct{ ResetType string }
	if !decode(w, r, &request) || b.putsOff(w) {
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
	b.notePowerChange()
	w.WriteHeader(http.StatusNoContent)
}

func (b *BMC) addPorts(routes *http.ServeMux, macs []string) {
	var paths []string
	for i, mac := range macs {
		id := "NIC" + strconv.Itoa(i+1)
		path := portsPath + "/" + id
		paths = append(paths, path)
		routes.HandleFunc("GET "+path, b.guard(fixed(object{"@odata.id": path, "Id": id, "Name": id, "MACAddress": strings.ToUpper(mac)})))
	}
	routes.HandleFunc("GET "+portsPath, b.guard(collection(portsPath, paths...)))
}
