package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"
)

// Mount shows a file or folder of the host in the container.
type Mount struct {
	// Source is made, as a folder, if it is missing.
	Source, Target string
	ReadOnly       bool
}

var volumeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

// ParseVolumes reads Docker's SOURCE:TARGET[:OPTIONS]. A SOURCE that is a name
// stands for a folder in namedDir. Of two with one TARGET the later counts.
func ParseVolumes(volumes []string, namedDir string) ([]Mount, error) {
	var (
		mounts []Mount
		faults []error
	)
	for _, volume := range volumes {
		parts := strings.Split(volume, ":")
		if len(parts) == 1 && filepath.IsAbs(volume) {
			continue // It would last no longer than the root does.
		}
		if len(parts) < 2 || len(parts) > 3 || !filepath.IsAbs(parts[1]) || !filepath.IsAbs(parts[0]) && !volumeName.MatchString(parts[0]) {
			faults = append(faults, fmt.Errorf("the volume %q is not /SOURCE:/TARGET or NAME:/TARGET, with :ro after it or not", volume))
			continue
		}
		mount := Mount{Source: parts[0], Target: filepath.Clean(parts[1]), ReadOnly: len(parts) == 3 && slices.Contains(strings.Split(parts[2], ","), "ro")}
		if !filepath.IsAbs(mount.Source) {
			mount.Source = filepath.Join(namedDir, mount.Source)
		}
		mounts = append(slices.DeleteFunc(mounts, func(m Mount) bool { return m.Target == mount.Target }), mount)
	}
	// A folder goes on before those within it.
	slices.SortFunc(mounts, func(a, b Mount) int { return strings.Compare(a.Target, b.Target) })
	return mounts, errors.Join(faults...)
}

func enterRoot(root string, mounts []Mount) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("parting from the host's mounts: %w", err)
	}
	if err := unix.Mount(root, root, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("mounting %s: %w", root, err)
	}
	proc, err := mountPoint(root, "/proc", true)
	if err == nil {
		err = unix.Mount("proc", proc, "proc", 0, "")
	}
	if err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	for _, mount := range append([]Mount{{Source: "/dev", Target: "/dev"}, {Source: "/sys", Target: "/sys"}}, mounts...) {
		if err := mount.bind(root); err != nil {
			return fmt.Errorf("mounting %s on %s: %w", mount.Source, mount.Target, err)
		}
	}
	// Boot loaders' installers look for this. A machine with a BIOS has no such folder.
	_ = unix.Mount("efivarfs", filepath.Join(root, "sys/firmware/efi/efivars"), "efivarfs", 0, "")
	// The host's root is an initramfs, from which pivot_root cannot part.
	if err := os.Chdir(root); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return fmt.Errorf("making %s the root: %w", root, err)
	}
	return os.NewSyscallError("chroot", unix.Chroot("."))
}

func (m Mount) bind(root string) error {
	source, err := os.Stat(m.Source)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(m.Source, 0o755)
	}
	if err != nil {
		return err
	}
	target, err := mountPoint(root, m.Target, source == nil || source.IsDir())
	if err != nil {
		return err
	}
	if err := unix.Mount(m.Source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil || !m.ReadOnly {
		return err
	}
	return unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
}

// mountPoint returns the place of target in root, which it makes if need be.
func mountPoint(root, target string, folder bool) (string, error) {
	place, err := securejoin.SecureJoin(root, target)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(place); err == nil {
		return place, nil
	}
	if folder {
		return place, os.MkdirAll(place, 0o755)
	}
	return place, errors.Join(os.MkdirAll(filepath.Dir(place), 0o755), os.WriteFile(place, nil, 0o644))
}
