// Package volumedisk finds the disk that a machine's row sets aside for local volumes. The installer only looks
// at it, and leaves its name in the OS. The node formats it, if it is blank.
package volumedisk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ingot/ingot/internal/installer/disk"
)

const (
	// Label marks the ext4 filesystem that fills such a disk.
	Label    = "ingot-volumes"
	nameFile = "etc/ingot/volume-disk"
)

// Find refuses a disk that is neither blank nor one for volumes already.
func Find(ctx context.Context, name string) (d disk.Disk, isBlank bool, err error) {
	target, err := disk.ParseLastingTarget(name)
	if err != nil {
		return d, false, err
	}
	if d, err = disk.Choose(ctx, target, disk.ChooseOptions{Fix: "put one of the names below in the volume_disk column of hardware.csv"}); err != nil {
		return d, false, err
	}
	holdsData, err := d.HoldsData()
	if err == nil && holdsData && !HoldsVolumes(d) {
		err = fmt.Errorf("%s holds data that is not Ingot's volumes, and only a blank disk is formatted: "+
			"name another, or erase that one with `blkdiscard --zeroout`", d)
	}
	return d, !holdsData, err
}

// HoldsVolumes is false for a disk that cannot be read.
func HoldsVolumes(d disk.Disk) bool {
	const labelOffset, labelSize = 1024 + 120, 16
	device, err := os.Open(d.Path)
	if err != nil {
		return false
	}
	defer device.Close()
	label := make([]byte, labelSize)
	_, err = device.ReadAt(label, labelOffset)
	return err == nil && disk.Filesystem(device) == "ext4" && string(bytes.TrimRight(label, "\x00")) == Label
}

// Plant leaves the disk's name in an OS. With no name it does nothing.
func Plant(root *os.Root, name string) error {
	if name == "" {
		return nil
	}
	return errors.Join(root.MkdirAll(path.Dir(nameFile), 0o755), root.WriteFile(nameFile, []byte(name+"\n"), 0o644))
}

// NameIn returns what Plant has left in the OS at root, or "".
func NameIn(root string) (string, error) {
	name, err := os.ReadFile(filepath.Join(root, nameFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(name)), err
}
