// Package drivers tells whether an installed OS can drive the NIC and the disk
// that the running kernel uses. Cloud images carry fewer drivers than HookOS.
package drivers

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Need is a device that took a loadable module.
type Need struct {
	// Purpose is such as "the NIC 02:00:5e:10:00:01".
	Purpose string `json:"purpose"`
	// Modalias is how the device announces itself, to any kernel.
	Modalias string `json:"modalias"`
	// Module is the running kernel's name for the driver.
	Module string `json:"module"`
}

// Needs returns the devices on the way to the boot NIC, and to the disk at path.
func Needs(sysfs, path string) []Need { return append(OfNIC(sysfs), OfDisk(sysfs, path)...) }

// OfNIC returns the devices on the way to each NIC that is up. HookOS brings up only the NIC that it was booted from, or all of its bond.
func OfNIC(sysfs string) []Need {
	var needs []Need
	nics, _ := filepath.Glob(filepath.Join(sysfs, "class/net/*"))
	for _, nic := range nics {
		if flags, _ := strconv.ParseUint(attribute(nic, "flags"), 0, 32); flags&unix.IFF_UP != 0 {
			// A bond gives all its ports one address.
			mac := cmp.Or(attribute(nic, "bonding_slave/perm_hwaddr"), attribute(nic, "address"))
			needs = appendChain(needs, filepath.Join(nic, "device"), "the NIC "+mac)
		}
	}
	return needs
}

// OfDisk returns the devices on the way to the disk at path.
func OfDisk(sysfs, path string) []Need {
	var needs []Need
	device := filepath.Join(sysfs, "block", strings.ReplaceAll(strings.TrimPrefix(path, "/dev/"), "/", "!"), "device")
	// With native multipath an NVMe disk hangs from no bus, but its controllers do.
	controllers, _ := filepath.Glob(filepath.Join(device, "nvme*/device"))
	for _, start := range append(controllers, device) {
		needs = appendChain(needs, start, "the disk "+path)
	}
	return needs
}

// appendChain adds a device and those that it hangs from.
func appendChain(needs []Need, device, purpose string) []Need {
	dir, err := filepath.EvalSymlinks(device)
	if err != nil {
		return needs
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		module, err := filepath.EvalSymlinks(filepath.Join(dir, "driver/module"))
		// What is built into this kernel, such as a bridge's driver, is built into any.
		if err != nil || attribute(module, "initstate") == "" {
			continue
		}
		need := Need{purpose, attribute(dir, "modalias"), filepath.Base(module)}
		if need.Modalias != "" && !slices.Contains(needs, need) {
			needs = append(needs, need)
		}
	}
	return needs
}

// attribute returns the text of a file in sysfs, or "" if the device has none.
func attribute(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(text))
}
