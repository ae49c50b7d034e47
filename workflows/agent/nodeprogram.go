package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ingot/ingot/internal/image/supply"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
	"github.com/ingot/ingot/internal/installer/volumedisk"
)

// giveNodeProgram puts ingot-node into each OS with cloud-init that the task has installed, if the machine's user data needs it.
func (s *step) giveNodeProgram(ctx context.Context) error {
	if !s.action.GivesNodeProgram {
		return nil
	}
	if s.written == nil {
		return s.giveProgramToListedDisk(ctx)
	}
	for _, d := range s.written.earlier {
		if err := s.giveProgramToFinishedDisk(ctx, d); err != nil {
			return err
		}
	}
	return s.giveProgramTo(ctx, s.written.disk, s.written.pending.Partitions)
}

// giveProgramToListedDisk is for a template whose own container has written the image.
func (s *step) giveProgramToListedDisk(ctx context.Context) error {
	target, err := disk.ParseTarget(s.action.ListedDisk)
	matches := disk.Matching(target)
	if err == nil && len(matches) == 1 && s.mayChange(matches[0].Path) == nil {
		return s.giveProgramToFinishedDisk(ctx, matches[0])
	}
	s.warnOfNoProgram(ctx, fmt.Errorf("the Hardware's disk %q is not known to be the one that the template has written", s.action.ListedDisk))
	return nil
}

func (s *step) giveProgramToFinishedDisk(ctx context.Context, d disk.Disk) error {
	table, err := disk.TableOf(d.Path)
	if err != nil {
		s.warnOfNoProgram(ctx, err)
		return nil
	}
	return s.giveProgramTo(ctx, d, table.Partitions)
}

// giveProgramTo only warns of a root that HookOS cannot mount, since the image may have the program already. The first boot checks that.
func (s *step) giveProgramTo(ctx context.Context, d disk.Disk, partitions []disk.Partition) error {
	var isMounted bool
	err := editDisk(d, partitions, disk.MountRoot, func(root *os.Root, _ disk.Partition) error {
		isMounted = true
		if _, err := root.Stat("etc/cloud"); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err := volumedisk.Plant(root, s.action.VolumeDisk); err != nil {
			return err
		}
		file, err := s.client.NodeProgram(ctx)
		if err != nil {
			return err
		}
		return nodeprogram.Plant(root, supply.NewReader(ctx, file, s.client.NodeProgram, func(int64) {}))
	})
	switch {
	case !isMounted:
		s.warnOfNoProgram(ctx, err)
	case err != nil:
		return fmt.Errorf("putting %s on %s: %w", nodeprogram.Path, d.Path, err)
	}
	return nil
}

func (s *step) warnOfNoProgram(ctx context.Context, why error) {
	s.note(ctx, "warning: the OS must bring %s itself: %v", nodeprogram.Path, why)
}
