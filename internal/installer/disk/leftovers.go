package disk

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
)

// markedEdge is how much of each end of a partition holds the marks of md, LVM,
// ZFS, LUKS and filesystems.
const markedEdge = 1 << 20

// Leftover is a RAID array or an LVM volume group that a disk was part of.
type Leftover struct {
	// Name is such as `the RAID array "web:0"`.
	Name string
	// Siblings are the machine's other disks that are part of it.
	Siblings []Disk
}

// Leftovers returns what d and its partitions are members of. It only reads.
func Leftovers(d Disk) []Leftover { return leftovers(d, list("/")) }

func leftovers(d Disk, disks []Disk) []Leftover {
	groups := groupsOn(d.Path)
	if len(groups) == 0 {
		return nil
	}
	found := make([]Leftover, len(groups))
	for i, g := range groups {
		found[i].Name = g.title
	}
	for _, other := range disks {
		if other.Path == d.Path || other.virtual {
			continue
		}
		for _, g := range groupsOn(other.Path) {
			if i := slices.Index(groups, g); i >= 0 {
				found[i].Siblings = append(found[i].Siblings, other)
			}
		}
	}
	return found
}

// groupsOn finds nothing on a disk that cannot be read.
func groupsOn(path string) []group {
	device, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer device.Close()
	areas, _ := areasOf(device)
	var groups []group
	for _, area := range areas {
		for _, g := range groupsOf(io.NewSectionReader(device, area.Start, area.Size)) {
			if !slices.Contains(groups, g) {
				groups = append(groups, g)
			}
		}
	}
	return groups
}

// areasOf returns the whole disk, and then the parts of its partitions that lie on it.
func areasOf(device *os.File) ([]Partition, error) {
	size, err := device.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	partitions := logicalPartitions(device)
	if table, err := TableOf(device.Name()); err == nil {
		partitions = append(table.Partitions, partitions...)
	}
	// The kernel knows other kinds of table too.
	if dir, err := sysfsFolder(device.Name()); err == nil {
		partitions = slices.AppendSeq(partitions, maps.Keys(shownPartitions(dir)))
	}
	areas := []Partition{{Size: size}}
	for _, p := range partitions {
		if area := (Partition{Number: p.Number, Start: p.Start, Size: min(p.Size, size-p.Start)}); area.Size > 0 && !slices.Contains(areas, area) {
			areas = append(areas, area)
		}
	}
	return areas, nil
}

// ErasePartitions zeroes both ends of the disk at path and of each partition on it.
// Marks that lie beyond a new image would otherwise count again as soon as a
// partition starts or ends in the same place, as a root that grows may.
func ErasePartitions(path string) error {
	// The kernel refuses this while the disk or any partition of it is in use.
	device, err := os.OpenFile(path, os.O_RDWR|os.O_EXCL, 0)
	if err != nil {
		return fmt.Errorf("clear the old partitions, which must not be in use: %w", err)
	}
	defer device.Close()
	areas, err := areasOf(device)
	if err != nil {
		return err
	}
	zeros := make([]byte, markedEdge)
	// The tables go first, so that no firmware boots what is half erased.
	for _, area := range areas {
		edge := zeros[:min(area.Size, markedEdge)]
		_, endErr := device.WriteAt(edge, area.Start+area.Size-int64(len(edge)))
		_, startErr := device.WriteAt(edge, area.Start)
		if err := errors.Join(endErr, startErr, device.Sync()); err != nil {
			return fmt.Errorf("clear the old partitions: %w", err)
		}
	}
	return nil
}
