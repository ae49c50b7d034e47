package mirror

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ingot/ingot/internal/installer/disk"
)

const (
	// arrayName starts with the host "any", for which mdadm starts an array on every machine.
	arrayName = "any:ingot-root"
	sector    = 512
	blockSize = 4096
	// The bitmap starts this far before the superblock. With it, only what was being written is copied again after a power cut.
	bitmapDistance = 128 << 10
	bitmapSize     = 64 << 10
	leastChunk     = 64 << 20
)

// superblock is mdp_superblock_1 of linux/raid/md_p.h. A ResyncOffset of zero has the first boot make the unused blocks alike too.
type superblock struct {
	Magic, MajorVersion, Features, _  uint32
	Array                             uuid.UUID
	Name                              [32]byte
	Created                           int64
	Level, _                          uint32
	Size                              int64
	_, Members                        uint32
	BitmapOffset                      int32
	_                                 [28]byte
	DataOffset, DataSize, SuperOffset int64
	_                                 int64
	Number, _                         uint32
	Device                            uuid.UUID
	_                                 [8]byte
	Updated, Events, ResyncOffset     int64
	Checksum, MaxDevices              uint32
	_                                 [32]byte
	Roles                             [128]uint16
}

// bitmapHeader is bitmap_super_t of the kernel's md-bitmap.h.
type bitmapHeader struct {
	Magic, Version               uint32
	Array                        uuid.UUID
	_                            [2]int64
	Size                         int64
	_, ChunkSize, SecondsToClear uint32
	_                            [196]byte
}

func encode(fixed any) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, fixed) // It fails only for a type of no fixed size.
	return data
}

// Join makes the same partition of each of the disks at these paths a member of a new array. They must hold the same filesystem.
func Join(member disk.Partition, paths ...string) error {
	const magic, hasBitmap, noRole = 0xa92b4efc, 1, 0xffff
	place, size, now := (member.Size-2*blockSize)/blockSize*blockSize, DataSize(member), time.Now().Unix()
	super := superblock{
		Magic: magic, MajorVersion: 1, Features: hasBitmap, Array: uuid.New(), Created: now, Updated: now, Level: 1, Members: uint32(len(paths)),
		Size: size / sector, DataSize: size / sector, SuperOffset: place / sector, BitmapOffset: -bitmapDistance / sector,
	}
	copy(super.Name[:], arrayName)
	super.MaxDevices = uint32(len(super.Roles))
	for i := range super.Roles {
		super.Roles[i] = noRole
	}
	for i := range paths {
		super.Roles[i] = uint16(i)
	}
	for i, path := range paths {
		super.Number, super.Device = uint32(i), uuid.New()
		tail := make([]byte, bitmapDistance+blockSize)
		copy(tail, newBitmap(super.Array, size))
		copy(tail[bitmapDistance:], super.sealed())
		if err := writeAt(path, tail, member.Start+place-bitmapDistance); err != nil {
			return fmt.Errorf("write the mirror's superblock: %w", err)
		}
	}
	return nil
}

func (s superblock) sealed() []byte {
	var sum uint64
	for word := range slices.Chunk(encode(s), 4) {
		sum += uint64(binary.LittleEndian.Uint32(word))
	}
	s.Checksum = uint32(sum + sum>>32)
	return encode(s)
}

// newBitmap marks every chunk as yet to be copied.
func newBitmap(array uuid.UUID, size int64) []byte {
	const magic, version, secondsToClear = 0x6d746962, 4, 5
	header := bitmapHeader{Magic: magic, Version: version, Array: array, Size: size / sector, ChunkSize: leastChunk, SecondsToClear: secondsToClear}
	room := bitmapSize - binary.Size(header)
	for size/int64(header.ChunkSize) >= 8*int64(room) {
		header.ChunkSize *= 2
	}
	return append(encode(header), bytes.Repeat([]byte{0xff}, room)...)
}

func writeAt(path string, data []byte, offset int64) error {
	device, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = device.WriteAt(data, offset)
	return errors.Join(err, device.Sync(), device.Close())
}
