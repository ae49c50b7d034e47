package guest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// pciNetworkClass starts the class code of every network controller.
const pciNetworkClass = "0x02"

// missingNICReport tells the person at the console what the machine has in place of mac.
func missingNICReport(sysfs string, mac net.HardwareAddr) string {
	lines := []string{fmt.Sprintf("no NIC has the MAC address %s; still waiting for it", mac)}
	nics, _ := os.ReadDir(filepath.Join(sysfs, "class/net"))
	for _, nic := range nics {
		if nic.Name() != "lo" {
			lines = append(lines, "found "+describeNIC(sysfs, nic.Name()))
		}
	}
	if len(lines) == 1 {
		lines = append(lines, "found no NIC at all")
	}
	advice := "check this machine's mac in hardware.csv"
	slots, _ := os.ReadDir(filepath.Join(sysfs, "bus/pci/devices"))
	for _, slot := range slots {
		dir := filepath.Join(sysfs, "bus/pci/devices", slot.Name())
		if strings.HasPrefix(attribute(dir, "class"), pciNetworkClass) && driverOf(dir) == "" {
			id := strings.ReplaceAll(attribute(dir, "vendor")+":"+attribute(dir, "device"), "0x", "")
			lines = append(lines, fmt.Sprintf("no driver has claimed the PCI network device %s [%s]", slot.Name(), id))
			advice = "HookOS lacks that device's driver or firmware, or the driver failed: netboot from another NIC"
		}
	}
	return strings.Join(append(lines, advice), "\n    ")
}

func describeNIC(sysfs, name string) string {
	dir := filepath.Join(sysfs, "class/net", name)
	details := attribute(dir, "address")
	if driver := driverOf(filepath.Join(dir, "device")); driver != "" {
		details += ", driver " + driver
	}
	return fmt.Sprintf("%s (%s)", name, details)
}

// driverOf returns the name of the driver that has claimed a device, or "".
func driverOf(deviceDir string) string {
	target, err := os.Readlink(filepath.Join(deviceDir, "driver"))
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}
