package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/installer/disk"
)

// wipeDisk fills with zeros DEST_DISK, and the disks that hold the install of the Workflow whose UID is INSTALLED_BY.
func (s *step) wipeDisk(ctx context.Context) error {
	target, err := disk.ParseTarget(s.env["DEST_DISK"])
	if err != nil {
		return fmt.Errorf("DEST_DISK: %w", err)
	}
	if err := s.host.SettleDevices(ctx); err != nil {
		return err
	}
	owner := cmp.Or(s.env["INSTALLED_BY"], s.workflow())
	disks, err := s.disksToWipe(ctx, target, owner)
	if err != nil {
		return err
	}
	for _, d := range disks {
		if err := s.mayChange(d.Path); err != nil {
			return err
		}
	}
	if err := s.moveOnTo(disks...); err != nil {
		return err
	}
	s.close()
	for _, d := range disks {
		s.note(ctx, "erasing %s", d)
		if err := image.Erase(ctx, d.Path, disk.WipeMark(owner), s.count); err != nil {
			return err
		}
	}
	return nil
}

// disksToWipe finds the install's disks, and those whose wipe was cut short, whatever their names are now.
func (s *step) disksToWipe(ctx context.Context, target disk.Target, owner string) ([]disk.Disk, error) {
	disks := slices.DeleteFunc(disk.Writable(), func(d disk.Disk) bool {
		return !disk.IsBeingWiped(d.Path, owner) && !holdsInstallOf(d, s.env["INSTALLED_BY"])
	})
	// A name that does not belong to a drive counts only for want of better.
	if len(disks) > 0 && !target.NamesDrive() {
		return disks, nil
	}
	named, err := disk.Choose(ctx, target, disk.ChooseOptions{Erased: s.action.ErasedDisks})
	if errors.Is(err, disk.ErrAbsent) && s.env["INSTALLED_BY"] != "" {
		// An installed drive may have been replaced since, which must not keep the others from being erased.
		if err := s.checkNoNodeIsMissed(target); err != nil {
			return nil, err
		}
		s.missingDisk = target.String()
		s.note(ctx, "%s was not found, and so is not erased", target)
		return disks, nil
	}
	if err != nil {
		return nil, err
	}
	installed := s.action.ErasedDisks[target.String()]
	if named.Doubtful || s.env["INSTALLED_BY"] != "" && installed != "" && !named.Is(installed) {
		// It may be another disk, so it is not written to. Blank, it is what a wipe would have left.
		if used, err := named.HoldsData(); used || err != nil {
			return nil, cmp.Or(err, fmt.Errorf("%s meant %s at the install, and now means %s: name the disk to wipe by its serial number or id",
				target, installed, named))
		}
		if err := s.checkNoNodeIsMissed(target); err != nil {
			return nil, err
		}
		s.note(ctx, "%s is blank already", named)
		return nil, nil
	}
	disks = slices.DeleteFunc(disks, func(d disk.Disk) bool { return d.Path == named.Path })
	return append(disks, named), nil
}

// checkNoNodeIsMissed is for a wipe that has found nothing to erase. An install that shows no id may be under another name now.
func (s *step) checkNoNodeIsMissed(target disk.Target) error {
	if s.env["INSTALLED_BY"] == "" || target.NamesDrive() {
		return nil
	}
	for _, d := range disk.Writable() {
		if occupant, _ := disk.Examine(d.Path); occupant.Node != "" { // What cannot be read is not known to be a node.
			return fmt.Errorf("the install is not on %s, and %s holds %s, which may be it: name the disk to wipe by its serial number or id",
				target, d, occupant)
		}
	}
	return nil
}

func holdsInstallOf(d disk.Disk, workflow string) bool {
	if workflow == "" {
		return false
	}
	occupant, _ := disk.Examine(d.Path) // What cannot be read is not known to be that install.
	return occupant.Install.Is(workflow) || occupant.Unfinished.Is(workflow)
}

// switchedHost is a Host that can switch itself off.
type switchedHost interface{ PowerOff() error }

func (s *step) powerOff(context.Context) error {
	host, ok := s.host.(switchedHost)
	if !ok {
		return errors.New("this OS cannot switch the machine off")
	}
	return s.leaveBy(host.PowerOff)
}
