// Package bootentry gives UEFI firmware a boot entry for a newly written disk, and tells whether Secure Boot would start that.
package bootentry

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/u-root/u-root/pkg/efivarfs"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/disk"
)

// ErrNotForUEFI means that a disk has nothing that UEFI firmware could start.
var ErrNotForUEFI = errors.New("the machine boots by UEFI, and the image does not")

// Entry is a boot entry that Add made.
type Entry struct {
	// Name is such as Boot0004.
	Name string
	// Loader is the path in the EFI system partition, such as \EFI\ubuntu\shimx64.efi.
	Loader string
}

// UnderUEFI tells whether the running kernel was started by UEFI firmware.
func UnderUEFI() bool {
	_, err := os.Stat("/sys/firmware/efi")
	return err == nil
}

// Add makes the firmware boot these disks, which are one or a mirror's, ahead of any other. It replaces the entries
// of an earlier Add, changes no other entry and no byte of a disk, and returns the entry of the first.
func Add(disks ...disk.Disk) (entry Entry, err error) {
	options := make([][]byte, len(disks))
	for i, d := range slices.Backward(disks) {
		if options[i], entry.Loader, err = optionFor(d); err != nil {
			return Entry{}, err
		}
	}
	err = withVariables(func(variables efivarfs.EFIVar) (err error) {
		entry.Name, err = store(variables, options...)
		return err
	})
	return entry, err
}

func optionFor(d disk.Disk) (option []byte, loader string, err error) {
	table, err := disk.TableOf(d.Path)
	if err != nil {
		return nil, "", err
	}
	esp, found := table.ESP()
	if !found {
		return nil, "", fmt.Errorf("%w: it has no EFI system partition", ErrNotForUEFI)
	}
	err = disk.InspectESP(d, table.Partitions, esp, func(files fs.FS) (err error) {
		loader, err = findLoader(files, arch.Host)
		return err
	})
	if err != nil {
		return nil, "", fmt.Errorf("partition %d: %w", esp.Number, err)
	}
	return diskOption(esp, loader), loader, nil
}

// StartNext has the firmware start the entry of Add at its next boot, without trying the network or a stick first.
func StartNext() error {
	return withVariables(func(variables efivarfs.EFIVar) error {
		m, err := readMenu(variables)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(m.order, m.isOwn)
		if i < 0 {
			return errors.New("the firmware has no boot entry of Ingot's")
		}
		return variables.Set(global("BootNext"), lasting, fromWords(m.order[i:][:1]))
	})
}

func withVariables(use func(efivarfs.EFIVar) error) error {
	dir, err := os.MkdirTemp("", "efivars")
	if err != nil {
		return err
	}
	defer os.Remove(dir)
	if err := unix.Mount("efivarfs", dir, "efivarfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("the firmware gives no access to its variables: %w", err)
	}
	variables, err := efivarfs.NewPath(dir)
	if err == nil {
		err = use(variables)
	}
	return errors.Join(err, unix.Unmount(dir, unix.MNT_DETACH))
}

// findLoader prefers the OS's own folder to the fallback path, from which a shim
// would add a second entry and put that ahead of the network.
func findLoader(esp fs.FS, a arch.Arch) (string, error) {
	suffix := a.UEFI() + ".efi"
	// FAT keeps a name's case and ignores it.
	files, _ := fs.Glob(esp, "[Ee][Ff][Ii]/*/*")
	for _, name := range []string{"shim", "grub", "systemd-boot", "boot"} {
		for _, file := range files {
			inFallback := strings.EqualFold(path.Base(path.Dir(file)), "boot")
			if strings.EqualFold(path.Base(file), name+suffix) && inFallback == (name == "boot") {
				return `\` + strings.ReplaceAll(file, "/", `\`), nil
			}
		}
	}
	return "", fmt.Errorf(`%w: it has no shim, GRUB, systemd-boot or \EFI\BOOT\BOOT%s`, ErrNotForUEFI, strings.ToUpper(suffix))
}
