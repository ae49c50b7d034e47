package disk

import (
	"encoding/binary"
	"io"
)

// MostRoom returns a bound on the bytes that files could still take in the filesystem on a
// partition, if that filled size bytes. It leaves out what ext4 reserves for root, as statfs does.
func MostRoom(partition io.ReaderAt, size int64) (free int64, isFilesystem bool) {
	switch Filesystem(partition) {
	case "":
		return 0, false
	case "ext4":
		const superblock, blockCount, reservedCount, freeCount, logBlockSize = 1024, 4, 8, 12, 24
		super := sectorAt(partition, superblock)
		field := func(offset int) int64 { return int64(binary.LittleEndian.Uint32(super[offset:])) }
		blocks, blockSize := max(field(blockCount), 1), int64(1024)<<(field(logBlockSize)&7)
		// The reserve keeps its share as the filesystem grows.
		reserve := float64(size) * float64(field(reservedCount)) / float64(blocks)
		return max(0, size-(blocks-field(freeCount))*blockSize-int64(reserve)), true
	case "xfs":
		const blockSize, blockCount, freeCount = 4, 8, 144
		super, be := sectorAt(partition, 0), binary.BigEndian
		used := int64(be.Uint64(super[blockCount:])-be.Uint64(super[freeCount:])) * int64(be.Uint32(super[blockSize:]))
		return max(0, size-used), true
	}
	return size, true
}
