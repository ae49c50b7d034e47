package systemdisk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ingot/ingot/internal/installer/bootentry"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/mirror"
	"github.com/ingot/ingot/internal/installer/volumedisk"
	"github.com/ingot/ingot/internal/node/program"
)

// Add makes the disk of that name the second of the running node's mirror, and returns once it has all the data.
// The disk must be blank, unless it may be erased.
func Add(ctx context.Context, name string, mayErase bool, out io.Writer) error {
	a, err := rootArray("/")
	if err != nil {
		return err
	}
	if a.isWhole() {
		return errors.New("the mirror has both its disks: to replace one that still works, first take it out with `mdadm --fail`")
	}
	if a.isRebuilding() {
		return errors.New("the mirror is taking a disk in already: /proc/mdstat shows how far it is")
	}
	good, table, err := a.source()
	if err != nil {
		return err
	}
	fresh, err := chooseNew(ctx, name, mayErase)
	if err != nil {
		return err
	}
	if err := checkFit(table, good, fresh); err != nil {
		return err
	}
	// A member that has failed is still held, and may be the very disk that comes back.
	if err := program.Run(ctx, "mdadm", a.device(), "--remove", "failed", "--remove", "detached"); err != nil {
		return err
	}
	fmt.Fprintf(out, "copying %s to %s; do not restart the node until that is done\n", good, fresh)
	member, err := partition(ctx, table, good, fresh)
	if err != nil {
		return err
	}
	if err := program.Run(ctx, "mdadm", a.device(), "--add", member); err != nil {
		return err
	}
	if bootentry.UnderUEFI() {
		if _, err := bootentry.Add(good, fresh); err != nil {
			fmt.Fprintf(out, "warning: the firmware has no boot entry for %s: %v; add it in the firmware's setup\n", fresh.Path, err)
		}
	}
	if err := a.awaitCopy(ctx); err != nil {
		return err
	}
	fmt.Fprintln(out, "the mirror is whole; name the new disk in hardware.csv before this machine is next installed")
	return nil
}

func (a array) source() (disk.Disk, *disk.Table, error) {
	for _, d := range disk.Writable() {
		if slices.Contains(a.goodDisks(), d.Path) {
			table, err := disk.TableOf(d.Path)
			return d, table, err
		}
	}
	return disk.Disk{}, nil, errors.New("the mirror has no working disk to copy")
}

func chooseNew(ctx context.Context, name string, mayErase bool) (disk.Disk, error) {
	target, err := disk.ParseTarget(name)
	if err != nil {
		return disk.Disk{}, err
	}
	d, err := disk.Choose(ctx, target, disk.ChooseOptions{Fix: "give one of the names below"})
	if err != nil {
		return d, err
	}
	switch holdsData, err := d.HoldsData(); {
	case err != nil:
		return d, err
	case volumedisk.HoldsVolumes(d):
		return d, fmt.Errorf("%s holds local volumes: name another disk", d)
	case holdsData && !mayErase:
		return d, fmt.Errorf("%s holds data, so it is left as it is: to erase it, run `ingot-node add-disk --erase %s`", d, target)
	}
	return d, nil
}

func checkFit(table *disk.Table, good, fresh disk.Disk) error {
	root := table.Last()
	switch least := root.Start + root.Size + table.Overhead(); {
	case fresh.Path == good.Path:
		return fmt.Errorf("%s is the disk that the node runs on: name the new one", fresh)
	case fresh.SectorSize() != good.SectorSize():
		return fmt.Errorf("%s has sectors of %d bytes, and the mirror needs %d: use another disk", fresh, fresh.SectorSize(), good.SectorSize())
	case fresh.Size < least:
		return fmt.Errorf("%s is too small: use a disk of at least %s (%d bytes)", fresh, humanize.Bytes(uint64(least)), least)
	}
	return nil
}

// partition gives fresh the loaders and the table of good, and returns the device of its empty root.
func partition(ctx context.Context, table *disk.Table, good, fresh disk.Disk) (string, error) {
	if err := disk.ErasePartitions(fresh.Path); err != nil {
		return "", err
	}
	loaders := mirror.Copy{From: good.Path, To: fresh.Path, Ranges: []mirror.Range{mirror.Loaders(table)}, Verify: true, Progress: func(_, _ int64) {}}
	if err := loaders.Run(ctx); err != nil {
		return "", err
	}
	if err := table.Twin().Store(fresh.Path); err != nil {
		return "", err
	}
	// udev reads a new table too, and meanwhile partitions come and go.
	_ = program.Run(ctx, "udevadm", "settle") // Expose mends what that has left undone.
	if err := disk.Expose(fresh, table.Partitions); err != nil {
		return "", err
	}
	for _, device := range fresh.Devices() {
		if device.Number == table.Last().Number {
			return device.Path, nil
		}
	}
	return "", fmt.Errorf("the kernel shows no root partition on %s", fresh.Path)
}

// awaitCopy allows for md to take a moment before it starts, and after it ends.
func (a array) awaitCopy(ctx context.Context) error {
	const idleLooks = 15
	idle := 0
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		if idle++; a.read("sync_action") != "idle" {
			idle = 0
		}
		if idle > idleLooks {
			return false, errors.New("the copy has stopped, and the mirror is still degraded: `dmesg` says why")
		}
		return a.isWhole(), nil
	})
}
