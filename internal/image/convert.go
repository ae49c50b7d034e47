package image

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"sync"

	"github.com/ingot/ingot/internal/image/fat"
	"github.com/ingot/ingot/internal/installer/disk"
)

// conversion fits an image to a disk with larger sectors. It keeps the EFI system partition
// as that streams past, since only the whole of it can be laid out again.
type conversion struct {
	// esp has no size if there is none.
	esp disk.Partition

	mu sync.Mutex
	// blocks are those of esp that are not all zeros, by their number within it.
	blocks map[int64][]byte
}

const keptBlock = 4096

func newConversion(table *disk.Table) *conversion {
	esp, _ := table.ESP()
	return &conversion{esp: esp.Partition, blocks: map[int64][]byte{}}
}

// keep takes data of the image that starts at a multiple of keptBlock.
func (c *conversion) keep(offset int64, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	end := min(offset+int64(len(data)), c.esp.Start+c.esp.Size)
	for at := max(offset, c.esp.Start); at < end; at += keptBlock {
		if block := data[at-offset : min(at+keptBlock, end)-offset]; bytes.Count(block, []byte{0}) < len(block) {
			c.blocks[(at-c.esp.Start)/keptBlock] = bytes.Clone(block)
		}
	}
	if len(c.blocks)*keptBlock > fat.MaxContent {
		return fmt.Errorf("its EFI system partition holds more than the %d MiB that can be converted to the disk's sector size", fat.MaxContent>>20)
	}
	return nil
}

// ReadAt reads the partition as the image has it.
func (c *conversion) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	for at, end := offset, offset+int64(len(p)); at < end; at += keptBlock - at%keptBlock {
		if block := c.blocks[at/keptBlock]; int64(len(block)) > at%keptBlock {
			copy(p[at-offset:], block[at%keptBlock:])
		}
	}
	return len(p), nil
}

// finish writes what the stream could not: the table's entries, and the EFI system partition.
func (c *conversion) finish(p *Pending) error {
	extents := p.table.PrimaryEntries()
	laidOut, err := layOutESP(c, c.esp, p.table.SectorSize)
	if err != nil {
		return err
	}
	offset := c.esp.Start
	for part := range slices.Chunk(laidOut, maxChunkSize) {
		extents = append(extents, disk.Extent{Offset: offset, Data: part})
		offset += int64(len(part))
	}
	return p.writeTable(extents)
}

// layOutESP returns nothing for a partition that has no filesystem yet.
func layOutESP(content io.ReaderAt, esp disk.Partition, sectorSize int64) (laidOut []byte, err error) {
	filesystem, err := fat.Read(content, esp.Size)
	if errors.Is(err, fat.ErrNotFAT) {
		return nil, nil
	}
	if err == nil {
		laidOut, err = filesystem.LayOut(esp.Size, sectorSize)
	}
	if err != nil {
		return nil, fmt.Errorf("its EFI system partition cannot be converted to the disk's sector size: %w", err)
	}
	return laidOut, nil
}

// CheckSectors returns why the image would not boot from a disk with that sector size. Write finds some of that only afterwards.
func (c *Contents) CheckSectors(sectorSize int64) error {
	table, err := c.table.For(sectorSize)
	if err != nil || table == c.table {
		return err
	}
	for _, p := range table.Partitions {
		if err := disk.CheckBlocks(io.NewSectionReader(c.image, p.Start, p.Size), sectorSize); err != nil {
			return fmt.Errorf("partition %d: %w", p.Number, err)
		}
	}
	esp, _ := table.ESP()
	_, err = layOutESP(io.NewSectionReader(c.image, esp.Start, esp.Size), esp.Partition, sectorSize)
	return err
}

// mbrPartitionID matches the name of an MBR's partition, which no GPT can keep.
var mbrPartitionID = regexp.MustCompile(`(?i)PARTUUID="?[0-9a-f]{8}-[0-9a-f]{2}\b`)

// CheckConvertedBoots returns why an image that has to be converted would not start afterwards.
func (c *Contents) CheckConvertedBoots(sectorSize int64, underBIOS bool) error {
	switch {
	case sectorSize == c.table.SectorSize:
		return nil
	case underBIOS:
		return fmt.Errorf("only UEFI boots from a sector size of %d bytes, and the machine has started by its BIOS: choose UEFI in the firmware's setup", sectorSize)
	case c.ESP() == nil:
		return fmt.Errorf("only UEFI boots from a sector size of %d bytes, and it has no EFI system partition: use another disk or image", sectorSize)
	}
	root := c.Root()
	if root == nil {
		return nil
	}
	for _, name := range []string{"etc/fstab", "boot/grub/grub.cfg"} {
		text, _ := fs.ReadFile(root, name) // An image may have neither.
		if id := mbrPartitionID.Find(text); id != nil {
			return fmt.Errorf("its /%s has %s, which a conversion to that sector size changes: name the filesystem by its UUID or label", name, id)
		}
	}
	return nil
}

// ESP returns the files of the EFI system partition, or nil if there is none that can be read.
func (c *Contents) ESP() fs.FS {
	esp, _ := c.table.ESP()
	filesystem, err := fat.Read(io.NewSectionReader(c.image, esp.Start, esp.Size), esp.Size)
	if err != nil {
		return nil
	}
	return filesystem.Files()
}
