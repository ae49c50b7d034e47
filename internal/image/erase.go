package image

import (
	"context"
	"errors"
)

const (
	// eraseStep is how much is erased between two looks at the context.
	eraseStep = 256 << 20
	// markSize is a whole sector of any disk.
	markSize = 4096
)

// Erase makes all of the disk at dest read as zeros. The partition tables go first, so that a disk does not boot
// if this is cut short. Until the very end mark stands in their place, and tells the next attempt which disk it was.
func Erase(ctx context.Context, dest string, mark []byte, progress func(done, total int64)) error {
	d, err := openDestination(dest)
	if err != nil {
		return err
	}
	return errors.Join(d.erase(ctx, mark, progress), d.close())
}

func (d *destination) erase(ctx context.Context, mark []byte, progress func(done, total int64)) error {
	// Firmware would restore the table from a backup at the end.
	edge := min(d.size, staleEdge)
	if err := d.show(nil); err != nil {
		return err
	}
	if err := errors.Join(d.zero(d.size-edge, edge), d.file.Sync()); err != nil {
		return err
	}
	first := alignedBuffer(int(min(d.size, markSize)))
	copy(first, mark)
	_, err := d.file.WriteAt(first, 0)
	if err := errors.Join(err, d.file.Sync()); err != nil {
		return err
	}
	for offset := int64(len(first)); offset < d.size; offset += eraseStep {
		progress(offset, d.size)
		if err := errors.Join(d.zero(offset, min(eraseStep, d.size-offset)), ctx.Err()); err != nil {
			return err
		}
	}
	if err := d.file.Sync(); err != nil {
		return err
	}
	return errors.Join(d.zero(0, int64(len(first))), d.file.Sync())
}

// clearEdges takes the end first: firmware would restore the table from a backup left there.
func (d *destination) clearEdges() error {
	edge := min(d.size, staleEdge)
	return errors.Join(d.zero(d.size-edge, edge), d.zero(0, edge), d.file.Sync())
}
