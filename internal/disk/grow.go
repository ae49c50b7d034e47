package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	growthUnit = 1 << 20

	mbrEntryLastCHS = 5
	gptEntryLast    = 40
)

// Grow returns a copy of t in which the partition of that number reaches the end
// of a disk of diskSize bytes, or as far as an MBR can. It returns t itself if
// another partition follows, or there is nothing to gain.
func (t *Table) Grow(number int, diskSize int64) *Table {
	i := slices.IndexFunc(t.Partitions, func(p Partition) bool { return p.Number == number })
	if i < 0 || slices.ContainsFunc(t.Partitions, func(p Partition) bool { return p.Start > t.Partitions[i].Start }) {
		return t
	}
	p, le := t.Partitions[i], binary.LittleEndian
	end := min(diskSize, math.MaxUint32*mbrSize)
	if t.header != nil {
		primary := t.Extents(diskSize)[1].Data[t.SectorSize:]
		end = min(int64(min(le.Uint64(primary[gptLastUsable:]), maxLBA)+1)*t.SectorSize, diskSize-int64(len(t.entries))-t.SectorSize)
	} else if t.DiskSize > p.Start+p.Size {
		return t // An extended partition follows.
	}
	if end -= end % growthUnit; end <= p.Start+p.Size {
		return t
	}

	grown := *t
	grown.Partitions, grown.mbr, grown.entries = slices.Clone(t.Partitions), bytes.Clone(t.mbr), bytes.Clone(t.entries)
	grown.Partitions[i].Size = end - p.Start
	if t.header == nil {
		entry := grown.mbr[mbrEntries+(number-1)*mbrEntrySize:]
		le.PutUint32(entry[mbrEntrySectors:], uint32((end-p.Start)/mbrSize))
		// The highest cylinder, head and sector stand for any place beyond them.
		copy(entry[mbrEntryLastCHS:], "\xfe\xff\xff")
		grown.DiskSize = end
		return &grown
	}
	// The partition now lies where the backup was, so the table is for this disk only.
	start := t.Extents(diskSize)[1].Data
	grown.mbr, grown.header, grown.DiskSize = start[:t.SectorSize], start[t.SectorSize:], diskSize/t.SectorSize*t.SectorSize
	entrySize := int(le.Uint32(t.header[gptEntrySize:]))
	le.PutUint64(grown.entries[(number-1)*entrySize+gptEntryLast:], uint64(end/t.SectorSize-1))
	le.PutUint32(grown.header[gptEntriesCRC:], crc32.ChecksumIEEE(grown.entries[:entrySize*int(le.Uint32(t.header[gptEntryCount:]))]))
	grown.header = sealed(grown.header)
	return &grown
}

// PrimaryEntries returns what Extents leaves out of a GPT, and nothing for an MBR.
func (t *Table) PrimaryEntries() []Extent {
	if t.header == nil {
		return nil
	}
	return []Extent{{int64(binary.LittleEndian.Uint64(t.header[gptEntriesLBA:])) * t.SectorSize, t.entries}}
}

// Resize gives a partition that the kernel shows a new size. It may be mounted.
func Resize(d Disk, p Partition) error {
	device, err := os.Open(d.Path)
	if err != nil {
		return err
	}
	defer device.Close()
	if err := changePartition(device, unix.BLKPG_RESIZE_PARTITION, p); err != nil {
		return fmt.Errorf("resize partition %d of %s: %w", p.Number, d.Path, err)
	}
	return nil
}

// Requests of the kernel's ext4.h and xfs_fs.h, as they are on amd64 and arm64.
const (
	ext4Resize     = 0x40086610
	xfsGetGeometry = 0x80705864
	xfsGrowData    = 0x4010586e
)

type xfsGeometry struct {
	_               [7]uint32
	maxInodePercent uint32
	_               [10]uint64
}

type xfsGrowth struct {
	blocks          uint64
	maxInodePercent uint32
}

// GrowFilesystem makes the ext4 or XFS filesystem that is mounted on dir take up size bytes.
func GrowFilesystem(dir string, size int64) error {
	mounted, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer mounted.Close()
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(mounted.Fd()), &stat); err != nil {
		return os.NewSyscallError("statfs", err)
	}
	ioctl := func(request uintptr, argument unsafe.Pointer) error {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, mounted.Fd(), request, uintptr(argument)); errno != 0 {
			return errno
		}
		return nil
	}
	blocks := uint64(size / stat.Bsize)
	switch stat.Type {
	case unix.EXT4_SUPER_MAGIC:
		return ioctl(ext4Resize, unsafe.Pointer(&blocks))
	case unix.XFS_SUPER_MAGIC:
		var geometry xfsGeometry
		if err := ioctl(xfsGetGeometry, unsafe.Pointer(&geometry)); err != nil {
			return err
		}
		return ioctl(xfsGrowData, unsafe.Pointer(&xfsGrowth{blocks, geometry.maxInodePercent}))
	}
	return errors.New("it is neither ext4 nor XFS")
}
