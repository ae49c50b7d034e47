package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/ingot/ingot/internal/installer/bootentry"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/grub"
)

// kexecHost is a Host that can start another kernel without the firmware.
type kexecHost interface {
	// LoadKernel takes nil for no initrd.
	LoadKernel(kernel, initrd *os.File, commandLine string) error
	Kexec() error
}

// filesystems are the mount points of a disk's filesystems, the likeliest first.
type filesystems []string

// kexec loads the kernel now, so that a fault in it still fails the action.
func (s *step) kexec(ctx context.Context) (err error) {
	host, ok := s.host.(kexecHost)
	if !ok {
		return errors.New("this host cannot kexec: use the reboot action")
	}
	device, err := s.findDevice(ctx, "BLOCK_DEVICE")
	if err != nil {
		return err
	}
	root, unmount, err := s.mount(device, false)
	if err != nil {
		return err
	}
	kernel, err := loadFrom(host, device, root, unmount, s.env)
	// Lockdown lets only a kernel with HookOS's own signature be loaded, and the firmware may trust others.
	if errors.Is(err, errNotLoaded) && bootentry.ReadSecureBoot().On {
		s.note(ctx, "Secure Boot keeps HookOS from loading the disk's kernel, so the machine reboots instead")
		return s.leaveBy(s.restart)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, device.Disk.Layout())
	}
	s.note(ctx, "loaded the kernel %s", kernel)
	return s.leaveBy(host.Kexec)
}

// loadFrom loads the kernel of the OS whose device is mounted at root, and unmounts that. It returns the kernel's path.
func loadFrom(host kexecHost, device disk.Device, root string, unmount func() error, env map[string]string) (kernel string, err error) {
	mounted, unmounts := filesystems{root}, []func() error{unmount}
	// One of the others may be /boot.
	for _, other := range device.Disk.Devices() {
		if kind := other.Filesystem(); kind != "" && other.Number != device.Number {
			if dir, unmount, err := other.Mount(kind, false); err == nil {
				mounted, unmounts = append(mounted, dir), append(unmounts, unmount)
			}
		}
	}
	kernel, err = mounted.loadKernel(host, env)
	for _, unmount := range unmounts {
		err = errors.Join(err, unmount())
	}
	return kernel, err
}

var errNotLoaded = errors.New("cannot be loaded")

func (f filesystems) loadKernel(host kexecHost, env map[string]string) (name string, err error) {
	entry := grub.Entry{Kernel: env["KERNEL_PATH"]}
	if entry.Kernel == "" {
		if entry, f, err = f.defaultEntry(env["GRUBCFG_PATH"]); err != nil {
			return "", fmt.Errorf("%w: set GRUBCFG_PATH, or KERNEL_PATH, INITRD_PATH and CMD_LINE", err)
		}
	}
	if env["INITRD_PATH"] != "" {
		entry.Initrds = []string{env["INITRD_PATH"]}
	}
	stored, err := f.open(entry.Kernel)
	if err != nil {
		return "", err
	}
	defer stored.Close()
	kernel, err := tempFile(func(w io.Writer) error { return unpackKernel(w, stored) })
	if err != nil {
		return "", fmt.Errorf("%s cannot be unpacked (%w): use the reboot action", entry.Kernel, err)
	}
	defer kernel.Close()
	var initrd *os.File
	if len(entry.Initrds) > 0 {
		if initrd, err = f.join(entry.Initrds); err != nil {
			return "", err
		}
		defer initrd.Close()
	}
	if err := host.LoadKernel(kernel, initrd, cmp.Or(env["CMD_LINE"], entry.CommandLine)); err != nil {
		return "", fmt.Errorf("%s %w (%w): check that it is a Linux kernel for this machine, or use the reboot action", entry.Kernel, errNotLoaded, err)
	}
	return path.Join("/", entry.Kernel), nil
}

// defaultEntry also returns the filesystems with that of GRUB's configuration first.
func (f filesystems) defaultEntry(configured string) (grub.Entry, filesystems, error) {
	names := []string{"boot/grub/grub.cfg", "boot/grub2/grub.cfg"}
	if configured != "" {
		names = []string{configured}
	}
	root, place, found := f.find(names...)
	if !found {
		return grub.Entry{}, nil, fmt.Errorf("the disk has no %s", strings.Join(names, " or "))
	}
	files, err := os.OpenRoot(root)
	if err != nil {
		return grub.Entry{}, nil, err
	}
	defer files.Close()
	name := strings.TrimPrefix(place, root+"/")
	entry, err := grub.Default(files.FS(), name)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return entry, slices.Concat(filesystems{root}, f), err
}

// find looks for a file on each filesystem, both as the root and as /boot.
func (f filesystems) find(names ...string) (root, place string, found bool) {
	for _, root := range f {
		for _, name := range names {
			name = path.Join("/", name)
			for _, name := range []string{name, strings.TrimPrefix(name, "/boot/")} {
				place, joinErr := securejoin.SecureJoin(root, name)
				if info, err := os.Stat(place); joinErr == nil && err == nil && info.Mode().IsRegular() {
					return root, place, true
				}
			}
		}
	}
	return "", "", false
}

func (f filesystems) open(name string) (*os.File, error) {
	_, place, found := f.find(name)
	if !found {
		return nil, fmt.Errorf("the disk has no file %s", path.Join("/", name))
	}
	return os.Open(place)
}

// join returns the initrds as one file, which is how the kernel takes microcode and the rest.
func (f filesystems) join(initrds []string) (*os.File, error) {
	if len(initrds) == 1 {
		return f.open(initrds[0])
	}
	return tempFile(func(joined io.Writer) error {
		for _, name := range initrds {
			if err := f.appendTo(joined, name); err != nil {
				return err
			}
		}
		return nil
	})
}

// tempFile returns a nameless file with what fill writes.
func tempFile(fill func(io.Writer) error) (*os.File, error) {
	file, err := os.CreateTemp("", "kexec")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	// The kernel refuses a file that is open for writing.
	if err := errors.Join(fill(file), file.Close()); err != nil {
		return nil, err
	}
	return os.Open(file.Name())
}

func (f filesystems) appendTo(joined io.Writer, name string) error {
	const alignment = 4
	part, err := f.open(name)
	if err != nil {
		return err
	}
	defer part.Close()
	size, copyErr := io.Copy(joined, part)
	_, padErr := joined.Write(make([]byte, (alignment-size%alignment)%alignment))
	return errors.Join(copyErr, padErr)
}
