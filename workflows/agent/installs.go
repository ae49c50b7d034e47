package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/disk"
)

// errAlreadyInstalled ends a task that the admin machine has forgotten was done:
// it missed the news, or its state is an old copy.
var errAlreadyInstalled = errors.New("the disk holds this very install, finished")

// mayChange returns nil unless the whole disk at path holds an install that has
// to be left alone. Every action that changes a disk asks first.
func (s *step) mayChange(path string) error {
	reimage, err := s.flag("REIMAGE")
	if err != nil || s.written != nil && s.written.disk.Path == path {
		return err
	}
	install, err := disk.ReadInstallID(path)
	switch {
	case install != "" && install == s.action.Install:
		return errAlreadyInstalled
	case reimage:
		return nil
	case err != nil:
		return fmt.Errorf("cannot tell whether %s holds a working node: %w", path, err)
	case install == "" || slices.Contains(s.knownInstalls, install):
		return nil
	}
	return fmt.Errorf("%s holds an install by Ingot (%s) that this state folder does not know, so it may be a working node, and is left as it is. "+
		"To erase it, pass --reimage to `create cluster`, or set REIMAGE: \"true\" in the task's environment", path, install)
}

// mayChangeAnyDisk is mayChange for an action of which Ingot cannot know what it does.
func (s *step) mayChangeAnyDisk(ctx context.Context) error {
	if err := s.host.SettleDevices(ctx); err != nil {
		return err
	}
	var faults []error
	for _, d := range disk.Fixed() {
		faults = append(faults, s.mayChange(d.Path))
	}
	return errors.Join(faults...)
}

// markInstall leaves the install's id on the disk, if this action finishes it.
func (s *step) markInstall() error {
	if !s.action.Finishes || s.written == nil || s.written.marked {
		return nil
	}
	err := disk.WriteInstallID(s.written.disk.Path, s.written.pending.Partitions, s.action.Install)
	s.written.marked = true
	if errors.Is(err, disk.ErrNoRoomForID) {
		s.log.Warn("a state folder that does not know this install would erase it without asking", zap.Error(err))
		return nil
	}
	return err
}
