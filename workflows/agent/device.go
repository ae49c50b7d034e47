package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ingot/ingot/internal/installer/disk"
)

func (s *step) findDevice(ctx context.Context, variable string) (disk.Device, error) {
	if err := s.host.SettleDevices(ctx); err != nil {
		return disk.Device{}, err
	}
	pending := map[string][]disk.Partition{}
	if w := s.written; w != nil && !w.committed {
		pending[w.disk.Path] = w.pending.Partitions
	}
	device, err := disk.FindDevice(ctx, s.env[variable], pending)
	if err != nil {
		return device, fmt.Errorf("%s: %w", variable, err)
	}
	return device, nil
}

// mount mounts a device as FS_TYPE.
func (s *step) mount(device disk.Device, writable bool) (root string, unmount func() error, err error) {
	if root, unmount, err = device.Mount(s.env["FS_TYPE"], writable); err != nil {
		return "", nil, fmt.Errorf("%w: check the partition's number and FS_TYPE\n%s", err, device.Disk.Layout())
	}
	return root, unmount, nil
}

// changeFilesystem mounts the device that a variable names for as long as change
// runs. With needsRoot, it refuses one that is plainly not the disk's root filesystem.
func (s *step) changeFilesystem(ctx context.Context, variable string, needsRoot bool, change func(root string) error) error {
	device, err := s.findDevice(ctx, variable)
	if err != nil {
		return err
	}
	if target, _, _ := disk.ParseDevice(s.env[variable]); !s.hasWritten(device.Disk.Path) { // findDevice has parsed it.
		if err := s.checkMeaning(target.String()); err != nil {
			return err
		}
	}
	if err := s.mayChange(device.Disk.Path); err != nil {
		return err
	}
	root, unmount, err := s.mount(device, true)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(root, "etc")); err != nil && needsRoot && slices.ContainsFunc(device.Disk.Devices(), disk.Device.HoldsRoot) {
		return errors.Join(unmount(), fmt.Errorf("%s is %s, which has no /etc and so is not the root filesystem\n%s", variable, device.Path, device.Disk.Layout()))
	}
	return errors.Join(change(root), unmount())
}

// mounter mounts one partition of an image on dir, for writing.
type mounter func(d disk.Disk, partitions []disk.Partition, dir string) (found disk.Partition, unmount func() error, err error)

// edit lends change the partition of w's image that mount finds.
func (w *writtenDisk) edit(mount mounter, change func(*os.Root, disk.Partition) error) error {
	return editDisk(w.disk, w.pending.Partitions, mount, change)
}

func editDisk(d disk.Disk, partitions []disk.Partition, mount mounter, change func(*os.Root, disk.Partition) error) error {
	dir, err := os.MkdirTemp("", "image")
	if err != nil {
		return err
	}
	defer os.Remove(dir)
	partition, unmount, err := mount(d, partitions, dir)
	if err != nil {
		return err
	}
	// os.Root keeps a link in the image from leading a write out of it.
	root, err := os.OpenRoot(dir)
	if err == nil {
		err = errors.Join(change(root, partition), root.Close())
	}
	return errors.Join(err, unmount())
}
