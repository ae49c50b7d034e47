package disk

import (
	"fmt"
	"os"
	"slices"
)

// BottlerocketPrivate is the GPT type of the partition that holds Bottlerocket's settings.
const BottlerocketPrivate = "440408bb-eb0b-4328-a6e5-a29038fad706"

// MountType mounts the one partition of d that has a GPT type on dir, for
// writing. It opens no other partition.
func MountType(d Disk, partitions []Partition, gptType, dir string) (found Partition, unmount func() error, err error) {
	matches := slices.DeleteFunc(slices.Clone(partitions), func(p Partition) bool { return p.Type != gptType })
	if len(matches) != 1 {
		return Partition{}, nil, fmt.Errorf("the image on %s has %d partitions of the type %s, and needs one", d.Path, len(matches), gptType)
	}
	found = matches[0]
	if err := Expose(d, partitions); err != nil {
		return Partition{}, nil, err
	}
	sysfs, err := sysfsFolder(d.Path)
	if err != nil {
		return Partition{}, nil, err
	}
	node := shownPartitions(sysfs)[Partition{Number: found.Number, Start: found.Start, Size: found.Size}]
	var device *os.File
	if err := persist(func() (err error) { device, err = os.Open(node); return err }); err != nil {
		return Partition{}, nil, err
	}
	kind := Filesystem(device)
	device.Close()
	if kind == "" {
		return Partition{}, nil, fmt.Errorf("partition %d of the image on %s is not ext4, XFS or Btrfs", found.Number, d.Path)
	}
	if err := mount(node, dir, kind, inert); err != nil {
		return Partition{}, nil, fmt.Errorf("partition %d of the image on %s: %w", found.Number, d.Path, err)
	}
	return found, func() error { return unmountFolder(dir) }, nil
}
