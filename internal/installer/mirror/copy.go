package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/installer/disk"
)

const copyStep = 4 << 20

// Range is a stretch of a disk, in bytes.
type Range struct{ Start, End int64 }

// Loaders returns all that lies between the table's header and the root.
func Loaders(table *disk.Table) Range { return Range{2 * table.SectorSize, table.Last().Start} }

// Copy is a copy from one disk to the same places of another.
type Copy struct {
	From, To string
	Ranges   []Range
	// Verify reads back each piece.
	Verify   bool
	Progress func(done, total int64)
}

// Run goes past the page cache, which does not know what was written through a partition.
func (c Copy) Run(ctx context.Context) error {
	from, err := os.OpenFile(c.From, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(c.To, os.O_RDWR|unix.O_DIRECT, 0)
	if err != nil {
		return err
	}
	defer to.Close()
	// Direct I/O needs memory that starts at a page.
	memory, err := unix.Mmap(-1, 0, 2*copyStep, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	defer unix.Munmap(memory) //nolint:errcheck // It fails only for memory that was not mapped.
	var done, total int64
	for _, r := range c.Ranges {
		total += r.End - r.Start
	}
	for _, r := range c.Ranges {
		for offset := r.Start; offset < r.End; offset += copyStep {
			size := min(copyStep, r.End-offset)
			if err := errors.Join(c.piece(from, to, offset, memory[:size], memory[copyStep:][:size]), ctx.Err()); err != nil {
				return fmt.Errorf("copy %s to %s: %w", c.From, c.To, err)
			}
			done += size
			c.Progress(done, total)
		}
	}
	return to.Sync()
}

func (c Copy) piece(from, to *os.File, offset int64, data, readBack []byte) error {
	if _, err := from.ReadAt(data, offset); err != nil {
		return err
	}
	if _, err := to.WriteAt(data, offset); err != nil || !c.Verify {
		return err
	}
	if _, err := to.ReadAt(readBack, offset); err != nil || bytes.Equal(data, readBack) {
		return err
	}
	return fmt.Errorf("the bytes from %d on do not read back as written", offset)
}
