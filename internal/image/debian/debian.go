// Package debian holds what HookOS and node images share about their source:
// the Debian release, the way to fetch it, and the firmware that servers need.
package debian

import "github.com/ingot/ingot/internal/base/arch"

// Suite is the Debian release that Ingot builds from, whatever the host runs.
const Suite = "trixie"

// Components returns the parts of the archive that Ingot takes packages from.
func Components() []string {
	return []string{"main", "non-free-firmware"}
}

// FirmwarePackages returns the packages that hold firmware for wired NICs and
// storage controllers.
func FirmwarePackages() []string {
	return []string{
		"firmware-bnx2",
		"firmware-bnx2x",
		"firmware-cavium",
		"firmware-intel-misc", // ice, e100
		"firmware-linux-free",
		"firmware-misc-nonfree", // tg3, cxgb4
		"firmware-myricom",
		"firmware-netronome",
		"firmware-netxen",
		"firmware-qlogic",
		"firmware-realtek",
	}
}

// SignedLoaderPackages returns the packages of shim and GRUB, which firmware starts with Secure Boot on.
func SignedLoaderPackages(a arch.Arch) []string {
	return []string{"shim-signed", "grub-efi-" + a.String() + "-signed"}
}
