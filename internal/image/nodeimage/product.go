package nodeimage

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/debian"
)

// The values of Options.OS.
const (
	Debian = "debian"
	Ubuntu = "ubuntu"
)

// LayerSuffix ends the name of a Kubernetes layer's archive.
const LayerSuffix = ".tar.zst"

const maxPackages = 200

// packageName follows Debian's policy, less a final hyphen, which tells apt to remove.
var packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]{0,98}[a-z0-9+]$`)

func (o Options) arch() arch.Arch { return cmp.Or(o.Arch, arch.AMD64) }

// product names the folder of the recipe that goes with the shared one.
func (o Options) product() string {
	if o.LayerOnly {
		return "layer"
	}
	return "disk"
}

func (o Options) release() debian.Release {
	release := debian.Stable()
	if o.OS == Ubuntu {
		release = debian.Ubuntu()
	}
	release.Mirror, release.Arch = o.Mirror, o.arch()
	return release
}

func (o Options) checkProduct() error {
	var faults []error
	switch {
	case cmp.Or(o.OS, Debian) == Debian:
	case o.OS != Ubuntu:
		faults = append(faults, fmt.Errorf("cannot build the operating system %.40q: choose %s or %s", o.OS, Debian, Ubuntu))
	case o.LayerOnly:
		faults = append(faults, errors.New("one layer serves every operating system: leave out --os"))
	case o.ForEmulation:
		faults = append(faults, errors.New("only Debian can be tuned for emulation: leave out --os or --for-emulation"))
	}
	if o.LayerOnly && len(o.Packages) > 0 {
		faults = append(faults, errors.New("a layer holds no packages: leave out --package or --layer-only"))
	}
	if o.LayerOnly && !strings.HasSuffix(o.Output, LayerSuffix) {
		faults = append(faults, fmt.Errorf("a layer is an archive, and %.80q is not the name of one: give one such as layer%s", o.Output, LayerSuffix))
	}
	if len(o.Packages) > maxPackages {
		return errors.Join(append(faults, fmt.Errorf("%d extra packages are more than the limit of %d", len(o.Packages), maxPackages))...)
	}
	for _, name := range o.Packages {
		if !packageName.MatchString(name) {
			faults = append(faults, fmt.Errorf("%.40q is not the name of a package: give one name for each --package, such as open-iscsi", name))
		}
	}
	return errors.Join(append(faults, debian.CheckMirror(o.Mirror))...)
}

// unpackedPackages are fetched for the recipe, and not installed.
func (o Options) unpackedPackages() []string {
	if o.LayerOnly {
		return nil
	}
	return debian.SignedLoaderPackages(o.arch())
}

func (o Options) packages(assembleImages bool) []string {
	names := []string{"runc", "containernetworking-plugins", "iproute2", "iptables", "nftables", "conntrack", "ethtool", "busybox-static"}
	if assembleImages {
		names = append(names, "etcd-server", "catatonit")
	}
	if o.LayerOnly {
		return append(names, "patchelf")
	}
	names = append(names,
		"mdadm", "mtools", "e2fsprogs", "zstd", "initramfs-tools",
		"systemd-sysv", "systemd-resolved", "systemd-timesyncd", "udev", "dbus",
		"cloud-init", "netplan.io", "openssh-server", "sudo", "ca-certificates",
		"apparmor", "keepalived", "etcd-client", "curl", "iputils-ping", "less", "nano")
	kernel := "linux-image-" + o.arch().String()
	switch {
	case o.OS == Ubuntu:
		// Its systemd includes systemd-repart, and its kernel brings the firmware.
		names = append(names, "linux-image-generic")
	case o.ForEmulation:
		names = append(names, kernel, "systemd-repart")
	default:
		names = append(append(names, kernel, "systemd-repart"), debian.FirmwarePackages()...)
	}
	if o.arch() == arch.AMD64 {
		names = append(names, "grub-pc-bin")
		if !o.ForEmulation {
			names = append(names, "intel-microcode", "amd64-microcode")
		}
	}
	return append(names, o.Packages...)
}
