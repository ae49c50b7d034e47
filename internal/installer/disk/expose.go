package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	pollInterval = 100 * time.Millisecond
	// kernelPatience covers a prober that has a partition open for a moment,
	// and a device node that appears late.
	kernelPatience = 3 * time.Second
)

// Expose makes the kernel show exactly these partitions of d, whatever the
// table on the disk says. Those that it shows already may stay in use. A device
// that cannot have partitions, such as a logical volume, is left as it is.
func Expose(d Disk, partitions []Partition) error {
	device, err := os.Open(d.Path)
	if err != nil {
		return err
	}
	defer device.Close()
	dir, err := sysfsFolder(d.Path)
	if err != nil {
		return err
	}
	if dir.number("ext_range") <= 1 {
		return nil
	}
	if err := persist(func() error { return reconcile(device, dir, partitions) }); err != nil {
		return fmt.Errorf("the kernel's view of the partitions of %s cannot be changed: %w", d.Path, err)
	}
	return nil
}

// persist repeats try until it succeeds or kernelPatience is over.
func persist(try func() error) error {
	deadline := time.Now().Add(kernelPatience)
	for {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pollInterval)
	}
}

func reconcile(device *os.File, dir folder, partitions []Partition) error {
	var wanted []Partition
	for _, p := range partitions {
		wanted = append(wanted, p.asShown())
	}
	shown := shownPartitions(dir)
	for p := range shown {
		if slices.Contains(wanted, p) {
			continue
		}
		if err := changePartition(device, unix.BLKPG_DEL_PARTITION, p); errors.Is(err, unix.EBUSY) {
			return fmt.Errorf("%s is in use: unmount it, or stop what has it open", shown[p])
		} else if err != nil {
			return fmt.Errorf("remove partition %d: %w", p.Number, err)
		}
	}
	for _, p := range wanted {
		if shown[p] != "" {
			continue
		}
		if err := changePartition(device, unix.BLKPG_ADD_PARTITION, p); err != nil {
			return fmt.Errorf("add partition %d: %w", p.Number, err)
		}
	}
	shown = shownPartitions(dir)
	if len(shown) != len(wanted) || slices.ContainsFunc(wanted, func(p Partition) bool { return shown[p] == "" }) {
		return fmt.Errorf("it shows %v and the table has %v", shown, wanted)
	}
	return nil
}

func changePartition(device *os.File, operation int32, p Partition) error {
	partition := unix.BlkpgPartition{Start: p.Start, Length: p.Size, Pno: int32(p.Number)}
	request := unix.BlkpgIoctlArg{Op: operation, Datalen: int32(unsafe.Sizeof(partition)), Data: (*byte)(unsafe.Pointer(&partition))}
	return ioctl(device, unix.BLKPG, unsafe.Pointer(&request))
}

func ioctl(file *os.File, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// asShown returns p as a key of shownPartitions.
func (p Partition) asShown() Partition {
	p.Type = ""
	return p
}

// shownPartitions maps the partitions that the kernel shows, without their
// types, to their device nodes.
func shownPartitions(disk folder) map[Partition]string {
	shown := map[Partition]string{}
	for _, marker := range disk.glob("*/partition") {
		dir := marker.parent()
		p := Partition{Number: int(dir.number("partition")), Start: dir.number("start") * sysfsSector, Size: dir.number("size") * sysfsSector}
		shown[p] = devPrefix + dir.deviceName()
	}
	return shown
}

func sysfsFolder(device string) (folder, error) {
	var stat unix.Stat_t
	if err := unix.Stat(device, &stat); err != nil {
		return "", fmt.Errorf("%s: %w", device, err)
	}
	dir, err := filepath.EvalSymlinks(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev)))
	if err != nil {
		return "", fmt.Errorf("sysfs knows no disk %s: %w", device, err)
	}
	return folder(dir), nil
}

// CheckWhole returns a *PartitionError if the block device is a partition.
func CheckWhole(device string) error {
	dir, err := sysfsFolder(device)
	if err != nil {
		return err
	}
	if dir.number("partition") != 0 {
		return &PartitionError{Partition: device, Disk: Target{KernelName, dir.parent().deviceName()}}
	}
	return nil
}
