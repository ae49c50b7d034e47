package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/google/uuid"
)

const (
	biosBootType  = "21686148-6449-6e6f-744e-656564454649"
	linuxDataType = "0fc63daf-8483-4772-8e79-3d69d8477de4"

	gptRevision    = 8
	gptFirstUsable = 40
	gptEntryFirst  = 32
	gptEntryGUID   = 16
	usualEntries   = 128
)

// Resector returns a GPT for a disk with larger sectors, in which each partition starts at the same byte.
// An MBR becomes a GPT too, since only UEFI boots such a disk.
func (t *Table) Resector(sectorSize int64) (*Table, error) {
	le := binary.LittleEndian
	header, entries := t.header, bytes.Clone(t.entries)
	if header == nil {
		var err error
		if header, entries, err = t.asGPT(); err != nil {
			return nil, err
		}
	}
	entrySize := int(le.Uint32(header[gptEntrySize:]))
	length := entrySize * int(le.Uint32(header[gptEntryCount:]))
	inSectors := func(bytes int64) int64 { return (bytes + sectorSize - 1) / sectorSize }
	entrySectors := inSectors(int64(length))
	firstUsable, lastUsable := 2+entrySectors, int64(0)
	for _, p := range t.Partitions {
		first, last := p.Start/sectorSize, (p.Start+p.Size)/sectorSize-1
		if p.Type == biosBootType {
			// No BIOS reads it on such a disk.
			first = max(inSectors(p.Start), firstUsable)
		} else if p.Start%sectorSize != 0 || first < firstUsable {
			return nil, fmt.Errorf("its partition %d starts at byte %d, where none can on that disk", p.Number, p.Start)
		}
		le.PutUint64(entries[(p.Number-1)*entrySize+gptEntryFirst:], uint64(first))
		le.PutUint64(entries[(p.Number-1)*entrySize+gptEntryLast:], uint64(last))
		lastUsable = max(lastUsable, last)
	}
	backup := max(lastUsable+entrySectors+1, t.DiskSize/sectorSize-1)

	head := make([]byte, firstUsable*sectorSize)
	protective := head[mbrEntries:]
	protective[2], protective[mbrEntryType] = 2, mbrTypeProtective
	copy(protective[mbrEntryLastCHS:], "\xff\xff\xff")
	le.PutUint32(protective[mbrEntryStart:], 1)
	le.PutUint32(protective[mbrEntrySectors:], uint32(min(backup, math.MaxUint32)))
	copy(head[mbrSignature:], "\x55\xaa")
	own := head[sectorSize:][:sectorSize]
	copy(own, header)
	for field, sector := range map[int]int64{
		gptOwnLBA: 1, gptOtherLBA: backup, gptEntriesLBA: 2, gptFirstUsable: firstUsable, gptLastUsable: backup - entrySectors - 1,
	} {
		le.PutUint64(own[field:], uint64(sector))
	}
	le.PutUint32(own[gptEntriesCRC:], crc32.ChecksumIEEE(entries[:length]))
	copy(own, sealed(own))
	copy(head[2*sectorSize:], entries[:length])
	return ReadTable(head)
}

// asGPT returns a header and entries for the partitions of an MBR, which lack their places.
func (t *Table) asGPT() (header, entries []byte, err error) {
	le := binary.LittleEndian
	for entry := range slices.Chunk(t.mbr[mbrEntries:mbrSignature], mbrEntrySize) {
		if isExtended(entry[mbrEntryType]) {
			return nil, nil, errors.New("it has an extended partition")
		}
	}
	header, entries = make([]byte, mbrSize), make([]byte, usualEntries*gptMinEntrySize)
	copy(header, gptSignature)
	le.PutUint32(header[gptRevision:], 1<<16)
	le.PutUint32(header[gptHeaderSize:], gptMinHeaderSize)
	le.PutUint32(header[gptEntryCount:], usualEntries)
	le.PutUint32(header[gptEntrySize:], gptMinEntrySize)
	putGUID(header[gptDiskGUID:], uuid.New())
	for _, p := range t.Partitions {
		kind, entry := linuxDataType, entries[(p.Number-1)*gptMinEntrySize:]
		if t.mbr[mbrEntries+(p.Number-1)*mbrEntrySize+mbrEntryType] == mbrTypeESP {
			kind = espType
		}
		putGUID(entry, uuid.MustParse(kind))
		putGUID(entry[gptEntryGUID:], uuid.New())
	}
	return header, entries, nil
}

// putGUID writes the first three fields with their lowest byte first, as UEFI has them.
func putGUID(place []byte, id uuid.UUID) {
	for _, field := range [][]byte{id[0:4], id[4:6], id[6:8]} {
		slices.Reverse(field)
	}
	copy(place, id[:])
}

// For returns the table that a disk with that sector size gets: t itself, or what Resector makes of it.
func (t *Table) For(sectorSize int64) (*Table, error) {
	const fix = "use another disk or image, or reformat the drive"
	switch {
	case sectorSize == t.SectorSize:
		return t, nil
	case sectorSize < t.SectorSize:
		return nil, fmt.Errorf("it is made for a sector size of %d bytes and the disk has %d, so it would not boot: %s", t.SectorSize, sectorSize, fix)
	}
	converted, err := t.Resector(sectorSize)
	if err != nil {
		return nil, fmt.Errorf("it cannot be converted to the disk's sector size of %d bytes, since %w: %s", sectorSize, err, fix)
	}
	return converted, nil
}

// CheckBlocks refuses a filesystem that Linux does not mount on sectors of that size.
func CheckBlocks(partition io.ReaderAt, sectorSize int64) error {
	const ext4BlockShift, xfsSectorSize = 1024 + 24, 102
	var field [4]byte
	var unit int64
	switch kind := Filesystem(partition); kind {
	case "ext4":
		_, _ = partition.ReadAt(field[:], ext4BlockShift) // Filesystem has read it.
		unit = 1024 << min(binary.LittleEndian.Uint32(field[:]), 16)
	case "xfs":
		_, _ = partition.ReadAt(field[:], xfsSectorSize)
		unit = int64(binary.BigEndian.Uint16(field[:]))
	default:
		return nil
	}
	if unit < sectorSize {
		return fmt.Errorf("its filesystem has units of %d bytes, and the disk's sector size is %d: use an image whose filesystems are ext4 with blocks of 4 KiB", unit, sectorSize)
	}
	return nil
}
