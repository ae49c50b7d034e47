package disk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Device is what a filesystem can be on: a partition, or a whole disk.
type Device struct {
	Disk Disk
	// Number is 0 for a whole disk.
	Number int
	Path   string
}

var numberedName = regexp.MustCompile(`^(.+)-part(\d{1,4})$`)

// ParseDevice reads a name that ParseTarget takes, or that of a partition: the
// kernel's, or any name of its disk followed by -partN. The number of a whole disk is 0.
func ParseDevice(name string) (target Target, number int, err error) {
	name = strings.TrimSpace(name)
	if m := numberedName.FindStringSubmatch(name); m != nil {
		number, _ = strconv.Atoi(m[2])
		target, err = ParseTarget(m[1])
	} else if target, err = ParseTarget(name); err == nil {
		return target, 0, nil
	} else if partition, ok := errors.AsType[*PartitionError](err); ok {
		target = partition.Disk
		number, err = strconv.Atoi(name[len(strings.TrimRight(name, "0123456789")):])
	}
	if err == nil && number == 0 {
		err = fmt.Errorf("%s names partition 0, and the first is 1", name)
	}
	return target, number, err
}

// DeviceName returns a name that ParseDevice reads.
func DeviceName(wholeDisk string, number int) string {
	if number == 0 {
		return wholeDisk
	}
	return fmt.Sprintf("%s-part%d", wholeDisk, number)
}

// FindDevice finds the device with a name that ParseDevice reads. pending has,
// by a disk's path, the partitions of an image whose table is not written yet.
func FindDevice(ctx context.Context, name string, pending map[string][]Partition) (Device, error) {
	target, number, err := ParseDevice(name)
	if err != nil {
		return Device{}, err
	}
	d, err := Choose(ctx, target, ChooseOptions{keepsData: true})
	d.pending = pending[d.Path]
	if err != nil || number == 0 {
		return Device{Disk: d, Path: d.Path}, err
	}
	var found Device
	err = persist(func() error {
		partitions := d.Devices()
		i := slices.IndexFunc(partitions, func(p Device) bool { return p.Number == number })
		if i < 0 {
			return fmt.Errorf("%s has no partition %d", d.Path, number)
		}
		found = partitions[i]
		_, err := os.Stat(found.Path)
		return err
	})
	if err != nil {
		return Device{}, fmt.Errorf("%w\n%s", err, d.Layout())
	}
	return found, nil
}

// Devices returns the partitions of d that the kernel shows, in order.
func (d Disk) Devices() []Device {
	var devices []Device
	if dir, err := sysfsFolder(d.Path); err == nil {
		for p, path := range shownPartitions(dir) {
			devices = append(devices, Device{d, p.Number, path})
		}
	}
	slices.SortFunc(devices, func(a, b Device) int { return a.Number - b.Number })
	return devices
}

// Layout lists the partitions of d for a user who has named the wrong one.
func (d Disk) Layout() string {
	lines := []string{fmt.Sprintf("The partitions of %s:", d.Path)}
	for _, p := range d.Devices() {
		dir, _ := sysfsFolder(p.Path) // Without it the size reads as 0.
		line := fmt.Sprintf("  %d: %s, %s", p.Number, p.Path, humanize.Bytes(uint64(dir.number("size")*sysfsSector)))
		if kind := p.Filesystem(); kind != "" {
			line += ", " + kind
		}
		if p.HoldsRoot() {
			line += fmt.Sprintf(", holds the root filesystem: for that, name partition %d", p.Number)
		}
		lines = append(lines, line)
	}
	if len(lines) == 1 {
		return d.Path + " has no partitions: write an image to it first."
	}
	return strings.Join(lines, "\n")
}

// Filesystem returns "ext4", "xfs" or "btrfs", or "" for anything else and for a device that cannot be read.
func (d Device) Filesystem() string {
	device, err := os.Open(d.Path)
	if err != nil {
		return ""
	}
	defer device.Close()
	return Filesystem(device)
}

// HoldsRoot tells whether an OS has its root filesystem on the device.
func (d Device) HoldsRoot() bool {
	kind := d.Filesystem()
	if kind == "" {
		return false
	}
	dir, unmount, err := d.Mount(kind, false)
	if err != nil {
		return false
	}
	holds := isRoot(dir)
	return unmount() == nil && holds
}

// protected tells whether the device is one of Bottlerocket's roots.
func (d Device) protected() bool {
	partitions := d.Disk.pending
	if table, err := TableOf(d.Disk.Path); err == nil {
		partitions = slices.Concat(partitions, table.Partitions)
	}
	return slices.ContainsFunc(partitions, func(p Partition) bool { return p.Number == d.Number && p.Type == bottlerocketRoot })
}

// Mount mounts the device on a new folder. Unless it is writable, no byte of it
// changes. If it is, set-user-ID programs work on it, as a chroot needs.
func (d Device) Mount(kind string, writable bool) (dir string, unmount func() error, err error) {
	if dir, err = os.MkdirTemp("", "mount"); err != nil {
		return "", nil, err
	}
	switch {
	case d.protected():
		err = errVerity
	case writable && isArrayMember(d.Path):
		err = errors.New("it is a member of a RAID array, which a change to it alone would damage")
	case writable:
		err = mount(d.Path, dir, kind, 0)
	default:
		err = mountUnchanged(d.Path, dir, kind)
	}
	if err != nil {
		return "", nil, errors.Join(fmt.Errorf("%s cannot be mounted as %s: %w", d.Path, kind, err), os.Remove(dir))
	}
	return dir, func() error {
		if err := unmountFolder(dir); err != nil {
			return err
		}
		return os.Remove(dir)
	}, nil
}

// LinkNames makes the links that udev would under /dev/disk/by-id and by-path,
// for programs that Ingot did not write. A name that two disks have gets none.
func LinkNames() error {
	links, disks := map[string]string{}, list("/")
	for _, d := range disks {
		for kind, values := range map[Kind][]string{ByID: d.ids, ByPath: d.paths} {
			for _, value := range values {
				name := uniqueName(kind, []string{value}, disks)
				if name == "" {
					continue
				}
				links[name] = d.Path
				for _, p := range d.Devices() {
					links[DeviceName(name, p.Number)] = p.Path
				}
			}
		}
	}
	faults := []error{os.RemoveAll(byIDPrefix), os.RemoveAll(byPathPrefix), os.MkdirAll(byIDPrefix, 0o755), os.MkdirAll(byPathPrefix, 0o755)}
	for _, name := range slices.Sorted(maps.Keys(links)) {
		faults = append(faults, os.Symlink(links[name], name))
	}
	return errors.Join(faults...)
}
