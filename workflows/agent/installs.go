package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
	if err != nil || s.hasWritten(path) {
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

func (s *step) hasWritten(path string) bool {
	isIt := func(d disk.Disk) bool { return d.Path == path }
	return s.written != nil && (isIt(s.written.disk) || slices.ContainsFunc(s.written.earlier, isIt))
}

// mayChangeAnyDisk is mayChange for an action of which Ingot cannot know what it does.
func (s *step) mayChangeAnyDisk(ctx context.Context) error {
	if err := s.host.SettleDevices(ctx); err != nil {
		return err
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(s.action.ErasedDisks)) {
		erased := s.action.ErasedDisks[name]
		if other, found := disk.Usurper(name, erased); found {
			faults = append(faults, fmt.Errorf("%s meant %s when it was erased, and now means %s, to which this action might write: "+
				"use that lasting name in the template and the Hardware, then remove the Hardware's annotation ingot/erased-disk", name, erased, other))
		}
	}
	for _, d := range disk.Fixed() {
		faults = append(faults, s.mayChange(d.Path))
	}
	return errors.Join(faults...)
}

// finishInstall readies the machine for its first boot, if this action is the
// last that can change a disk.
func (s *step) finishInstall(ctx context.Context) error {
	if !s.action.Finishes || s.written == nil || s.written.finished {
		return nil
	}
	if err := s.written.missingCommit(); err != nil {
		return err
	}
	if err := s.commit(); err != nil {
		return err
	}
	s.written.finished = true
	s.addBootEntry(ctx, s.written.complete())
	for _, d := range s.written.complete() {
		s.checkDrivers(ctx, d)
	}
	return nil
}

// markInstall leaves the install's id on its disks, if this action finishes it.
func (s *step) markInstall() error {
	if !s.action.Finishes || s.written.marked {
		return nil
	}
	for _, d := range s.written.earlier {
		table, err := disk.TableOf(d.Path)
		if err == nil {
			err = s.mark(d, table.Partitions)
		}
		if err != nil && !errors.Is(err, disk.ErrNoTable) {
			return fmt.Errorf("leave the install's id on %s: %w", d.Path, err)
		}
	}
	if err := s.mark(s.written.disk, s.written.pending.Partitions); err != nil {
		return fmt.Errorf("leave the install's id on %s: %w", s.written.disk.Path, err)
	}
	s.written.marked = true
	return nil
}

func (s *step) mark(d disk.Disk, partitions []disk.Partition) error {
	err := disk.WriteInstallID(d.Path, partitions, s.action.Install)
	if errors.Is(err, disk.ErrNoRoomForID) {
		s.log.Warn("a state folder that does not know this install would erase "+d.Path+" without asking", zap.Error(err))
		return nil
	}
	return err
}
