package disk

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/google/uuid"
)

// IsGPT is false for an MBR.
func (t *Table) IsGPT() bool { return t.header != nil }

// Last returns the partition that lies behind all others.
func (t *Table) Last() Partition {
	return slices.MaxFunc(t.Partitions, func(a, b Partition) int { return cmp.Compare(a.Start, b.Start) })
}

// Overhead returns the bytes that a GPT takes at the end of a disk.
func (t *Table) Overhead() int64 { return int64(len(t.entries)) + t.SectorSize }

// Twin returns a GPT with the same partitions and install's id, but with GUIDs of its own, since firmware tells disks apart by them.
func (t *Table) Twin() *Table {
	twin, le := t.withGUID(""), binary.LittleEndian
	if bytes.HasPrefix(t.guid(), []byte(guidTag)) {
		twin = t.withGUID(string(t.guid()[:guidTaskEnd]))
	}
	twin.entries = bytes.Clone(t.entries)
	entrySize := int(le.Uint32(t.header[gptEntrySize:]))
	for _, p := range t.Partitions {
		guid := uuid.New()
		copy(twin.entries[(p.Number-1)*entrySize+guidSize:], guid[:])
	}
	le.PutUint32(twin.header[gptEntriesCRC:], crc32.ChecksumIEEE(twin.entries[:entrySize*int(le.Uint32(t.header[gptEntryCount:]))]))
	twin.header = sealed(twin.header)
	return twin
}

// Store gives the disk at path the whole table, and last of all the header that makes it count.
func (t *Table) Store(path string) error {
	device, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer device.Close()
	size, err := device.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	for _, extent := range slices.Concat(t.PrimaryEntries(), t.Extents(size)) {
		_, err := device.WriteAt(extent.Data, extent.Offset)
		if err := errors.Join(err, device.Sync()); err != nil {
			return fmt.Errorf("write the partition table: %w", err)
		}
	}
	return nil
}

// isArrayMember is false for a device that cannot be read.
func isArrayMember(path string) bool {
	device, err := os.Open(path)
	if err != nil {
		return false
	}
	defer device.Close()
	size, _ := device.Seek(0, io.SeekEnd) // With no size, no superblock is found.
	_, isMember := raidMemberOf(io.NewSectionReader(device, 0, size))
	return isMember
}
