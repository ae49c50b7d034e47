package image

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ingot/ingot/internal/installer/disk"
)

// staleEdge is how much of each end of a disk is cleared first. It covers both
// GPTs and the marks of md, LVM, ZFS and firmware RAID.
const staleEdge = 4 << 20

// WriteOptions are the checks that Write makes beyond those of the format.
type WriteOptions struct {
	// IndexDigest, if set, admits only the packed image with that Packed.IndexDigest.
	IndexDigest string
	// SHA256, if set, is the digest of the source as served, in hexadecimal.
	SHA256 string
	// Verify reads the disk back.
	Verify bool
	// ScratchDir is where a qcow2 image that is not a plain local file is copied
	// to. Without it, such an image is refused.
	ScratchDir string
	// KeepTrying waits for a server that has gone, for as long as the context lasts.
	KeepTrying bool
	// Opener, if set, admits oci:// sources.
	Opener Opener
	// BeforeWrite, if set, is called once the disk is known to take the image. Its error leaves the disk as it is.
	BeforeWrite func() error
	// Progress, if set, is told how many bytes of the disk image are written.
	Progress func(done, total int64)

	patience patience
}

// Pending is a disk that holds all of an image but its partition table.
type Pending struct {
	Partitions []disk.Partition

	dest      *destination
	table     *disk.Table
	verify    bool
	committed bool
	// limit is how much of the disk a partition may grow into, or 0 for all.
	limit int64
}

// Write writes the image at source, a path or a URL, to dest, all but its
// partition table, which is left to Commit. dest is a block device that is not
// in use, or a file: one that has content stands for a disk of its size, and a
// new or empty one takes the image's.
func Write(ctx context.Context, source, dest string, options WriteOptions) (*Pending, error) {
	if sameFile(source, dest) {
		return nil, fmt.Errorf("%s is both the image and the destination", dest)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d, err := openDestination(dest)
	if err != nil {
		return nil, err
	}
	pending := &Pending{dest: d, verify: options.Verify}
	if err := pending.write(ctx, source, options); err != nil {
		return nil, errors.Join(sourceError(source, err), pending.Close())
	}
	d.release()
	return pending, nil
}

func sameFile(source, dest string) bool {
	where, err := locate(source)
	if err != nil {
		return false
	}
	a, errA := os.Stat(where.path)
	b, errB := os.Stat(dest)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

func (p *Pending) write(ctx context.Context, source string, options WriteOptions) error {
	options.patience.endless = options.KeepTrying
	r, err := openReader(ctx, source, readOptions{
		opener: options.Opener, sha256: options.SHA256, indexDigest: options.IndexDigest, scratchDir: options.ScratchDir, patience: options.patience,
	})
	if err != nil {
		return err
	}
	defer r.close()
	d := p.dest
	if p.table = r.table; d.isDevice {
		if p.table, err = r.table.For(d.sectorSize); err != nil {
			return err
		}
	}
	p.Partitions = p.table.Partitions
	if err := d.checkRoom(max(r.leastSize(), p.table.DiskSize)); err != nil {
		return err
	}
	if options.BeforeWrite != nil {
		if err := options.BeforeWrite(); err != nil {
			return err
		}
	}
	if err := d.show(nil); err != nil {
		return err
	}

	w := &writer{dest: d, withheld: r.table.Extents(r.table.DiskSize)}
	if options.Verify {
		w.written = new(ledger)
	}
	if p.table != r.table {
		w.conversion = newConversion(p.table)
		w.withheld = append(w.withheld, r.table.PrimaryEntries()...)
	}
	err = w.copy(ctx, r, options.Progress)
	if err == nil && w.conversion != nil {
		err = w.conversion.finish(p)
	}
	if err == nil {
		// An image that was taken from an installed disk must not vouch for this one.
		err = p.Mark("")
	}
	if err != nil {
		if d.created || d.wasEmpty {
			return err
		}
		return fmt.Errorf("%w (%s is partly written and will not boot)", err, d.file.Name())
	}
	return nil
}

// writer is the sink that puts an image on a disk.
type writer struct {
	dest *destination
	// withheld are the places of the image's own tables, which get zeros.
	withheld []disk.Extent
	written  *ledger // nil unless the disk will be read back
	// conversion is nil unless the disk's sectors are larger than the image's.
	conversion *conversion
}

func (w *writer) copy(ctx context.Context, r *reader, progress func(done, total int64)) error {
	d := w.dest
	if err := d.clearEdges(); err != nil {
		return err
	}
	size, err := r.scan(ctx, w, writerWorkspaces, progress)
	if err != nil {
		return err
	}
	if d.size == 0 {
		if err := d.file.Truncate(size); err != nil {
			return err
		}
		d.size = size
	}
	if err := d.file.Sync(); err != nil {
		return err
	}
	if w.written != nil {
		return w.written.readBack(ctx, d)
	}
	return nil
}

func (w *writer) data(offset int64, data, _ []byte) error {
	size := len(data)
	if err := w.dest.checkRoom(offset + int64(size)); err != nil {
		return err
	}
	if w.conversion != nil {
		if err := w.conversion.keep(offset, data); err != nil {
			return err
		}
	}
	data = data[:w.dest.roundUp(int64(size))]
	clear(data[size:])
	for _, table := range w.withheld {
		from, to := max(table.Offset-offset, 0), min(table.Offset+int64(len(table.Data))-offset, int64(len(data)))
		if from < to {
			clear(data[from:to])
		}
	}
	if w.written != nil {
		w.written.addData(offset, data)
	}
	_, err := w.dest.file.WriteAt(data, offset)
	return err
}

func (w *writer) zeros(offset, length int64) error {
	if err := w.dest.checkRoom(offset + length); err != nil {
		return err
	}
	length = w.dest.roundUp(length)
	if w.written != nil {
		w.written.addZeros(offset, length)
	}
	return w.dest.zero(offset, length)
}

// Mark gives the disk an install's id, which counts once the disk has its table.
func (p *Pending) Mark(id string) error {
	if p.committed {
		return disk.WriteInstallID(p.dest.file.Name(), id)
	}
	table, err := p.table.Mark(p.dest.file.Name(), id)
	if err == nil {
		p.table = table
	}
	return err
}

// Commit makes the disk bootable. It has the kernel show the partitions, flushes,
// and writes the partition table with its backup at the disk's end. If it
// fails, it takes back what it wrote of the table.
func (p *Pending) Commit() error {
	d := p.dest
	if err := errors.Join(d.show(p.Partitions), d.file.Sync()); err != nil {
		return err
	}
	table := p.table.Extents(d.size)
	if err := p.writeTable(table); err != nil {
		for _, extent := range table {
			err = errors.Join(err, d.zero(extent.Offset, int64(len(extent.Data))))
		}
		return fmt.Errorf("write the partition table: %w", errors.Join(err, d.file.Sync()))
	}
	p.committed = true
	return nil
}

func (p *Pending) writeTable(table []disk.Extent) error {
	var written ledger
	for _, extent := range table {
		data := alignedBuffer(len(extent.Data))
		copy(data, extent.Data)
		written.addData(extent.Offset, data)
		if _, err := p.dest.file.WriteAt(data, extent.Offset); err != nil {
			return err
		}
		if err := p.dest.file.Sync(); err != nil {
			return err
		}
	}
	if !p.verify {
		return nil
	}
	return written.readBack(context.Background(), p.dest)
}

// Close lets go of the disk. Without a Commit, it stays unbootable; a file that
// Write made is removed, and one that was empty is empty again.
func (p *Pending) Close() error {
	d := p.dest
	switch err := d.close(); {
	case err != nil || p.committed:
		return err
	case d.created:
		return os.Remove(d.file.Name())
	case d.wasEmpty:
		// The next Write would take what is in it for a small disk.
		return os.Truncate(d.file.Name(), 0)
	}
	return nil
}
