package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/disk"
	"github.com/ingot/ingot/internal/image"
)

// wipeDisk fills with zeros the disks that hold the install of the Workflow whose UID is
// INSTALLED_BY. That finds them whatever their names are now. With none, it takes DEST_DISK.
func (s *step) wipeDisk(ctx context.Context) error {
	target, targetErr := disk.ParseTarget(s.env["DEST_DISK"])
	if targetErr != nil {
		return fmt.Errorf("DEST_DISK: %w", targetErr)
	}
	reimage, err := s.flag("REIMAGE")
	if err := errors.Join(err, s.host.SettleDevices(ctx)); err != nil {
		return err
	}
	disks := slices.DeleteFunc(disk.Fixed(), func(d disk.Disk) bool {
		install, _ := disk.ReadInstallID(d.Path) // What cannot be read is not known to be that install.
		return !strings.HasPrefix(install, s.env["INSTALLED_BY"]+"/")
	})
	if len(disks) == 0 {
		named, err := disk.Choose(ctx, target, disk.ChooseOptions{Reimage: reimage})
		if err == nil {
			err = s.mayChange(named.Path)
		}
		if err != nil {
			return err
		}
		disks = append(disks, named)
	}
	if err := s.moveOnTo(disks...); err != nil {
		return err
	}
	s.close()
	for _, d := range disks {
		s.note(ctx, "erasing %s", d)
		if err := image.Erase(ctx, d.Path, s.count); err != nil {
			return err
		}
	}
	return nil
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
