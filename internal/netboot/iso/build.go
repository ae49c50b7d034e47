package iso

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	diskfile "github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat16"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"github.com/diskfs/go-diskfs/partition/mbr"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/netboot/signed"
)

const (
	discSector  = 2048
	stickSector = 512
	espSize     = 8 << 20
	// Some programs that write sticks want whole cylinders.
	cylinder = 1 << 20
	// biosLoadSectors is all that some BIOSes can load. ISOLINUX then reads the rest of itself.
	biosLoadSectors = 4
	// hybridLoaderSector is where ISOLINUX's boot sector looks for the place of its loader.
	hybridLoaderSector = 432
)

// Build makes the Base of the HookOS in dir. It keeps that in a nameless file in scratch.
func Build(dir string, a arch.Arch, scratch string) (*Base, error) {
	if err := os.MkdirAll(scratch, 0o755); err != nil {
		return nil, err
	}
	work, err := os.MkdirTemp(scratch, "iso-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	file, err := os.Create(filepath.Join(work, "hook.iso"))
	if err != nil {
		return nil, err
	}
	b := &builder{Base: &Base{file: file}, hookOS: dir, arch: a, tree: filepath.Join(work, "tree")}
	for _, step := range []func() error{b.fillTree, b.writeESP, b.writeDisc, b.findScripts, b.writeMBR} {
		if err := step(); err != nil {
			return nil, errors.Join(fmt.Errorf("making HookOS's ISO: %w", err), file.Close())
		}
	}
	return b.Base, nil
}

type builder struct {
	*Base
	hookOS, tree string
	arch         arch.Arch
}

func (b *builder) hasBIOS() bool { return b.arch == arch.AMD64 }

func (b *builder) create(name string) (*os.File, error) {
	file := filepath.Join(b.tree, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return nil, err
	}
	return os.Create(file)
}

func (b *builder) put(name string, content io.Reader) error {
	file, err := b.create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func (b *builder) fillTree() error {
	for _, name := range []string{grubScriptPath, biosScriptPath} {
		if err := b.put(name, bytes.NewReader(padded(""))); err != nil {
			return err
		}
	}
	copies := map[string]string{kernelPath: "vmlinuz-" + b.arch.Kernel(), initramfsPath: "initramfs-" + b.arch.Kernel()}
	if b.hasBIOS() {
		copies[biosLoaderPath], copies["/isolinux/ldlinux.c32"] = "isolinux.bin", "ldlinux.c32"
	}
	for name, source := range copies {
		file, err := os.Open(filepath.Join(b.hookOS, source))
		if err != nil {
			return err
		}
		if err := errors.Join(b.put(name, file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// writeESP makes the filesystem that UEFI firmware starts from, on a disc and on a stick alike.
func (b *builder) writeESP() error {
	file, err := b.create(espPath)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(espSize); err != nil {
		return err
	}
	esp, err := fat16.Create(diskfile.New(file, false), espSize, 0, stickSector, "HOOKOS", true)
	if err != nil {
		return err
	}
	shim, shimErr := os.ReadFile(filepath.Join(b.hookOS, signed.Shim(b.arch)))
	grub, grubErr := os.ReadFile(filepath.Join(b.hookOS, signed.DiscGRUB(b.arch)))
	if err := errors.Join(shimErr, grubErr); err != nil {
		return err
	}
	for _, entry := range []struct {
		name    string
		content []byte
	}{
		{strings.ToUpper("/efi/boot/boot" + b.arch.UEFI() + ".efi"), shim},
		{strings.ToUpper("/efi/boot/" + signed.SecondStage(b.arch)), grub},
		// From a stick, GRUB looks for its script in this partition, and not in the disc around it.
		{grubScriptPath, fmt.Appendf(nil, "search --file --set=root %s\nsource %s\n", kernelPath, grubScriptPath)},
	} {
		if err := esp.Mkdir(path.Dir(entry.name)); err != nil {
			return err
		}
		copied, err := esp.OpenFile(entry.name, os.O_CREATE|os.O_RDWR)
		if err != nil {
			return err
		}
		if _, err := copied.Write(entry.content); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) writeDisc() error {
	disc, err := iso9660.Create(diskfile.New(b.file, false), 0, 0, discSector, b.tree)
	if err != nil {
		return err
	}
	var entries []*iso9660.ElToritoEntry
	if b.hasBIOS() {
		bios := &iso9660.ElToritoEntry{Platform: iso9660.BIOS, Emulation: iso9660.NoEmulation, BootFile: biosLoaderPath, BootTable: true}
		bios.SetLoadSize(biosLoadSectors)
		entries = append(entries, bios)
	}
	entries = append(entries, &iso9660.ElToritoEntry{Platform: iso9660.EFI, Emulation: iso9660.NoEmulation, BootFile: espPath})
	err = disc.Finalize(iso9660.FinalizeOptions{
		RockRidge: true, VolumeIdentifier: "HOOKOS",
		ElTorito: &iso9660.ElTorito{BootCatalog: "/boot/boot.cat", Entries: entries},
	})
	if err != nil {
		return err
	}
	end, err := b.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	b.size = (end + cylinder - 1) / cylinder * cylinder
	return b.file.Truncate(b.size)
}

// offsetOf returns where in the image a file starts.
func (b *builder) offsetOf(name string) (int64, error) {
	disc, err := iso9660.Read(diskfile.New(b.file, true), b.size, 0, discSector)
	if err != nil {
		return 0, err
	}
	file, err := disc.OpenFile(name, os.O_RDONLY)
	if err != nil {
		return 0, err
	}
	return int64(file.(*iso9660.File).Location()) * discSector, nil
}

func (b *builder) findScripts() (err error) {
	if b.grubScript, err = b.offsetOf(grubScriptPath); err != nil {
		return err
	}
	b.biosScript, err = b.offsetOf(biosScriptPath)
	return err
}

// writeMBR makes the image a disk too, in the first sector, which a disc does not use.
func (b *builder) writeMBR() error {
	esp, err := b.offsetOf(espPath)
	if err != nil {
		return err
	}
	// Some BIOSes boot only a disk that has an active partition.
	partition := &mbr.Partition{Bootable: true, Type: mbr.EFISystem, Start: uint32(esp / stickSector), Size: espSize / stickSector}
	table := mbr.Table{LogicalSectorSize: stickSector, PhysicalSectorSize: stickSector, Partitions: []*mbr.Partition{partition}}
	if err := table.Write(b.file, b.size); err != nil || !b.hasBIOS() {
		return err
	}
	code, readErr := os.ReadFile(filepath.Join(b.hookOS, "isohdpfx.bin"))
	loader, err := b.offsetOf(biosLoaderPath)
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	_, codeErr := b.file.WriteAt(code, 0)
	_, err = b.file.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(loader/stickSector)), hybridLoaderSector)
	return errors.Join(codeErr, err)
}
