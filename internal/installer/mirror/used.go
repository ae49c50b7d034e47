package mirror

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/installer/disk"
)

// These are from linux/fsmap.h.
const (
	getFSMap     = 0xc0c0583b
	specialOwner = 0x10
	lastRecord   = 0x20
	freeOwner    = 1
)

type fsMapRecord struct {
	device, flags                   uint32
	physical, owner, offset, length uint64
	_                               [3]uint64
}

type fsMap struct {
	_, _, capacity, count uint32
	_                     [6]uint64
	from, to              fsMapRecord
	records               [256]fsMapRecord
}

// Used returns the places on its disk of the filesystem that is mounted, but for those that it says are free.
// So a root that has grown to fill a large disk is still quick to copy.
func Used(mounted fs.FS, root disk.Partition) (used []Range, err error) {
	top, err := mounted.Open(".")
	if err != nil {
		return nil, err
	}
	defer top.Close()
	dir, isReal := top.(*os.File)
	if !isReal {
		return nil, fs.ErrInvalid
	}
	query := &fsMap{to: fsMapRecord{device: math.MaxUint32, flags: math.MaxUint32, physical: math.MaxUint64, owner: math.MaxUint64, offset: math.MaxUint64}}
	query.capacity = uint32(len(query.records))
	rest := Range{root.Start, root.Start}
	for query.from.flags&lastRecord == 0 {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, dir.Fd(), getFSMap, uintptr(unsafe.Pointer(query))); errno != 0 {
			return nil, fmt.Errorf("ask the root filesystem for its free blocks: %w", errno)
		}
		if query.count == 0 {
			break
		}
		for _, record := range query.records[:query.count] {
			start := root.Start + int64(record.physical)
			end := start + int64(record.length)
			if record.flags&specialOwner != 0 && record.owner == freeOwner {
				used, rest.Start = append(used, Range{rest.Start, start}), end
			}
			rest.End, query.from = max(rest.End, end), record
		}
	}
	return append(used, rest), nil
}
