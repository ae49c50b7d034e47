package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ingot/ingot/internal/installer/bootentry"
	"github.com/ingot/ingot/internal/installer/disk"
)

// startInstalled gets a machine past a stick that has stayed in. It returns nil if no disk has a finished install.
func startInstalled(ctx context.Context, config Config) error {
	if err := config.Host.SettleDevices(ctx); err != nil {
		return err
	}
	var faults []error
	for _, d := range disk.Writable() {
		if id, err := disk.ReadInstallID(d.Path); err != nil || !id.IsFinished() {
			continue
		}
		config.Log.Info("starting the OS that is installed on " + d.String() + "; take the stick out, and it starts sooner")
		faults = append(faults, fmt.Errorf("starting the OS on %s: %w", d.Path, startDisk(config.Host, d)))
	}
	return errors.Join(faults...)
}

// startDisk returns only if it fails. A BIOS cannot be told what to start next, so there the kernel is loaded from here.
func startDisk(host Host, d disk.Disk) error {
	if bootentry.UnderUEFI() {
		if _, err := bootentry.Add(withTwins(d)...); err != nil {
			return err
		}
		if err := bootentry.StartNext(); err != nil {
			return err
		}
		return host.Reboot()
	}
	loader, canKexec := host.(kexecHost)
	devices := d.Devices()
	i := slices.IndexFunc(devices, disk.Device.HoldsRoot)
	if !canKexec || i < 0 {
		return errors.New("HookOS finds no kernel there: take the stick out, and restart the machine")
	}
	root, unmount, err := devices[i].Mount(devices[i].Filesystem(), false)
	if err != nil {
		return err
	}
	if _, err := loadFrom(loader, devices[i], root, unmount, nil); err != nil {
		return err
	}
	return loader.Kexec()
}

// withTwins adds the other disk of a mirror, which must keep its boot entry.
func withTwins(d disk.Disk) []disk.Disk {
	disks := []disk.Disk{d}
	for _, array := range disk.Leftovers(d) {
		disks = append(disks, without(array.Siblings, disks)...)
	}
	own, _ := disk.ReadInstallID(d.Path) // The caller has read it.
	return slices.DeleteFunc(disks, func(other disk.Disk) bool {
		id, err := disk.ReadInstallID(other.Path)
		return err != nil || id != own
	})
}
