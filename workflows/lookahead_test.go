package workflows

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/supply"
	"github.com/ingot/ingot/internal/installer/drivers"
	"github.com/ingot/ingot/internal/lab/layouttest"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

func TestWhatWouldFailLaterIsRefusedBeforeTheFirstWrite(t *testing.T) {
	const (
		seed, program = "nocloud-seed", "cexec"
		layer         = "kubernetes-layer, environment: {ARCHIVE_URL: layer.amd64}"
		modules       = "usr/lib/modules/6.8/"
	)
	nic := func(module, device string) []drivers.Need {
		return []drivers.Need{{Purpose: "the NIC", Module: module, Modalias: "pci:v0000" + device + "sv0sd0bc02sc00i00"}}
	}
	bnx2x, ice := nic("bnx2x", "14E4d0000168E"), nic("ice", "8086d0000159B")
	raid := []drivers.Need{{Purpose: "the disk", Module: "megaraid_sas", Modalias: "pci:v00001000d00000016sv0sd0bc01sc04i00"}}
	stock := map[string]string{
		"etc/os-release": "ID=ubuntu\n", "etc/cloud/cloud.cfg": "{}\n",
		modules + "modules.builtin": "kernel/ahci.ko\n", modules + "modules.dep": "bnx2x.ko.zst:\n", modules + "bnx2x.ko.zst": "module",
		modules + "modules.alias": "alias pci:v000014E4d0000168Esv* bnx2x\n",
	}
	root := layouttest.Part{Number: 1, MiB: 32, Type: "linux", Filesystem: "ext4"}
	cache := image.NewCache(t.TempDir())
	images := map[string]image.Packed{}
	build := func(name string, more map[string]string, parts ...layouttest.Part) {
		files := maps.Clone(stock)
		maps.Copy(files, more)
		maps.DeleteFunc(files, func(_, content string) bool { return content == "" })
		packed, err := cache.Prepare(t.Context(), nil, layouttest.Layout{Label: "gpt", Root: 1, Parts: parts}.Build(t, files), nil)
		if err != nil {
			t.Fatal(err)
		}
		images[name] = packed
	}
	build("stock", nil, root)
	build("full", map[string]string{"usr/local/bin/kubeadm": "program", "usr/lib/firmware/bnx2x/e2.fw.zst": "firmware"}, root)
	build("bare", map[string]string{"etc/cloud/cloud.cfg": "", modules + "modules.alias": ""}, root)
	build("raid", map[string]string{"usr/share/initramfs-tools/hooks/mdadm": "hook", "boot/grub/grub.cfg": "linux /vmlinuz root=UUID=1\n"}, root)
	build("hemmed", nil, root, layouttest.Part{Number: 2, MiB: 4, Type: "swap"})

	s := startSiteWith(t, Supplies{
		PackedImage: func(url string) (image.Packed, bool) {
			packed, found := images[url[strings.LastIndex(url, "/")+1:]]
			return packed, found
		},
		Archive: func(_ context.Context, source string) (supply.File, error) {
			if source == "missing" {
				return supply.File{}, errors.New("there is no such archive")
			}
			return supply.File{URL: source}, nil
		},
		LayerArchitecture: func(file supply.File) string { return strings.TrimPrefix(file.URL, "layer.") },
	})
	for name, test := range map[string]struct {
		image   string
		then    []string
		machine protocol.ImageRequest
		refusal string
	}{
		"all is well":                {"stock", []string{layer, seed}, protocol.ImageRequest{Architecture: arch.AMD64, DiskSize: 3 << 30}, ""},
		"another machine's layer":    {"stock", []string{layer}, protocol.ImageRequest{Architecture: arch.ARM64}, "layer is for x86-64"},
		"no layer":                   {"stock", []string{"kubernetes-layer, environment: {ARCHIVE_URL: missing}"}, protocol.ImageRequest{}, "no such archive"},
		"4Kn under a BIOS":           {"stock", []string{seed}, protocol.ImageRequest{SectorSize: 4096, UnderBIOS: true}, "has started by its BIOS"},
		"4Kn with no EFI partition":  {"stock", []string{seed}, protocol.ImageRequest{SectorSize: 4096}, "has no EFI system partition"},
		"a second kubeadm":           {"full", []string{layer}, protocol.ImageRequest{}, "already has kubeadm"},
		"a small disk":               {"stock", []string{layer}, protocol.ImageRequest{DiskSize: 2 << 30}, "use a larger disk"},
		"a root that cannot grow":    {"hemmed", []string{layer}, protocol.ImageRequest{DiskSize: 9 << 30}, "another partition follows"},
		"no cloud-init":              {"bare", []string{seed}, protocol.ImageRequest{}, "no cloud-init"},
		"no driver for the NIC":      {"stock", []string{seed}, protocol.ImageRequest{NICNeeds: ice}, "no driver for the NIC"},
		"no firmware for the NIC":    {"stock", []string{seed}, protocol.ImageRequest{NICNeeds: bnx2x}, "no firmware for the NIC"},
		"no driver for the disk":     {"stock", []string{"reboot"}, protocol.ImageRequest{DiskNeeds: raid}, "no driver for the disk"},
		"a driver and its firmware":  {"full", []string{seed}, protocol.ImageRequest{NICNeeds: bnx2x}, ""},
		"a program may add a driver": {"stock", []string{seed, program, "reboot"}, protocol.ImageRequest{NICNeeds: ice, DiskNeeds: raid}, ""},
		"the OS may use another NIC": {"stock", []string{"reboot"}, protocol.ImageRequest{NICNeeds: ice}, ""},
		"no index to judge by":       {"bare", []string{"reboot"}, protocol.ImageRequest{DiskNeeds: raid}, ""},
	} {
		m := s.newMachine(t)
		m.order(m.name, oneTask(append([]string{"image2disk, environment: {DEST_DISK: /dev/sda, IMG_URL: " + test.image + "}"}, test.then...)...))
		agent := m.boot()
		m.begin(agent, "1.1")
		if _, err := agent.Image(m.ctx, test.machine); test.refusal != "" {
			m.refused(name, err, test.refusal)
		} else if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for image, test := range map[string]struct{ then, refusal string }{
		"stock": {program, "lacks the package mdadm"}, "hemmed": {seed, "its last partition"}, "raid": {seed, ""}, "full": {"wipe-disk", "must be the last"},
	} {
		m := s.newMachine(t)
		m.order(m.name, oneTask(`image2disk, environment: {DEST_DISK: "mirror:/dev/sda|/dev/sdb", IMG_URL: `+image+"}", test.then))
		agent := m.boot()
		m.begin(agent, "1.1")
		if _, err := agent.Image(m.ctx, protocol.ImageRequest{}); test.refusal != "" {
			m.refused(image+" on a mirror", err, test.refusal)
		} else if err != nil {
			t.Errorf("%s on a mirror: %v", image, err)
		}
	}
}
