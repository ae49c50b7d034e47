// Package ipxe takes firmware through a stock build of iPXE to a Linux kernel.
// It chooses a loader for each firmware, writes the scripts, and serves both.
package ipxe

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// loaderName keeps other files in a loader's folder private.
var loaderName = regexp.MustCompile(`^[\w+-][\w.+-]{0,63}\.(efi|k{0,3}pxe|lkrn|0)$`)

// Firmware is a CPU with a kind of firmware: what a loader is built for.
type Firmware int

// The kinds of firmware that iPXE's loaders are chosen for.
const (
	Unsupported Firmware = iota
	BIOS
	UEFIx86
	UEFIx64
	UEFIArm64
)

var firmwareNames = [...]string{"unsupported firmware", "x86 BIOS", "32-bit x86 UEFI", "x86-64 UEFI", "arm64 UEFI"}

func (f Firmware) String() string { return firmwareNames[f] }

// FirmwareOf reads the architecture code of DHCP's option 93.
func FirmwareOf(arch uint16) Firmware {
	switch arch {
	case 0, 20:
		return BIOS
	case 6, 15:
		return UEFIx86
	case 7, 9, 16:
		return UEFIx64
	case 11, 19:
		return UEFIArm64
	default:
		return Unsupported
	}
}

// LoaderNames lists the files that suit f, the best first. That is the one that
// keeps to the firmware's own driver, which has just been seen to work. On top
// of another iPXE, it is the one that brings its own drivers.
func (f Firmware) LoaderNames(overIPXE bool) []string {
	switch {
	case f == BIOS && overIPXE:
		return []string{"ipxe.pxe", "undionly.kpxe"}
	case f == BIOS:
		return []string{"undionly.kpxe", "ipxe.pxe"}
	case f == UEFIx86:
		return []string{"ipxe-i386.efi"}
	case f == UEFIx64 && overIPXE:
		return []string{"ipxe.efi", "ipxe-amd64.efi", "snponly.efi", "snp.efi", "snp-x86_64.efi"}
	case f == UEFIx64:
		return []string{"snponly.efi", "snp.efi", "snp-x86_64.efi", "ipxe.efi", "ipxe-amd64.efi"}
	case f == UEFIArm64:
		return []string{"snp-arm64.efi", "ipxe-arm64.efi"}
	default:
		return nil
	}
}

// Loaders is the set of loaders in some folders, as it was when they were read.
type Loaders struct {
	// folders maps names to paths, for each folder.
	folders []map[string]string
}

// ReadLoaders looks for loaders in dirs. An earlier folder's win over a later one's.
func ReadLoaders(dirs ...string) (*Loaders, error) {
	loaders := &Loaders{}
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("look for iPXE loaders: %w", err)
		}
		folder := map[string]string{}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			// Distributions ship loaders as links, so those are followed.
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && loaderName.MatchString(entry.Name()) {
				folder[entry.Name()] = path
			}
		}
		loaders.folders = append(loaders.folders, folder)
	}
	return loaders, nil
}

// Choose returns the first of names in the first folder that has any of them.
func (l *Loaders) Choose(names ...string) (name string, found bool) {
	for _, folder := range l.folders {
		for _, name := range names {
			if folder[name] != "" {
				return name, true
			}
		}
	}
	return "", false
}

// Open returns the loader of that name from the first folder that has it.
func (l *Loaders) Open(name string) (*os.File, error) {
	for _, folder := range l.folders {
		if path := folder[name]; path != "" {
			return os.Open(path)
		}
	}
	return nil, fmt.Errorf("loader %q: %w", name, fs.ErrNotExist)
}
