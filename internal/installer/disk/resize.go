package disk

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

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
	blocks := uint64(size / stat.Bsize)
	switch stat.Type {
	case unix.EXT4_SUPER_MAGIC:
		return ioctl(mounted, ext4Resize, unsafe.Pointer(&blocks))
	case unix.XFS_SUPER_MAGIC:
		var geometry xfsGeometry
		if err := ioctl(mounted, xfsGetGeometry, unsafe.Pointer(&geometry)); err != nil {
			return err
		}
		return ioctl(mounted, xfsGrowData, unsafe.Pointer(&xfsGrowth{blocks, geometry.maxInodePercent}))
	}
	return errors.New("it is neither ext4 nor XFS")
}
