package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/installer/disk"
)

// finishInstall readies the machine for its first boot, if this action is the
// last that can change a disk.
func (s *step) finishInstall(ctx context.Context) error {
	switch {
	case !s.action.Finishes || s.written != nil && s.written.finished:
		return nil
	case s.written == nil:
		return s.giveNodeProgram(ctx)
	}
	if err := s.written.missingCommit(); err != nil {
		return err
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	s.written.finished = true
	systems := append(slices.Collect(slices.Chunk(s.written.earlier, 1)), s.written.disks())
	s.addBootEntry(ctx, systems)
	for _, d := range slices.Concat(systems...) {
		s.checkDrivers(ctx, d)
	}
	return nil
}

// markInstall leaves the install's id on its disks, if this action finishes it.
func (s *step) markInstall(ctx context.Context) error {
	if !s.action.Finishes || s.written.marked {
		return nil
	}
	// The id vouches for a whole install.
	if err := s.giveNodeProgram(ctx); err != nil {
		return err
	}
	if err := s.makeMirror(ctx); err != nil {
		return err
	}
	for _, d := range s.written.earlier {
		if err := s.judgeMark(d, disk.WriteInstallID(d.Path, s.action.Install)); err != nil {
			return err
		}
	}
	if err := s.judgeMark(s.written.disk, s.written.pending.Mark(s.action.Install)); err != nil {
		return err
	}
	s.written.marked = true
	return nil
}

// judgeMark takes the outcome of giving d an id. A disk that has no place for one is still installed.
func (s *step) judgeMark(d disk.Disk, err error) error {
	switch {
	case errors.Is(err, disk.ErrNoRoomForID), errors.Is(err, disk.ErrNoTable):
		s.log.Warn(d.Path+" gets no install's id, so only its files can keep it from being erased", zap.Error(err))
	case err != nil:
		return fmt.Errorf("leave the install's id on %s: %w", d.Path, err)
	}
	return nil
}
