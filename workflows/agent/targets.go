package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/volumedisk"
)

// chooseTargets returns the disk for an image, or the two of a mirror, if all may be erased.
func (s *step) chooseTargets(ctx context.Context) ([]disk.Disk, error) {
	targets, err := disk.ParseTargets(s.env["DEST_DISK"])
	if err != nil {
		return nil, fmt.Errorf("DEST_DISK: %w", err)
	}
	if err := s.host.SettleDevices(ctx); err != nil {
		return nil, err
	}
	var chosen, installed []disk.Disk
	var refusals []error
	for _, target := range targets {
		d, err := disk.Choose(ctx, target, disk.ChooseOptions{Erased: s.action.ErasedDisks})
		if err != nil {
			return nil, err
		}
		s.note(ctx, "the target is %s", d)
		// Once a system disk has died, that of the volumes may be the only one left, or have its name.
		if volumedisk.HoldsVolumes(d) && !s.action.Flag("REIMAGE") {
			return nil, &refusal{path: d.Path, holdsVolumes: true}
		}
		chosen = append(chosen, d)
		if err := s.mayChange(d.Path); errors.Is(err, errAlreadyInstalled) {
			installed = append(installed, d)
		} else {
			refusals = append(refusals, err)
		}
	}
	// One disk of a mirror is enough for a node to have worked ever since.
	if len(installed) > 0 {
		s.note(ctx, "%v, and stays as it is", errAlreadyInstalled)
		// The power may have failed between the partition table and the entry.
		s.addBootEntry(ctx, [][]disk.Disk{installed})
		return nil, errAlreadyInstalled
	}
	if err := errors.Join(refusals...); err != nil {
		return nil, err
	}
	return chosen, s.checkVolumeDisk(ctx, chosen)
}

// checkVolumeDisk finds, before the machine has lost its OS, that the node could not use its disk for volumes. It only reads.
func (s *step) checkVolumeDisk(ctx context.Context, erased []disk.Disk) error {
	if s.action.VolumeDisk == "" {
		return nil
	}
	d, isBlank, err := volumedisk.Find(ctx, s.action.VolumeDisk)
	switch {
	case err != nil:
		return fmt.Errorf("nothing is written, because of volume_disk: %w", err)
	case slices.ContainsFunc(erased, func(other disk.Disk) bool { return other.Path == d.Path }):
		return fmt.Errorf("nothing is written, since disk and volume_disk both mean %s: name different disks", d)
	case isBlank:
		s.note(ctx, "the node will format %s for its volumes", d)
	default:
		s.note(ctx, "%s keeps its volumes", d)
	}
	return nil
}
