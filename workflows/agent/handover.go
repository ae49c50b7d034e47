package agent

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/installer/bootentry"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/drivers"
)

// addBootEntry tells UEFI firmware of the first of systems that it can boot. Each is one disk, or those of a mirror.
// Most firmware finds a disk by itself, so a failure is only a warning.
func (s *step) addBootEntry(ctx context.Context, systems [][]disk.Disk) {
	systems = slices.DeleteFunc(slices.Clone(systems), func(disks []disk.Disk) bool { return disks[0].Virtual() })
	if len(systems) == 0 || !bootentry.UnderUEFI() {
		return
	}
	var firstErr error
	for i, disks := range systems {
		entry, err := bootentry.Add(disks...)
		if err == nil {
			s.note(ctx, "the firmware's boot entry %s starts %s", entry.Name, entry.Loader)
			s.hasBootEntry = true
			return
		}
		if i == 0 {
			firstErr = err
		}
	}
	fix := "if the machine does not start from its disk, choose that disk in the firmware's setup"
	if errors.Is(firstErr, bootentry.ErrNotForUEFI) {
		fix = "use an image for UEFI, or set the firmware to legacy BIOS boot"
	}
	s.note(ctx, "warning: the firmware has no boot entry for %s: %v; %s", systems[0][0].Path, firstErr, fix)
}

// restart reboots the machine, and straight into its disk if that has a boot entry.
func (a *actions) restart() error {
	if a.hasBootEntry {
		if err := bootentry.StartNext(); err != nil {
			a.console.Warn("the firmware will follow its boot order", zap.Error(err))
		}
	}
	return a.host.Reboot()
}

// checkDrivers warns if the OS on d will not find that disk or the network.
func (s *step) checkDrivers(ctx context.Context, d disk.Disk) {
	if d.Virtual() {
		return
	}
	var missing []drivers.Need
	table, err := disk.TableOf(d.Path)
	if err == nil {
		err = disk.InspectRoot(d, table.Partitions, func(root fs.FS) (err error) {
			missing, err = drivers.Missing(root, drivers.Needs("/sys", d.Path))
			return err
		})
	}
	if err != nil {
		s.log.Debug("the installed OS's drivers cannot be checked", zap.Error(err))
	}
	for _, need := range missing {
		s.note(ctx, "warning: the installed OS has no driver for %s (HookOS uses %s for %s), so it may not come up; "+
			"add the driver to the image (on Ubuntu, the package linux-modules-extra), or use an image from `ingot image build`",
			need.Purpose, need.Module, need.Modalias)
	}
}
