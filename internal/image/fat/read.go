// Package fat reads a FAT filesystem as it lies on a disk, and lays it out again for larger sectors, on
// which Linux and firmware would not mount it otherwise. Names, times, the label and the serial number stay.
package fat

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// MaxContent bounds the files of one filesystem, which are all held in memory.
const MaxContent = 256 << 20

const (
	entrySize    = 32
	firstCluster = 2
	// A filesystem with fewer clusters than these has 12-bit, or 16-bit, entries in its table.
	fat12Clusters, fat16Clusters = 4085, 65525
	maxDepth                     = 32

	// The places in a folder's entry.
	entryAttributes, entryClusterHigh, entryCluster, entryLength = 11, 20, 26, 28

	labelAttribute, folderAttribute = 0x08, 0x10
	deletedMark                     = 0xe5
)

// ErrNotFAT is for bytes that start with no FAT boot sector.
var ErrNotFAT = errors.New("it holds no FAT filesystem")

var le = binary.LittleEndian

// bootSector is the part that all kinds of FAT share.
type bootSector struct {
	Jump            [3]byte
	Maker           [8]byte
	SectorSize      uint16
	ClusterSectors  uint8
	ReservedSectors uint16
	Tables          uint8
	RootEntries     uint16
	FewSectors      uint16
	Media           uint8
	TableSectors    uint16
	TrackSectors    uint16
	Heads           uint16
	HiddenSectors   uint32
	ManySectors     uint32
}

// wideFields follow it in FAT32.
type wideFields struct {
	TableSectors uint32
	_            uint32
	RootCluster  uint32
	_            [16]byte
}

// identity comes last.
type identity struct {
	Drive, _, Signature uint8
	Serial              uint32
	Label               [11]byte
	Kind                [8]byte
}

// Filesystem is all that a FAT filesystem holds.
type Filesystem struct {
	identity identity
	root     []entry
}

// entry is one of a folder's records. Those of a long name and of the label have no content.
type entry struct {
	record   []byte
	content  []byte
	children []entry
}

func (e entry) isFolder() bool {
	return e.record[entryAttributes]&(folderAttribute|labelAttribute) == folderAttribute
}

// isDot tells whether it is a folder's link to itself or its parent.
func (e entry) isDot() bool { return e.isFolder() && e.record[0] == '.' }

type reader struct {
	device                 io.ReaderAt
	table                  []byte
	bits                   int
	clusters               int64
	clusterSize, dataStart int64
	// left is how much more may be read. It also ends a chain that runs in a circle.
	left int64
}

// Read reads the whole filesystem on a device of that size.
func Read(device io.ReaderAt, size int64) (*Filesystem, error) {
	var boot bootSector
	var wide wideFields
	filesystem, start := &Filesystem{}, io.NewSectionReader(device, 0, size)
	err := binary.Read(start, le, &boot)
	if boot.TableSectors == 0 {
		err = cmp.Or(err, binary.Read(start, le, &wide))
	}
	err = cmp.Or(err, binary.Read(start, le, &filesystem.identity))
	sector := int64(boot.SectorSize)
	if err != nil || !slices.Contains([]int64{512, 1024, 2048, 4096}, sector) || boot.ClusterSectors == 0 || boot.Tables == 0 {
		return nil, ErrNotFAT
	}
	tableStart, tableSize := int64(boot.ReservedSectors)*sector, int64(cmp.Or(uint32(boot.TableSectors), wide.TableSectors))*sector
	rootStart, rootSize := tableStart+int64(boot.Tables)*tableSize, int64(boot.RootEntries)*entrySize
	r := &reader{device: start, clusterSize: int64(boot.ClusterSectors) * sector, left: min(size, MaxContent)}
	r.dataStart = rootStart + roundUp(rootSize, sector)
	r.clusters = (int64(cmp.Or(uint32(boot.FewSectors), boot.ManySectors))*sector - r.dataStart) / r.clusterSize
	r.bits = bitsFor(r.clusters)
	if boot.TableSectors == 0 {
		r.bits = 32
	}
	if r.table, err = r.read(tableStart, tableSize); err != nil {
		return nil, err
	}
	root, err := r.read(rootStart, rootSize)
	if r.bits == 32 {
		root, err = r.chain(int64(wide.RootCluster))
	}
	if err == nil {
		filesystem.root, err = r.folder(root, 0)
	}
	return filesystem, err
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

func bitsFor(clusters int64) int {
	if clusters < fat12Clusters {
		return 12
	}
	return 16
}

func (r *reader) read(offset, length int64) ([]byte, error) {
	if r.left -= length; r.left < 0 {
		return nil, fmt.Errorf("its FAT filesystem is damaged, or holds more than the limit of %d MiB", MaxContent>>20)
	}
	data := make([]byte, length)
	if _, err := r.device.ReadAt(data, offset); err != nil && length > 0 {
		return nil, fmt.Errorf("reading its FAT filesystem: %w", err)
	}
	return data, nil
}

// next returns the cluster after this one, or 0.
func (r *reader) next(cluster int64) int64 {
	var word [4]byte
	bit := cluster * int64(r.bits)
	copy(word[:], r.table[min(bit/8, int64(len(r.table))):])
	return int64(le.Uint32(word[:])>>(bit%8)) & (1<<min(r.bits, 28) - 1)
}

// chain reads each run of clusters at once.
func (r *reader) chain(cluster int64) (data []byte, err error) {
	holds := func(cluster int64) bool { return cluster >= firstCluster && cluster < firstCluster+r.clusters }
	for holds(cluster) {
		last := cluster
		for r.next(last) == last+1 && holds(last+1) {
			last++
		}
		run, err := r.read(r.dataStart+(cluster-firstCluster)*r.clusterSize, (last-cluster+1)*r.clusterSize)
		if err != nil {
			return nil, err
		}
		data, cluster = append(data, run...), r.next(last)
	}
	return data, nil
}

func (r *reader) folder(records []byte, depth int) (entries []entry, err error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("its FAT filesystem has folders deeper than the limit of %d", maxDepth)
	}
	for record := range slices.Chunk(records, entrySize) {
		if record[0] == 0 {
			break
		}
		if record[0] == deletedMark {
			continue
		}
		e := entry{record: bytes.Clone(record)}
		if record[entryAttributes]&labelAttribute == 0 && !e.isDot() {
			if err := r.fill(&e, depth); err != nil {
				return nil, err
			}
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (r *reader) fill(e *entry, depth int) error {
	cluster := int64(le.Uint16(e.record[entryCluster:]))
	if r.bits == 32 {
		cluster |= int64(le.Uint16(e.record[entryClusterHigh:])) << 16
	}
	data, err := r.chain(cluster)
	length := int(le.Uint32(e.record[entryLength:]))
	switch {
	case err != nil:
	case e.isFolder():
		e.children, err = r.folder(data, depth+1)
	case length > len(data):
		err = fmt.Errorf("its FAT filesystem is damaged: the file %q ends early", e.record[:entryAttributes])
	default:
		e.content = data[:length]
	}
	return err
}
