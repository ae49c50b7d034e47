package bmc

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

var redfishDevices = map[bmcv1.BootDevice]string{
	bmcv1.PXE:   "Pxe",
	bmcv1.Disk:  "Hdd",
	bmcv1.BIOS:  "BiosSetup",
	bmcv1.CDROM: "Cd",
}

const virtualCD = "UsbCd"

// modeVendors make the BMCs that refuse an override without a mode, or take it for a legacy boot.
var modeVendors = regexp.MustCompile(`(?i)super ?micro|^ami$|megatrends`)

// boot is a System's override in Redfish's words.
type boot struct {
	Target  string `json:"BootSourceOverrideTarget"`
	Enabled string `json:"BootSourceOverrideEnabled"`
	Mode    string `json:"BootSourceOverrideMode,omitempty"`
}

func bootOf(config bmcv1.BootDeviceConfig) boot {
	wanted := boot{Target: redfishDevices[config.Device], Enabled: "Once", Mode: "Legacy"}
	if config.Persistent {
		wanted.Enabled = "Continuous"
	}
	if config.EFIBoot {
		wanted.Mode = "UEFI"
	}
	return wanted
}

// setOverride tries each form of the request on the System, and only then on its settings object.
// iDRAC 10 and AMI take an override only there, but iDRAC 9 has such an object and takes none in it.
func (s *redfishSession) setOverride(ctx context.Context, config bmcv1.BootDeviceConfig) (held override, err error) {
	wanted := bootOf(config)
	if wanted.Target == "" {
		return held, s.bmc.fail(Unsupported,
			fmt.Sprintf("cannot be given the boot device %s by Redfish", config.Device), "use IPMI, or another device")
	}
	if config.Device == bmcv1.CDROM {
		if done, err := s.overrideOnDell(ctx, config); done || err != nil {
			return override{config.Device, config.Persistent}, err
		}
		// On a Supermicro, Cd may be a drive that the machine really has.
		if slices.Contains(s.system.Boot.Targets, virtualCD) {
			wanted.Target = virtualCD
		}
	}
	paths := []string{s.system.path}
	if settings := s.system.Settings.SettingsObject.Path; settings != "" {
		paths = append(paths, settings)
	}
	for _, path := range paths {
		for _, form := range s.formsOf(wanted) {
			if err = s.writeBoot(ctx, path, form); err == nil {
				held, err = s.confirmBoot(ctx, path, config)
			}
			if reason := reasonOf(err); reason != RequestRefused && reason != RequestIgnored {
				return held, err
			}
		}
	}
	return held, err
}

// formsOf returns the request with and without its mode, the likelier to work first. A mode that is
// so already stays out if it can, since an iDRAC spends a whole boot on setting it again.
func (s *redfishSession) formsOf(wanted boot) []boot {
	withoutMode := boot{Target: wanted.Target, Enabled: wanted.Enabled}
	makers := append(slices.Collect(maps.Keys(s.root.Oem)), s.root.Vendor, s.system.Manufacturer)
	if s.system.Boot.Mode == wanted.Mode && !slices.ContainsFunc(makers, modeVendors.MatchString) {
		return []boot{withoutMode, wanted}
	}
	return []boot{wanted, withoutMode}
}

func (s *redfishSession) writeBoot(ctx context.Context, path string, form boot) error {
	// Each resource has an ETag of its own, which any request may have changed.
	before, err := s.readSystem(ctx, path)
	if err == nil {
		err = s.patch(ctx, path, map[string]boot{"Boot": form}, before.ETag)
	}
	return s.explain(err)
}

// confirmBoot reads back what was written to path. What went to a settings object
// may wait there for the next boot, or move to the System at once.
func (s *redfishSession) confirmBoot(ctx context.Context, path string, config bmcv1.BootDeviceConfig) (override, error) {
	var now system
	held, err := s.bmc.confirmOverride(ctx, config, func() (_ override, err error) {
		now, err = s.readSystem(ctx, path)
		if err == nil && path != s.system.path && !s.overrideOf(now.Boot.boot).satisfies(config) {
			now, err = s.readSystem(ctx, s.system.path)
		}
		return s.overrideOf(now.Boot.boot), s.explain(err)
	})
	// A mode that was wrong before may be the only one that the machine has, but a right one must not get lost.
	mode := bootOf(config).Mode
	if err == nil && s.system.Boot.Mode == mode && cmp.Or(now.Boot.Mode, mode) != mode {
		err = s.bmc.fail(RequestIgnored,
			fmt.Sprintf("accepted the boot override, but changed its mode from %s to %s", mode, s.bmc.quote(now.Boot.Mode)),
			overrideFix)
	}
	return held, err
}

func (s *redfishSession) overrideOf(b boot) override {
	if b.Enabled == "Disabled" || b.Target == "None" {
		return override{}
	}
	held := override{device: bmcv1.BootDevice(s.bmc.quote(b.Target)), persistent: b.Enabled == "Continuous"}
	for device, target := range redfishDevices {
		if target == b.Target || device == bmcv1.CDROM && b.Target == virtualCD {
			held.device = device
		}
	}
	return held
}
