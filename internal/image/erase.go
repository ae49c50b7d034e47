package image

import (
	"context"
	"errors"
)

// eraseStep is how much is erased between two looks at the context.
const eraseStep = 256 << 20

// Erase makes all of the disk at dest read as zeros. The partition tables go first,
// so that a disk does not boot if this is cut short.
func Erase(ctx context.Context, dest string, progress func(done, total int64)) error {
	d, err := openDestination(dest)
	if err != nil {
		return err
	}
	err = errors.Join(d.show(nil), d.clearEdges())
	for offset := int64(0); offset < d.size && err == nil; offset += eraseStep {
		progress(offset, d.size)
		err = errors.Join(d.zero(offset, min(eraseStep, d.size-offset)), ctx.Err())
	}
	return errors.Join(err, d.file.Sync(), d.close())
}

// clearEdges takes the end first: firmware would restore the table from a backup left there.
func (d *destination) clearEdges() error {
	edge := min(d.size, staleEdge)
	return errors.Join(d.zero(d.size-edge, edge), d.zero(0, edge), d.file.Sync())
}
