package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/installer/bootentry"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/drivers"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// writtenDisk holds an image, though perhaps not yet its partition table.
type writtenDisk struct {
	disk      disk.Disk
	pending   *image.Pending
	committed bool
	// awaitsCommit leaves the table to a commit action, as the template has asked.
	awaitsCommit bool
	// marked is set once the disk has the install's id, and finished once the
	// machine is ready to boot it.
	marked, finished bool
	// earlier are the other disks that this boot has given an image and its table.
	earlier []disk.Disk
	// twin is nil unless the disk is the first of a mirror.
	twin *twin
}

// complete returns the disks that this boot has given an image and its table. w may be nil.
func (w *writtenDisk) complete() []disk.Disk {
	switch {
	case w == nil:
		return nil
	case w.committed:
		return append(slices.Clone(w.earlier), w.disk)
	}
	return slices.Clone(w.earlier)
}

var errNoImage = fmt.Errorf("no image has been written in this boot: put an %s action first", protocol.ActionImage)

func (a *actions) close() {
	if a.written == nil {
		return
	}
	if err := a.written.pending.Close(); err != nil {
		a.log.Warn("could not close the disk", zap.Error(err))
	}
	a.written = nil
}

func (s *step) writeImage(ctx context.Context) error {
	deferTable, verify := s.action.Flag("DEFER_PARTITION_TABLE"), s.action.Flag("VERIFY")
	disks, err := s.chooseTargets(ctx)
	if err != nil {
		return err
	}
	chosen := disks[0]
	var second *twin
	if len(disks) > 1 {
		second = &twin{disk: disks[1], verify: verify}
	}
	if err := s.mayRunLater(disks); err != nil {
		return err
	}
	if err := s.moveOnTo(disks...); err != nil {
		return err
	}
	earlier := without(s.written.complete(), disks)
	s.close()

	pending, err := s.streamImage(ctx, chosen, second, verify)
	// An Ingot that has taken over, or started again, serves only the images that it is asked for.
	for errors.Is(err, image.ErrNotFound) && pause(ctx, idlePause) == nil {
		s.note(ctx, "the server no longer has the image; asking for it again")
		pending, err = s.streamImage(ctx, chosen, second, verify)
	}
	if err != nil {
		return err
	}
	s.written = &writtenDisk{disk: chosen, pending: pending, earlier: earlier, twin: second, awaitsCommit: deferTable}
	s.imagedFor = s.action.Install
	if verify {
		s.note(ctx, "the disk reads back as written")
	}
	if err := s.written.makeRoomForMirror(); err != nil {
		return err
	}
	if err := s.judgeMark(chosen, pending.Mark(disk.UnfinishedID(s.workflow()))); err != nil {
		return err
	}
	if deferTable || s.env["DEFER_PARTITION_TABLE"] == "" {
		return disk.Expose(chosen, pending.Partitions)
	}
	return s.commit(ctx)
}

func (s *step) streamImage(ctx context.Context, chosen disk.Disk, second *twin, verify bool) (*image.Pending, error) {
	request := protocol.ImageRequest{Disk: chosen.Identity, Architecture: arch.Host, DiskSize: chosen.Size, Announces: true}
	request.SectorSize = chosen.SectorSize()
	if !chosen.Virtual() {
		request.NICNeeds, request.DiskNeeds = drivers.OfNIC("/sys"), drivers.OfDisk("/sys", chosen.Path)
		request.SecureBoot, request.UnderBIOS = bootentry.ReadSecureBoot(), !bootentry.UnderUEFI()
	}
	disks := []disk.Disk{chosen}
	if second != nil {
		disks, request.DiskSize = append(disks, second.disk), min(chosen.Size, second.disk.Size)
		request.DiskNeeds = append(request.DiskNeeds, drivers.OfDisk("/sys", second.disk.Path)...)
	}
	source, err := s.client.Image(ctx, request)
	if err != nil {
		return nil, err
	}
	if second != nil {
		if err := second.fit(ctx, chosen, source.URL); err != nil {
			return nil, err
		}
	}
	// A wipe erases every disk that has a record, so there is none before the first write.
	announce := sync.OnceValue(func() error {
		for i, d := range disks {
			if err := s.client.Writing(ctx, protocol.Writing{Disk: d.Identity, Member: uint(i)}); err != nil {
				return err
			}
		}
		return nil
	})
	if err := s.clearLeftovers(ctx, disks, source.URL, announce); err != nil {
		return nil, err
	}
	return image.Write(ctx, source.URL, chosen.Path, image.WriteOptions{
		IndexDigest: source.IndexDigest,
		Verify:      verify,
		BeforeWrite: announce,
		// Ingot may be stopped and started again meanwhile.
		KeepTrying: true,
		Progress:   s.count,
	})
}

func (s *step) commit(ctx context.Context) error {
	if s.written == nil {
		return errNoImage
	}
	// The id goes on before the table, so that no finished disk is ever without it. But
	// on an earlier disk it would vouch for this one too, so then it has to come after.
	if len(s.written.earlier) == 0 {
		if err := s.markInstall(ctx); err != nil {
			return err
		}
	}
	if err := s.written.writeTable(); err != nil {
		return err
	}
	if err := s.markInstall(ctx); err != nil {
		return err
	}
	return s.written.commitTwin()
}

func (w *writtenDisk) writeTable() error {
	if w.committed {
		return nil
	}
	err := w.pending.Commit()
	w.committed = err == nil
	return err
}

// offerTable writes the table for a program that may read it, unless the template has deferred it.
func (w *writtenDisk) offerTable() error {
	if w == nil || w.awaitsCommit {
		return nil
	}
	return w.writeTable()
}

// requireTable is for the last moment at which the table can be written. w may be nil.
func (w *writtenDisk) requireTable() error {
	return cmp.Or(w.missingCommit(), w.offerTable())
}

func (w *writtenDisk) missingCommit() error {
	if w == nil || w.committed || !w.awaitsCommit {
		return nil
	}
	return fmt.Errorf("%s has no partition table yet: leave out DEFER_PARTITION_TABLE, or add a %s action to the task, before any other image or reboot",
		w.disk.Path, protocol.ActionCommit)
}

// moveOnTo gives the last image its table, unless its disk is among those that are erased next.
func (a *actions) moveOnTo(disks ...disk.Disk) error {
	if a.written == nil || slices.ContainsFunc(disks, func(d disk.Disk) bool { return d.Path == a.written.disk.Path }) {
		return nil
	}
	if a.written.twin != nil && !a.written.twin.committed {
		return protocol.ErrMirrorNotLast
	}
	return a.written.requireTable()
}
