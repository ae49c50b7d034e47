package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ingot/ingot/internal/disk"
	"github.com/ingot/ingot/internal/image"
)

// wipeDisk fills a disk with zeros.
func (s *step) wipeDisk(ctx context.Context) error {
	target, err := disk.ParseTarget(s.env["DEST_DISK"])
	if err != nil {
		return fmt.Errorf("DEST_DISK: %w", err)
	}
	reimage, err := s.flag("REIMAGE")
	if err == nil {
		err = s.host.SettleDevices(ctx)
	}
	if err != nil {
		return err
	}
	chosen, err := disk.Choose(ctx, target, disk.ChooseOptions{Reimage: true})
	if err != nil {
		return err
	}
	// An install that the state knows is proof of the right disk, however doubtful its name.
	if install, _ := disk.ReadInstallID(chosen.Path); !slices.Contains(s.knownInstalls, install) {
		if chosen, err = disk.Choose(ctx, target, disk.ChooseOptions{Reimage: reimage}); err != nil {
			return err
		}
	}
	s.note(ctx, "the target is %s", chosen)
	if err := s.mayChange(chosen.Path); err != nil {
		return err
	}
	s.close()
	return image.Erase(ctx, chosen.Path, s.count)
}

func (s *step) count(done, total int64) {
	s.done.Store(done)
	s.total.Store(total)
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
