package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/mirror"
)

// twin is the second disk of a mirror. It stays empty while the task's actions change the first, and is copied from that at the end.
type twin struct {
	disk   disk.Disk
	verify bool
	// span is how much of each disk the image takes.
	span int64
	// committed is set once it has its partition table.
	committed bool
}

// fit refuses an image that does not suit both disks.
func (t *twin) fit(ctx context.Context, first disk.Disk, source string) error {
	head, err := image.Head(ctx, nil, source, disk.TableHeadSize)
	if err != nil {
		return err
	}
	table, err := disk.ReadTable(head)
	if err != nil {
		return fmt.Errorf("the image cannot boot from a mirror: %w", err)
	}
	t.span, err = mirror.Span(table, first, t.disk)
	return err
}

// makeRoomForMirror gives the root its final size at once, since a member's superblock lies at its end.
func (w *writtenDisk) makeRoomForMirror() error {
	if w.twin == nil {
		return nil
	}
	if err := errors.Join(disk.Expose(w.twin.disk, nil), disk.Expose(w.disk, w.pending.Partitions)); err != nil {
		return err
	}
	w.pending.Limit(w.twin.span)
	_, err := w.pending.Grow(w.pending.Table().Last())
	return err
}

// makeMirror comes after the last change to the first disk. It leaves the second without a table, so that it does not boot yet.
func (s *step) makeMirror(ctx context.Context) error {
	w := s.written
	if w.twin == nil {
		return nil
	}
	root := w.pending.Table().Last()
	err := w.edit(disk.MountRoot, func(files *os.Root, found disk.Partition) error {
		if err := mirror.CheckImage(files.FS(), found == root); err != nil {
			return err
		}
		return mirror.Adapt(files)
	})
	if err != nil {
		return err
	}
	// Only a read-only mount is sure to allocate nothing more.
	var used []mirror.Range
	err = disk.InspectRoot(w.disk, w.pending.Partitions, func(files fs.FS) error {
		used, err = mirror.Used(files, root)
		return err
	})
	if err != nil {
		return err
	}
	ranges := append([]mirror.Range{mirror.Loaders(w.pending.Table())}, used...)
	if err := (mirror.Copy{From: w.disk.Path, To: w.twin.disk.Path, Ranges: ranges, Verify: w.twin.verify, Progress: s.count}).Run(ctx); err != nil {
		return err
	}
	if err := mirror.Join(root, w.disk.Path, w.twin.disk.Path); err != nil {
		return err
	}
	s.note(ctx, "the root is mirrored on %s and %s", w.disk.Path, w.twin.disk.Path)
	return nil
}

// commitTwin gives the second disk the table of the first, once that has the install's id.
func (w *writtenDisk) commitTwin() error {
	if w.twin == nil || w.twin.committed || !w.marked {
		return nil
	}
	table, err := disk.TableOf(w.disk.Path)
	if err == nil {
		err = table.Twin().Store(w.twin.disk.Path)
	}
	w.twin.committed = err == nil
	return err
}

// disks returns the image's disk, and its twin if it has one.
func (w *writtenDisk) disks() []disk.Disk {
	if w.twin == nil {
		return []disk.Disk{w.disk}
	}
	return []disk.Disk{w.disk, w.twin.disk}
}
