package disk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
)

// volume is a stretch of a disk that holds a whole filesystem.
type volume struct {
	// name is such as "partition 2".
	name        string
	start, size int64
	filesystem  string
}

// volumeFinder collects the filesystems of one disk, from inside mirrors and logical volumes too.
type volumeFinder struct {
	device  *os.File
	volumes []volume
	// doubt is the first thing that may hide a filesystem.
	doubt error
}

// volumesOf returns what it has found even with an error, which means that there may be more.
func volumesOf(device *os.File) ([]volume, error) {
	f := &volumeFinder{device: device}
	areas, err := areasOf(device)
	if err != nil {
		return nil, err
	}
	switch _, err := TableOf(device.Name()); {
	case errors.Is(err, ErrNoTable):
		// Partitions that the kernel shows are then those of an unfinished write.
		areas = append(areas[:1], logicalPartitions(device)...)
	case err != nil && len(areas) == 1:
		// The kernel reads some tables that no image may have, but not this one.
		return nil, err
	}
	for _, area := range areas {
		name := "the whole disk"
		if area.Number != 0 {
			name = fmt.Sprint("partition ", area.Number)
		}
		f.add(name, area.Start, area.Size, 0)
	}
	return f.volumes, f.doubt
}

// maxNesting allows for LVM on a mirror, and ends a walk that damaged marks would make endless.
const maxNesting = 3

func (f *volumeFinder) add(name string, start, size int64, depth int) {
	if start < 0 || size <= 0 || depth > maxNesting {
		return
	}
	area := io.NewSectionReader(f.device, start, size)
	doubt := func(reason string) { f.doubt = cmp.Or(f.doubt, fmt.Errorf("%s %s", name, reason)) }
	// A read that fails would look like a place with no signature.
	if _, err := area.ReadAt(make([]byte, min(size, signatureReach)), 0); err != nil {
		doubt(fmt.Sprintf("cannot be read (%v)", err))
		return
	}
	switch array, isMember := raidMemberOf(area); {
	case isMember && array.level != mirrorLevel:
		doubt(fmt.Sprintf("is a part of %s, which is no mirror", array.title))
		return
	case isMember && array.dataStart > 0:
		f.add(name, start+array.dataStart, size-array.dataStart, depth+1)
		return
	}
	if id, metadata, isMember := physicalVolume(area); isMember {
		volumes, whole := logicalVolumes(id, metadata)
		for _, v := range volumes {
			f.add("a logical volume on "+name, start+v.Start, min(v.Size, size-v.Start), depth+1)
		}
		if !whole {
			doubt("has a logical volume that is not in one piece")
		}
		return
	}
	const zfsLabel = 16 << 10
	switch filesystem := Filesystem(area); {
	case bytes.HasPrefix(sectorAt(area, 0), []byte("LUKS\xba\xbe")):
		doubt("is encrypted")
	case filesystem != "":
		f.volumes = append(f.volumes, volume{name, start, size, filesystem})
	case bytes.Contains(sectorAt(area, zfsLabel), []byte("pool_guid")):
		doubt("is a part of a ZFS pool")
	}
}

// signatureReach is past the last of the signatures at the start of a volume, which is that of Btrfs.
const signatureReach = 68 << 10

// LVM's metadata is text. These match what LVM itself writes, and count in sectors and extents.
var (
	lvmExtentSize = regexp.MustCompile(`extent_size = (\d+)`)
	lvmMember     = regexp.MustCompile(`(?s)(pv\d+) \{\s*id = "([^"]+)".*?pe_start = (\d+)`)
	lvmSegment    = regexp.MustCompile(`segment\d+ \{\s*start_extent = (\d+)\s+extent_count = (\d+)([^}]*)\}`)
	lvmLinear     = regexp.MustCompile(`stripe_count = 1\s[^\[]*\[\s*"(pv\d+)", (\d+)`)
)

// logicalVolumes returns the logical volumes that start on the physical volume with that id.
// whole is false if the group has one that is split, striped or thin.
func logicalVolumes(id string, metadata []byte) (volumes []Partition, whole bool) {
	number := func(digits []byte) int64 {
		n, _ := strconv.ParseInt(string(digits), 10, 32) // Too many digits give a place beyond any volume.
		return n
	}
	members := lvmMember.FindAllSubmatch(metadata, -1)
	own := slices.IndexFunc(members, func(m [][]byte) bool { return string(bytes.ReplaceAll(m[2], []byte("-"), nil)) == id })
	size := lvmExtentSize.FindSubmatch(metadata)
	if own < 0 || size == nil {
		return nil, len(metadata) == 0
	}
	dataStart, extent := number(members[own][3])*sysfsSector, number(size[1])*sysfsSector
	whole = true
	for _, segment := range lvmSegment.FindAllSubmatch(metadata, -1) {
		switch linear := lvmLinear.FindSubmatch(segment[3]); {
		case linear == nil || number(segment[1]) != 0:
			whole = false
		case bytes.Equal(linear[1], members[own][1]):
			volumes = append(volumes, Partition{Start: dataStart + number(linear[2])*extent, Size: number(segment[2]) * extent})
		}
	}
	return volumes, whole
}

// mirrorLevel is RAID 1, of which each member holds all the data.
const mirrorLevel = 1

func raidMemberOf(area *io.SectionReader) (member, bool) {
	if array, found := raidArray(area); found {
		return array, true
	}
	return oldRAIDArray(area)
}
