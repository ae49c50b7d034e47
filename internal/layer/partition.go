package layer

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

const (
	sectorSize = 512
	entrySize  = 128
	// storedType is PartitionType in a GPT's byte order.
	storedType = "\x69\x6e\x67\x6f\x74\x2d\x61\x4c\xb9\x65\x72\x2d\x6d\x61\x6e\x69"
)

// manifestPartition returns the content of the disk's first partition, if that
// has PartitionType. GPT libraries want the whole disk; only its head is at hand.
func manifestPartition(head []byte) ([]byte, error) {
	sectors := uint64(len(head) / sectorSize)
	if sectors < 2 || !bytes.HasPrefix(head[sectorSize:], []byte("EFI PART")) {
		return nil, ErrNoManifest
	}
	entries := binary.LittleEndian.Uint64(head[sectorSize+72:])
	if entries >= sectors {
		return nil, ErrNoManifest
	}
	entry := head[entries*sectorSize:][:entrySize]
	if !bytes.HasPrefix(entry, []byte(storedType)) {
		return nil, ErrNoManifest
	}
	first, last := binary.LittleEndian.Uint64(entry[32:]), binary.LittleEndian.Uint64(entry[40:])
	if first > last || last >= sectors {
		return nil, damaged(fmt.Errorf("sectors %d to %d are not among the first %d", first, last, sectors))
	}
	return head[first*sectorSize : (last+1)*sectorSize], nil
}
