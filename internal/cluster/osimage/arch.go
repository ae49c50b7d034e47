package osimage

import (
	"bytes"
	"context"
	"debug/pe"
	"encoding/binary"
	"slices"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/installer/disk"
)

const (
	sectorSize = 512
	// UEFI programs are looked for in the first espReach bytes of an EFI system
	// partition that starts within espLatest. Vendors put it near the start.
	espReach, espLatest = 4 << 20, 16 << 20
	maxProgramSize      = 4 << 20
)

// rootTypes are the GPT types of the Discoverable Partitions Specification.
var rootTypes = map[string]arch.Arch{
	"4f68bce3-e8cd-4db1-96e7-fbcaf984b709": arch.AMD64,
	"b921b045-1df0-41c3-af44-4c6f280d3fae": arch.ARM64,
}

var loaderMachines = map[uint16]arch.Arch{pe.IMAGE_FILE_MACHINE_AMD64: arch.AMD64, pe.IMAGE_FILE_MACHINE_ARM64: arch.ARM64}

// ArchOf returns the architecture of a packed image, or the zero value if its content does not tell.
func ArchOf(ctx context.Context, cache *image.Cache, packed image.Packed) arch.Arch {
	if head, err := image.Head(ctx, nil, packed.Path, layer.HeadSize); err == nil {
		if found := archOfStart(ctx, nil, packed.Path, head); found != "" {
			return found
		}
	}
	return packedRoot{cache, packed}.arch()
}

// archOfStart reads on past head if that does not tell, and UEFI programs are near.
func archOfStart(ctx context.Context, opener image.Opener, source string, head []byte) arch.Arch {
	found := archOfHead(head)
	if table, err := disk.ReadTable(head); err == nil && found == "" {
		if esp, has := table.ESP(); has && esp.Start <= espLatest {
			// A failure leaves it unknown, and the install checks it.
			head, _ = image.Head(ctx, opener, source, int(esp.Start)+espReach)
			return archOfHead(head)
		}
	}
	return found
}

// archOfHead believes the manifest, the root's type, the UEFI programs and
// the BIOS boot sector, in that order.
func archOfHead(head []byte) arch.Arch {
	if manifest, err := layer.ReadManifest(head); err == nil {
		return manifest.Arch()
	}
	table, err := disk.ReadTable(head)
	if err != nil {
		return ""
	}
	var found []arch.Arch
	for _, p := range table.Partitions {
		if a, isRoot := rootTypes[p.Type]; isRoot {
			found = append(found, a)
		}
	}
	if esp, has := table.ESP(); has && found == nil {
		size := int64(len(head))
		found = loaderArchs(head[min(esp.Start, size):min(esp.Start+esp.Size, size)])
	}
	switch found = slices.Compact(found); {
	case len(found) == 1:
		return found[0]
	case found == nil && bytes.Contains(head[:sectorSize], []byte("GRUB ")):
		return arch.AMD64
	}
	return ""
}

// loaderArchs returns the architecture of each UEFI program in a FAT filesystem.
// A file starts at a sector there, so its header is found without reading a folder.
func loaderArchs(filesystem []byte) (found []arch.Arch) {
	const headerPointer, signature = 0x3c, "PE\x00\x00"
	for sector := range slices.Chunk(filesystem, sectorSize) {
		if len(sector) < sectorSize || !bytes.HasPrefix(sector, []byte("MZ")) {
			continue
		}
		header := sector[min(binary.LittleEndian.Uint32(sector[headerPointer:]), sectorSize):]
		if machine, isPE := bytes.CutPrefix(header, []byte(signature)); isPE && len(machine) >= 2 {
			if a, known := loaderMachines[binary.LittleEndian.Uint16(machine)]; known {
				found = append(found, a)
			}
		}
	}
	return found
}

// arch returns the architecture of the system's own programs.
func (r packedRoot) arch() arch.Arch {
	for _, name := range []string{"/usr/bin/mount", "/usr/lib/systemd/systemd", "/usr/bin/bash"} {
		program, _ := r.cache.ReadSparse(r.packed, name, maxProgramSize) // The next one may be readable.
		if found := arch.OfProgram(bytes.NewReader(program)); found != "" {
			return found
		}
	}
	return ""
}
