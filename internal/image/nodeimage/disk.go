package nodeimage

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"

	"github.com/diskfs/go-diskfs/partition/gpt"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/layer"
)

const (
	sectorSize = 512
	mib        = 1 << 20

	// Each partition ends where the next begins. The root is last, so that it can grow.
	manifestOffset = 1 * mib
	biosOffset     = layer.HeadSize
	espOffset      = 4 * mib
	rootOffset     = 68 * mib
	// tailSize leaves room for the backup partition table.
	tailSize = mib

	// Places in GRUB's boot sector, and in the first sector of its core image.
	grubCoreSector = 0x5c
	grubDriveCheck = 0x66
	grubNextSector = 0x1f4
)

var rootTypes = map[arch.Arch]gpt.Type{arch.AMD64: gpt.LinuxRootX86_64, arch.ARM64: gpt.LinuxRootArm64}

// finishDisk adds the manifest and the partition table to a disk that ends with its root filesystem.
func finishDisk(disk *os.File, manifest layer.Manifest) error {
	info, err := disk.Stat()
	if err != nil {
		return err
	}
	rootEnd := info.Size()
	if err := disk.Truncate(rootEnd + tailSize); err != nil {
		return err
	}
	manifestJSON, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	writes := map[int64][]byte{manifestOffset: manifestJSON}
	if manifest.Arch() == arch.AMD64 {
		// This is what grub-install does on a device.
		writes[grubCoreSector] = binary.LittleEndian.AppendUint64(nil, biosOffset/sectorSize)
		writes[biosOffset+grubNextSector] = binary.LittleEndian.AppendUint64(nil, biosOffset/sectorSize+1)
		// Two no-ops turn on a check for BIOSes that misreport the boot drive.
		writes[grubDriveCheck] = []byte{0x90, 0x90}
	}
	for offset, content := range writes {
		if _, err := disk.WriteAt(content, offset); err != nil {
			return err
		}
	}

	table := gpt.Table{LogicalSectorSize: sectorSize, PhysicalSectorSize: sectorSize, ProtectiveMBR: true}
	add := func(name string, kind gpt.Type, start, end int64) {
		table.Partitions = append(table.Partitions, &gpt.Partition{
			Index: len(table.Partitions) + 1,
			Name:  name,
			Type:  kind,
			Start: uint64(start / sectorSize),
			End:   uint64(end/sectorSize - 1),
		})
	}
	add("manifest", layer.PartitionType, manifestOffset, biosOffset)
	// On arm64 it stays empty, and gives the root the same number.
	add("bios", gpt.BIOSBoot, biosOffset, espOffset)
	add("esp", gpt.EFISystemPartition, espOffset, rootOffset)
	add("root", rootTypes[manifest.Arch()], rootOffset, rootEnd)
	if err := table.Write(disk, rootEnd+tailSize); err != nil {
		return fmt.Errorf("writing the partition table: %w", err)
	}
	return nil
}
