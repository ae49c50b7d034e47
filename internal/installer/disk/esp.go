package disk

import (
	"encoding/binary"
	"slices"
)

const (
	espType    = "c12a7328-f81f-11d2-ba4b-00a0c93ec93b"
	mbrTypeESP = 0xef
	// mbrDiskID is the place of the four bytes by which firmware knows an MBR.
	mbrDiskID = 440
)

// ESP is an EFI system partition.
type ESP struct {
	Partition
	SectorSize int64
	// Signature is what firmware finds it by, as it lies on the disk: the 16
	// bytes of the partition's own GUID, or the 4 of an MBR's id.
	Signature []byte
}

// ESP returns the first EFI system partition.
func (t *Table) ESP() (esp ESP, found bool) {
	for _, p := range t.Partitions {
		switch {
		case p.Type == espType:
			entry := t.entries[(p.Number-1)*int(binary.LittleEndian.Uint32(t.header[gptEntrySize:])):]
			return ESP{p, t.SectorSize, slices.Clone(entry[16:32])}, true
		case t.header == nil && t.mbr[mbrEntries+(p.Number-1)*mbrEntrySize+mbrEntryType] == mbrTypeESP:
			return ESP{p, t.SectorSize, slices.Clone(t.mbr[mbrDiskID:][:4])}, true
		}
	}
	return ESP{}, false
}
