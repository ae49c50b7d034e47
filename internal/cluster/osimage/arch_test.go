package osimage

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/lab/layouttest"
)

// The first bytes of programs for Linux and for UEFI.
var (
	linuxProgram = map[arch.Arch]string{
		arch.AMD64: "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x03\x00\x3e\x00",
		arch.ARM64: "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x03\x00\xb7\x00",
	}
	dosHeader   = "MZ" + strings.Repeat("\x00", 58) + "\x40\x00\x00\x00"
	uefiProgram = map[arch.Arch]string{arch.AMD64: dosHeader + "PE\x00\x00\x64\x86", arch.ARM64: dosHeader + "PE\x00\x00\x64\xaa"}
)

// onePartition returns a disk whose one partition has the type kind, and starts with content.
func onePartition(t *testing.T, kind, content string) string {
	path := layouttest.Layout{Label: "gpt", Parts: []layouttest.Part{{Number: 1, MiB: 1, Type: kind}}}.Build(t, nil)
	layouttest.Run(t, content, "dd", "of="+path, "bs=1M", "seek=1", "conv=notrunc")
	return path
}

// withLoaders returns a disk whose root cannot be read, and whose EFI system partition lies where Bottlerocket's does.
func withLoaders(t *testing.T, archs ...arch.Arch) string {
	parts := []layouttest.Part{{Number: 1, MiB: 4, Type: "swap"}, {Number: 2, MiB: 40, Type: "uefi"}, {Number: 3, MiB: 1, Type: "linux"}}
	path := layouttest.Layout{Label: "gpt", Parts: parts}.Build(t, nil)
	layouttest.Run(t, "", "mformat", "-i", path+"@@5M", "-F", "-T", fmt.Sprint(40<<20/sectorSize), "::")
	for _, a := range archs {
		loader := filepath.Join(t.TempDir(), "boot"+a.UEFI()+".efi")
		must(t, os.WriteFile(loader, []byte(uefiProgram[a]), 0o600))
		layouttest.Run(t, "", "mcopy", "-i", path+"@@5M", loader, "::")
	}
	return path
}

func TestTheArchitectureIsToldByContent(t *testing.T) {
	t.Parallel()
	bios := onePartition(t, "linux", "")
	layouttest.Run(t, "GRUB \x00Geom", "dd", "of="+bios, "bs=384", "seek=1", "conv=notrunc")
	withProgram := func(name, content string) string {
		return plainLayout().Build(t, system(map[string]string{name: content}))
	}
	for name, test := range map[string]struct {
		path string
		want arch.Arch
	}{
		"a manifest":          {onePartition(t, layer.PartitionType, `{"formatVersion": 1, "kubernetesVersion": "v1.34.3", "architecture": "aarch64"}`), arch.ARM64},
		"an x86-64 root type": {onePartition(t, "4F68BCE3-E8CD-4DB1-96E7-FBCAF984B709", ""), arch.AMD64},
		"an arm64 root type":  {onePartition(t, "B921B045-1DF0-41C3-AF44-4C6F280D3FAE", ""), arch.ARM64},
		"an x86-64 loader":    {withLoaders(t, arch.AMD64), arch.AMD64},
		"an arm64 loader":     {withLoaders(t, arch.ARM64), arch.ARM64},
		"both loaders":        {withLoaders(t, arch.ARM64, arch.AMD64), ""},
		"no loader":           {withLoaders(t), ""},
		"a BIOS boot sector":  {bios, arch.AMD64},
		"an x86-64 program":   {withProgram("usr/bin/mount", linuxProgram[arch.AMD64]), arch.AMD64},
		"an arm64 program":    {withProgram("usr/bin/bash", linuxProgram[arch.ARM64]), arch.ARM64},
		"a script":            {withProgram("usr/bin/mount", "#!/bin/sh\nexec busybox mount\n"), ""},
	} {
		cache := image.NewCache(t.TempDir())
		packed, err := cache.Prepare(t.Context(), nil, test.path, nil)
		must(t, err)
		if got := ArchOf(t.Context(), cache, packed); got != test.want {
			t.Errorf("by %s: got %q, want %q", name, got, test.want)
		}
		if checked, _ := Check(t.Context(), newRequest(t, test.path, "")); checked.Arch != test.want && !strings.HasSuffix(name, "program") {
			t.Errorf("by %s, before it is packed: got %q, want %q", name, checked.Arch, test.want)
		}
	}
}

func TestTheLayerIsOfTheImagesArchitecture(t *testing.T) {
	t.Parallel()
	x86, arm := newLayer(t, "v1.34.3", arch.AMD64), newLayer(t, "v1.34.3", arch.ARM64)
	request := newRequest(t, plainLayout().Build(t, system(map[string]string{"usr/bin/mount": linuxProgram[arch.ARM64]})), "")
	request.Layers = []string{arm, x86}
	if ready, _, err := prepare(t, request); err != nil || ready.Layer != arm {
		t.Errorf("got %+v, %v; want the layer %s", ready, err, arm)
	}
	request.Layers = []string{x86}
	_, _, err := prepare(t, request)
	wantText(t, err, "is not for arm64")
	wantText(t, err, "--layer-only --arch arm64")

	request = newRequest(t, "", clusterfile.Ubuntu)
	request.Arch, request.Layers = arch.ARM64, []string{x86}
	checked, findings := Check(t.Context(), request)
	wantText(t, findings, "is not for arm64")
	if checked.Arch != arch.ARM64 || checked.cloud.file != "ubuntu-26.04-server-cloudimg-arm64.img" {
		t.Errorf("with no image named, got %s for %s", checked.cloud.file, checked.Arch)
	}
}

func FuzzLoaderArchs(f *testing.F) {
	f.Add([]byte(fmt.Sprintf("%-512s", uefiProgram[arch.ARM64])))
	f.Add([]byte("MZ" + strings.Repeat("\xff", 600)))
	f.Fuzz(func(t *testing.T, filesystem []byte) {
		if found := loaderArchs(filesystem); len(found) > len(filesystem)/sectorSize {
			t.Errorf("got %d programs in %d bytes", len(found), len(filesystem))
		}
	})
}
