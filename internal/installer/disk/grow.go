package disk

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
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
