package base

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/u-root/u-root/pkg/cpio"
	"github.com/ulikunitz/xz"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/debian"
)

const kernelDir = "usr/lib/modules/6.12/kernel/"

// module returns a compressed ELF file with nothing but a .modinfo section.
func module(t *testing.T, entries ...string) *fstest.MapFile {
	const names = "\x00.modinfo\x00"
	info := strings.Join(entries, "\x00")
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Shoff: 64, Shentsize: 64, Shnum: 3, Shstrndx: 1}
	sections := []elf.Section64{
		{},
		{Type: uint32(elf.SHT_STRTAB), Off: 256, Size: uint64(len(names))},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Off: 256 + uint64(len(names)), Size: uint64(len(info))},
	}
	var packed bytes.Buffer
	packer, err := xz.WriterConfig{DictCap: 4096}.NewWriter(&packed)
	for _, part := range []any{header, sections, []byte(names + info)} {
		err = errors.Join(err, binary.Write(packer, binary.LittleEndian, part))
	}
	if err := errors.Join(err, packer.Close()); err != nil {
		t.Fatal(err)
	}
	return &fstest.MapFile{Data: packed.Bytes()}
}

func smallDebian(t *testing.T) fstest.MapFS {
	tree := fstest.MapFS{
		kernelDir + "drivers/net/ethernet/nic.ko.xz": module(t,
			"depends=lib-a", "softdep=pre: helper builtin", "firmware=nic/*", "firmware=nic/a.bin", "firmware=unfree.bin"),
		kernelDir + "lib/lib-a.ko.xz":            module(t, "depends=lib_b"),
		kernelDir + "lib/lib_b.ko.xz":            module(t, "firmware=link.bin"),
		kernelDir + "lib/helper.ko.xz":           module(t),
		kernelDir + "drivers/scsi/st.ko.xz":      module(t),
		kernelDir + "drivers/scsi/stex.ko.xz":    module(t),
		kernelDir + "drivers/md/raid1.ko.xz":     module(t, "depends=lib_b"),
		kernelDir + "drivers/ufs/ufs.ko.xz":      module(t, "depends=helper"),
		kernelDir + "drivers/gpu/radeon.ko.xz":   module(t, "firmware=gpu.bin"),
		"usr/lib/firmware/link.bin":              {Mode: fs.ModeSymlink, Data: []byte("real.bin")},
		"usr/lib/firmware/nic/dangling-link.bin": {Mode: fs.ModeSymlink, Data: []byte("absent.bin")},
	}
	for _, name := range []string{"nic/a.bin", "nic/folder/b.bin", "gpu.bin", "real.bin"} {
		tree["usr/lib/firmware/"+name] = &fstest.MapFile{Data: []byte(name)}
	}
	for name, pattern := range sources(arch.AMD64) {
		tree[strings.ReplaceAll(pattern, "*", "6.12")] = &fstest.MapFile{Data: []byte(name)}
	}
	for _, name := range slices.Concat(debian.FirmwarePackages(), loaderPackages(arch.AMD64), loaderPackages(arch.ARM64), []string{"linux-image-6.12"}) {
		tree[downloads+name+"_1%3a2.0-1_all.deb"] = &fstest.MapFile{}
		tree["usr/share/doc/"+name+"/copyright"] = &fstest.MapFile{Data: []byte("The terms of " + name + " are in /usr/share/common-licenses/GPL-2.\n")}
	}
	tree["usr/share/common-licenses/GPL-2"] = &fstest.MapFile{Data: []byte("the whole GPL")}
	return tree
}

func TestLicencesNameEachVersionAndHoldEachText(t *testing.T) {
	dir := t.TempDir()
	if err := writeLicences(arch.ARM64, smallDebian(t), dir); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(dir, "licences-aarch64.txt"))
	for _, want := range []string{"\nlinux-image-6.12 1:2.0-1\n", "The terms of ipxe", "The terms of firmware-qlogic", "the whole GPL"} {
		if count := strings.Count(string(text), want); err != nil || count != 1 {
			t.Errorf("got %q %d times, %v; want it once in:\n%s", want, count, err, text)
		}
	}
}

func TestAssembleTakesWhatServersNeed(t *testing.T) {
	dir := t.TempDir()
	if err := Assemble(t.Context(), arch.AMD64, smallDebian(t), dir); err != nil {
		t.Fatal(err)
	}
	archive, err := os.ReadFile(filepath.Join(dir, Initramfs(arch.AMD64)))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	err = cpio.ForEachRecord(cpio.Newc.Reader(bytes.NewReader(archive)), func(record cpio.Record) error {
		if record.Mode&cpio.S_IFMT == cpio.S_IFREG {
			got = append(got, filepath.Base(record.Name))
		}
		return nil
	})
	want := strings.Fields(`link.bin.zst a.bin.zst modules.alias modules.dep modules.softdep
		nic.ko.xz stex.ko.xz helper.ko.xz lib-a.ko.xz lib_b.ko.xz modules.alias modules.dep modules.places modules.softdep`)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	tree := smallDebian(t)
	wantBundle := slices.Concat(tree[kernelDir+"drivers/md/raid1.ko.xz"].Data, tree[kernelDir+"drivers/ufs/ufs.ko.xz"].Data)
	if bundle, err := os.ReadFile(filepath.Join(dir, Modules(arch.AMD64))); err != nil || !bytes.Equal(bundle, wantBundle) {
		t.Errorf("got a bundle of %d bytes, %v, want the %d of raid1 and ufs", len(bundle), err, len(wantBundle))
	}
}

func TestAssembleNamesWhatIsWrongWithThePackages(t *testing.T) {
	for want, damage := range map[string]func(fstest.MapFS){
		"lib-a.ko.xz needs lib_b":          func(tree fstest.MapFS) { delete(tree, kernelDir+"lib/lib_b.ko.xz") },
		"kernel module kernel/lib/helper":  func(tree fstest.MapFS) { tree[kernelDir+"lib/helper.ko.xz"].Data = []byte("not xz") },
		"2 files named /boot/vmlinuz-*":    func(tree fstest.MapFS) { tree["boot/vmlinuz-6.13"] = &fstest.MapFile{} },
		"0 files named /usr/lib/ipxe/snpo": func(tree fstest.MapFS) { delete(tree, "usr/lib/ipxe/snponly.efi") },
	} {
		tree := smallDebian(t)
		damage(tree)
		if err := Assemble(t.Context(), arch.AMD64, tree, t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
