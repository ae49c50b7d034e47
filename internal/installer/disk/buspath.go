package disk

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// busPaths returns the names that udev would give a disk under
// /dev/disk/by-path, its present spelling first.
func busPaths(disk, device folder) []string {
	if device.subsystem() == "nvme-subsystem" {
		// With native multipath the disk hangs from no bus, but its controllers do.
		var paths []string
		for _, link := range device.glob("nvme*") {
			if controller := link.follow("."); controller.subsystem() == "nvme" {
				paths = append(paths, busPaths(disk, controller)...)
			}
		}
		return paths
	}
	var hops []string
	var previous string
	for _, up := range device.lineage() {
		bus, hop := up.subsystem(), ""
		switch {
		case bus == "pci" || bus == "platform":
			hop = bus + "-" + up.name()
		case bus == "usb" && strings.Contains(up.name(), ":"):
			_, port, _ := strings.Cut(up.name(), "-")
			hop = "usb-0:" + port
		}
		// Of a chain of bridges, only the device at its end is named.
		if hop != "" && bus == previous && len(hops) > 0 && strings.HasPrefix(hops[len(hops)-1], bus) {
			hops = hops[:len(hops)-1]
		}
		if hop != "" {
			hops = append(hops, hop)
		}
		previous = bus
	}
	if len(hops) == 0 {
		return nil
	}
	controller := strings.Join(hops, "-")
	switch device.subsystem() {
	case "virtio":
		return []string{controller, "virtio-" + controller}
	case "mmc":
		return []string{controller}
	case "nvme":
		return []string{controller + "-nvme-" + disk.text("nsid")}
	case "scsi":
		var paths []string
		for _, port := range scsiPorts(device) {
			paths = append(paths, controller+"-"+port)
		}
		return paths
	}
	return nil
}

// scsiPorts names a SCSI device's place on its controller.
func scsiPorts(device folder) []string {
	var host, channel, target, unit int
	if _, err := fmt.Sscanf(device.name(), "%d:%d:%d:%d", &host, &channel, &target, &unit); err != nil {
		return nil
	}
	firstHost := host
	for _, up := range slices.Backward(device.lineage()) {
		switch name := up.name(); {
		case strings.HasPrefix(name, "end_device-"):
			return sasPorts(up, lun(device))
		case strings.HasPrefix(name, "rport-"), strings.HasPrefix(name, "session"):
			// Fibre Channel and iSCSI number their targets as they find them.
			return nil
		case strings.HasPrefix(name, "host"):
			// Hosts are numbered across the machine, in the order of probing.
			for _, sibling := range up.parent().glob("host*") {
				if n, err := strconv.Atoi(strings.TrimPrefix(sibling.name(), "host")); err == nil {
					firstHost = min(firstHost, n)
				}
			}
		case strings.HasPrefix(name, "ata"):
			port := "ata-" + up.text("ata_port/"+name+"/port_no")
			if channel != 0 { // behind a port multiplier
				return []string{fmt.Sprintf("%s.%d.0", port, channel)}
			}
			return []string{fmt.Sprintf("%s.%d", port, target), port}
		}
	}
	return []string{fmt.Sprintf("scsi-%d:%d:%d:%d", host-firstHost, channel, target, unit)}
}

func sasPorts(endDevice folder, lun string) []string {
	phy := endDevice.text("sas_device/" + endDevice.name() + "/phy_identifier")
	if phy == "" {
		return nil
	}
	expander := ""
	if up := endDevice.parent().parent(); strings.HasPrefix(up.name(), "expander-") {
		expander = "exp" + up.text("sas_device/"+up.name()+"/sas_address") + "-"
	}
	return []string{"sas-" + expander + "phy" + phy + "-lun-" + lun}
}

func lun(device folder) string { return device.name()[strings.LastIndex(device.name(), ":")+1:] }
