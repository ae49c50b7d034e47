package disk

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
)

// TableHeadSize is how much of the start of a disk ReadTable looks at.
const TableHeadSize = 1 << 20

// ErrNoTable is ReadTable's answer to bytes with neither a GPT nor an MBR.
var ErrNoTable = errors.New("no partition table")

// Offsets in the MBR and in one of its entries.
const (
	mbrSize         = 512
	mbrEntries      = 446
	mbrEntrySize    = 16
	mbrSignature    = 510
	mbrEntryType    = 4
	mbrEntryStart   = 8
	mbrEntrySectors = 12

	mbrTypeProtective = 0xee
)

// Offsets in the GPT header (UEFI specification, section 5.3.2).
const (
	gptHeaderSize = 12
	gptHeaderCRC  = 16
	gptOwnLBA     = 24
	gptOtherLBA   = 32
	gptLastUsable = 48
	gptEntriesLBA = 72
	gptEntryCount = 80
	gptEntrySize  = 84
	gptEntriesCRC = 88

	gptSignature     = "EFI PART"
	gptMinHeaderSize = 92
	gptMinEntrySize  = 128

	// maxLBA keeps byte offsets far from overflow.
	maxLBA = 1 << 48
)

// Partition is an entry of a partition table. Start and Size are in bytes.
type Partition struct {
	Number      int
	Start, Size int64
	// Type is the GPT type GUID in lower case, and empty in an MBR.
	Type string
}

// Extent is bytes and their place on a disk.
type Extent struct {
	Offset int64
	Data   []byte
}

// Table is a GPT or an MBR. It keeps the bytes that it was read from, so boot
// code, attribute bits and hybrid entries survive a move to a larger disk.
type Table struct {
	SectorSize int64
	// DiskSize is the size of the smallest disk that holds all that the table describes.
	DiskSize int64
	// Partitions leaves out an MBR's extended partition and those inside it.
	Partitions []Partition

	mbr     []byte
	header  []byte // a whole sector; nil without a GPT
	entries []byte // whole sectors
}

// ReadTable reads the partition table in the first bytes of a disk.
func ReadTable(head []byte) (*Table, error) {
	if len(head) < mbrSize || string(head[mbrSignature:mbrSize]) != "\x55\xaa" {
		return nil, ErrNoTable
	}
	table := &Table{SectorSize: mbrSize}
	protective, err := table.readMBR(head)
	if err != nil {
		return nil, err
	}
	if protective {
		if err := table.readGPT(head[:min(len(head), TableHeadSize)]); err != nil {
			return nil, fmt.Errorf("its GPT is damaged: %w", err)
		}
	}
	if len(table.Partitions) == 0 {
		return nil, ErrNoTable
	}
	for i, a := range table.Partitions {
		for _, b := range table.Partitions[:i] {
			if a.Start < b.Start+b.Size && b.Start < a.Start+a.Size {
				return nil, fmt.Errorf("its partitions %d and %d overlap", b.Number, a.Number)
			}
		}
	}
	return table, nil
}

func (t *Table) readMBR(head []byte) (protective bool, err error) {
	t.mbr = bytes.Clone(head[:mbrSize])
	for i := range 4 {
		entry := t.mbr[mbrEntries+i*mbrEntrySize:]
		kind := entry[mbrEntryType]
		start := int64(binary.LittleEndian.Uint32(entry[mbrEntryStart:])) * mbrSize
		size := int64(binary.LittleEndian.Uint32(entry[mbrEntrySectors:])) * mbrSize
		switch {
		case kind == mbrTypeProtective:
			return true, nil
		case entry[0]&0x7f != 0:
			// A filesystem's boot sector has the same signature, and code here.
			return false, ErrNoTable
		case kind == 0 || size == 0 || start == 0:
			continue
		}
		t.DiskSize = max(t.DiskSize, start+size)
		if !isExtended(kind) {
			t.Partitions = append(t.Partitions, Partition{Number: i + 1, Start: start, Size: size})
		}
	}
	return false, nil
}

func isExtended(kind byte) bool { return kind == 0x05 || kind == 0x0f || kind == 0x85 }

// logicalPartitions follows the chain of tables in an MBR's extended partition. Each has a partition
// that counts from that table, and a link to the next that counts from the first.
func logicalPartitions(device io.ReaderAt) (found []Partition) {
	const firstNumber, maxTables = 5, 256
	var first, place int64
	for range maxTables {
		sector, next := sectorAt(device, place), int64(0)
		if string(sector[mbrSignature:]) != "\x55\xaa" {
			break
		}
		for entry := range slices.Chunk(sector[mbrEntries:mbrSignature], mbrEntrySize) {
			start := int64(binary.LittleEndian.Uint32(entry[mbrEntryStart:])) * mbrSize
			size := int64(binary.LittleEndian.Uint32(entry[mbrEntrySectors:])) * mbrSize
			if isExtended(entry[mbrEntryType]) {
				next = first + start
			} else if place > 0 && size > 0 {
				found = append(found, Partition{Number: firstNumber + len(found), Start: place + start, Size: size})
			}
		}
		if next == 0 {
			break
		}
		first, place = cmp.Or(first, next), next
	}
	return found
}

func (t *Table) readGPT(head []byte) error {
	for _, size := range []int{4096, 512} {
		if len(head) >= 2*size && bytes.HasPrefix(head[size:], []byte(gptSignature)) {
			t.SectorSize, t.mbr, t.header = int64(size), bytes.Clone(head[:size]), bytes.Clone(head[size:2*size])
		}
	}
	if t.header == nil {
		return errors.New("the header is missing")
	}
	le := binary.LittleEndian
	if size := int64(le.Uint32(t.header[gptHeaderSize:])); size < gptMinHeaderSize || size > t.SectorSize {
		return fmt.Errorf("the header claims to have %d bytes", size)
	}
	if !bytes.Equal(t.header, sealed(t.header)) {
		return errors.New("the header's checksum is wrong")
	}
	sector := uint64(t.SectorSize)
	entrySize := uint64(le.Uint32(t.header[gptEntrySize:]))
	length := entrySize * uint64(le.Uint32(t.header[gptEntryCount:]))
	first, sectors := le.Uint64(t.header[gptEntriesLBA:]), (length+sector-1)/sector
	if entrySize < gptMinEntrySize || first < 2 || first > maxLBA || first+sectors > uint64(len(head))/sector {
		return errors.New("the entries are not within the first MiB")
	}
	t.entries = bytes.Clone(head[first*sector : (first+sectors)*sector])
	if crc32.ChecksumIEEE(t.entries[:length]) != le.Uint32(t.header[gptEntriesCRC:]) {
		return errors.New("the entries' checksum is wrong")
	}
	backup := le.Uint64(t.header[gptOtherLBA:])
	if backup > maxLBA || backup < first+2*sectors {
		return fmt.Errorf("the backup header cannot be at sector %d", backup)
	}
	t.DiskSize, t.Partitions = int64((backup+1)*sector), nil

	number := 0
	for entry := range slices.Chunk(t.entries[:length], int(entrySize)) {
		number++
		if [16]byte(entry) == [16]byte{} {
			continue
		}
		start, end := le.Uint64(entry[32:]), le.Uint64(entry[40:])
		if start < first+sectors || end < start || end >= backup-sectors {
			return fmt.Errorf("partition %d (sectors %d to %d) is not between the two tables", number, start, end)
		}
		t.Partitions = append(t.Partitions, Partition{
			Number: number, Start: int64(start * sector), Size: int64((end - start + 1) * sector),
			Type: fmt.Sprintf("%08x-%04x-%04x-%x-%x", le.Uint32(entry), le.Uint16(entry[4:]), le.Uint16(entry[6:]), entry[8:10], entry[10:16]),
		})
	}
	return nil
}

// sealed returns a copy of a GPT header with the right checksum.
func sealed(header []byte) []byte {
	header = bytes.Clone(header)
	clear(header[gptHeaderCRC:][:4])
	size := binary.LittleEndian.Uint32(header[gptHeaderSize:])
	binary.LittleEndian.PutUint32(header[gptHeaderCRC:], crc32.ChecksumIEEE(header[:size]))
	return header
}

// Extents returns the sectors that make the table valid on a disk of diskSize
// bytes, which is at least DiskSize, in the order to write them: the backup GPT
// first, if there is one. The primary GPT's entries are not among them, since
// they mean nothing without its header.
func (t *Table) Extents(diskSize int64) []Extent {
	if t.header == nil {
		return []Extent{{0, t.mbr}}
	}
	le := binary.LittleEndian
	last := diskSize/t.SectorSize - 1
	backupEntries := last - int64(len(t.entries))/t.SectorSize
	mbr, primary := bytes.Clone(t.mbr), bytes.Clone(t.header)
	if (last+1)*t.SectorSize != t.DiskSize {
		le.PutUint64(primary[gptOtherLBA:], uint64(last))
		le.PutUint64(primary[gptLastUsable:], uint64(backupEntries-1))
		entry, others := mbr[mbrEntries:], mbr[mbrEntries+mbrEntrySize:mbrSignature]
		if entry[mbrEntryType] == mbrTypeProtective && isZero(others) {
			le.PutUint32(entry[mbrEntrySectors:], uint32(min(last, math.MaxUint32)))
		}
	}
	backup := bytes.Clone(primary)
	le.PutUint64(backup[gptOwnLBA:], uint64(last))
	le.PutUint64(backup[gptOtherLBA:], 1)
	le.PutUint64(backup[gptEntriesLBA:], uint64(backupEntries))
	return []Extent{
		{backupEntries * t.SectorSize, slices.Concat(t.entries, sealed(backup))},
		{0, slices.Concat(mbr, sealed(primary))},
	}
}

func isZero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }
