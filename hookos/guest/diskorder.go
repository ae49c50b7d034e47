package guest

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// scsiBus is where SATA, SAS, RAID, Fibre Channel and USB disks all appear. The kernel calls them sda, sdb and so on
// as their probes begin, and those run side by side, even for one controller. So HookOS lets the controllers start
// and scan at once, and holds back only that last step.
type scsiBus struct{ sysfs string }

func (b scsiBus) write(name, value string) error {
	return os.WriteFile(filepath.Join(b.sysfs, "bus/scsi", name), []byte(value), 0)
}

// hold keeps the disks that are found from getting their driver, and with it their names.
func (b scsiBus) hold() error { return b.write("drivers_autoprobe", "0") }

// release names the disks in a fixed order. One that comes later gets the next name at once.
func (b scsiBus) release() error {
	// The second round is for a disk that has appeared during the first.
	return errors.Join(b.probeAll(), b.write("drivers_autoprobe", "1"), b.probeAll())
}

func (b scsiBus) probeAll() error {
	// Hosts and targets are on the bus too, with names that start with a letter. The pattern is well formed.
	links, _ := filepath.Glob(filepath.Join(b.sysfs, "bus/scsi/devices/[0-9]*"))
	var paths []string
	for _, link := range links {
		if path, err := filepath.EvalSymlinks(link); err == nil {
			paths = append(paths, path)
		}
	}
	slices.SortFunc(paths, compareDisks)
	var faults []error
	for _, path := range paths {
		// This returns when the probe has ended, and does nothing for a disk that has its driver.
		faults = append(faults, b.write("drivers_probe", filepath.Base(path)))
	}
	return errors.Join(faults...)
}

// compareDisks orders paths in sysfs by kind of bus, then by the controller's address, then by port. The
// numbers of hosts change from boot to boot, but they come after the address, and rise with a controller's ports.
func compareDisks(a, b string) int {
	byNumber := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	return cmp.Or(
		cmp.Compare(busRank(a), busRank(b)),
		slices.CompareFunc(strings.Split(a, "/"), strings.Split(b, "/"), byNumber),
	)
}

// busRank puts the disks that are in the machine first.
func busRank(path string) int {
	const local, fibreChannel, usb = 0, 1, 2
	switch {
	case strings.Contains(path, "/usb"):
		return usb
	case strings.Contains(path, "/rport-"):
		return fibreChannel
	}
	return local
}
