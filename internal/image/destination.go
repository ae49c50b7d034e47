package image

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/installer/disk"
)

// destination is a block device, or a file that stands for one.
type destination struct {
	file *os.File
	// claim keeps others from mounting a device. It is nil for a file.
	claim    *os.File
	isDevice bool
	// size is 0 for a new or empty file, which takes the image's size.
	size int64
	// sectorSize is 1 for a file, which takes any image and any write.
	sectorSize int64
	// created and wasEmpty say what a failure must leave of a file.
	created, wasEmpty bool
}

func openDestination(path string) (*destination, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// A misspelt device must not become a file in /dev.
		if full, _ := filepath.Abs(path); strings.HasPrefix(full, "/dev/") && !strings.HasPrefix(full, "/dev/shm/") {
			return nil, fmt.Errorf("there is no disk %s: `lsblk -d` lists the disks", path)
		}
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
		return &destination{file: file, sectorSize: 1, created: true}, err
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		return &destination{file: file, sectorSize: 1, size: info.Size(), wasEmpty: info.Size() == 0}, err
	case info.Mode().Type() != fs.ModeDevice:
		return nil, fmt.Errorf("%s is neither a disk nor a regular file", path)
	}
	d := &destination{isDevice: true}
	if err := d.openDevice(path); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *destination) openDevice(path string) (err error) {
	if err := disk.CheckWhole(path); err != nil {
		return err
	}
	// The kernel refuses this while it holds the disk or any partition of it.
	if d.claim, err = os.OpenFile(path, os.O_RDONLY|os.O_EXCL, 0); errors.Is(err, unix.EBUSY) {
		return fmt.Errorf("%s is mounted or in use, perhaps as swap or by RAID or LVM: `lsblk %[1]s` shows what to release", path)
	} else if err != nil {
		return err
	}
	// Direct I/O spares a copy, and the memory that dirty pages would take.
	if d.file, err = os.OpenFile(path, os.O_RDWR|unix.O_DIRECT, 0); err != nil {
		return err
	}
	sectorSize, sectorErr := unix.IoctlGetUint32(int(d.file.Fd()), unix.BLKSSZGET)
	readOnly, readOnlyErr := unix.IoctlGetUint32(int(d.file.Fd()), unix.BLKROGET)
	d.sectorSize = int64(sectorSize)
	d.size, err = d.file.Seek(0, io.SeekEnd)
	switch err := errors.Join(sectorErr, readOnlyErr, err); {
	case err != nil:
		return fmt.Errorf("measure %s: %w", path, err)
	case d.size == 0:
		return fmt.Errorf("%s has no medium", path)
	case readOnly != 0:
		return fmt.Errorf("%s is read-only", path)
	}
	return nil
}

// checkRoom fails if an image of at least size bytes does not fit.
func (d *destination) checkRoom(size int64) error {
	if d.size == 0 || size <= d.size {
		return nil
	}
	fix := "use a larger disk or a smaller image"
	if !d.isDevice {
		fix = "remove the file, and it is made anew at the image's size"
	}
	return fmt.Errorf("it is larger than the disk: it needs at least %s (%d bytes) and %s has %s (%d bytes); %s",
		humanize.IBytes(uint64(size)), size, d.file.Name(), humanize.IBytes(uint64(d.size)), d.size, fix)
}

// roundUp returns the length of the whole sectors that hold length bytes.
func (d *destination) roundUp(length int64) int64 {
	return (length + d.sectorSize - 1) / d.sectorSize * d.sectorSize
}

// zero makes a range read as zeros, by the cheapest means that guarantees it.
func (d *destination) zero(offset, length int64) error {
	if d.size == 0 {
		return nil // what is never written of a new file is a hole
	}
	// On a device, the first asks the hardware and fails if it gives no such
	// guarantee; with the second the kernel writes zeros if it must.
	for _, mode := range []uint32{unix.FALLOC_FL_PUNCH_HOLE, unix.FALLOC_FL_ZERO_RANGE} {
		if unix.Fallocate(int(d.file.Fd()), mode|unix.FALLOC_FL_KEEP_SIZE, offset, length) == nil {
			return nil
		}
	}
	zeros := alignedBuffer(int(min(length, maxChunkSize)))
	for end := offset + length; offset < end; offset += maxChunkSize {
		if _, err := d.file.WriteAt(zeros[:min(end-offset, maxChunkSize)], offset); err != nil {
			return err
		}
	}
	return nil
}

// show makes the kernel show exactly these partitions of a device.
func (d *destination) show(partitions []disk.Partition) error {
	if !d.isDevice {
		return nil
	}
	return disk.Expose(disk.Disk{Path: d.file.Name()}, partitions)
}

// release lets the partitions be mounted.
func (d *destination) release() {
	d.claim.Close()
	d.claim = nil
}

func (d *destination) close() error {
	d.release()
	return d.file.Close()
}
