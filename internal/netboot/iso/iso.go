// Package iso makes HookOS into a disc image, which boots as a CD or from a USB stick, under UEFI with or
// without Secure Boot, and under a BIOS. Machines share one Base, and differ only in their kernel arguments.
package iso

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/ingot/ingot/internal/netboot/signed"
	"github.com/ingot/ingot/ipxe"
)

// The paths within the image.
const (
	kernelPath     = "/hookos/vmlinuz"
	initramfsPath  = "/hookos/initrd"
	grubScriptPath = "/boot/grub/grub.cfg"
	biosScriptPath = "/isolinux/isolinux.cfg"
	biosLoaderPath = "/isolinux/isolinux.bin"
	espPath        = "/boot/efi.img"
)

const (
	// scriptSize is the room of each loader's script, so that no machine's moves anything.
	scriptSize = 4096
	// maxArgs is what an x86 kernel takes, less what the loaders add.
	maxArgs = 1980
)

// Base is the image with empty scripts.
type Base struct {
	file *os.File
	size int64
	// The offsets of the two scripts.
	grubScript, biosScript int64
}

// Close frees the Base, and with it each image that was made of it.
func (b *Base) Close() error { return b.file.Close() }

// With returns the image that starts HookOS with args. It takes no room of its own.
func (b *Base) With(args []string) (*io.SectionReader, error) {
	line := strings.Join(args, " ")
	if err := ipxe.CheckText(line); err != nil {
		return nil, err
	}
	grub := fmt.Sprintf("linux %s %s\ninitrd %s\nboot\n", kernelPath, signed.Words(args...), initramfsPath)
	bios := fmt.Sprintf("default hookos\nlabel hookos\nlinux %s\ninitrd %s\nappend %s\n", kernelPath, initramfsPath, line)
	if len(line) > maxArgs || len(grub) > scriptSize {
		return nil, errors.New("its kernel arguments are too long for the ISO: shorten netboot.osie.kernelParams")
	}
	scripts := map[int64][]byte{b.grubScript: padded(grub), b.biosScript: padded(bios)}
	return io.NewSectionReader(overlay{b.file, scripts}, 0, b.size), nil
}

func padded(script string) []byte {
	return append([]byte(script), bytes.Repeat([]byte{'\n'}, scriptSize-len(script))...)
}

// overlay reads a file with some of its bytes replaced.
type overlay struct {
	under io.ReaderAt
	// patches are keyed by their offset.
	patches map[int64][]byte
}

func (o overlay) ReadAt(p []byte, offset int64) (int, error) {
	n, err := o.under.ReadAt(p, offset)
	for start, patch := range o.patches {
		from, to := max(start, offset), min(start+int64(len(patch)), offset+int64(n))
		if from < to {
			copy(p[from-offset:to-offset], patch[from-start:])
		}
	}
	return n, err
}
