package hookos

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot/ingot/hookos/internal/base"
	"github.com/ingot/ingot/hookos/internal/kmod"
	"github.com/ingot/ingot/internal/base/arch"
)

// pci returns the modalias of a device given as lspci -n shows it, with its subsystem.
func pci(class, id, subsystem string) string {
	return "pci:" + fmt.Sprintf("v0000%sd0000%ssv0000%ssd0000%sbc%ssc%si%s",
		id[:4], id[5:], subsystem[:4], subsystem[5:], class[:2], class[2:4], class[4:])
}

func nic(id string) string { return pci("020000", id, "1028:0001") }

// TestTheRealBuildDrivesCommonServers shares the user's cache, as `make demo` does.
func TestTheRealBuildDrivesCommonServers(t *testing.T) {
	t.Run("amd64", func(t *testing.T) {
		checkRealBuild(t, arch.AMD64, 60e6, driverCase{pci("010400", "103C:323B", "103C:3354"), "hpsa", ""})
	})
	// Debian does not compress this kernel, and iPXE could not start it otherwise.
	t.Run("arm64", func(t *testing.T) {
		checkRealBuild(t, arch.ARM64, 80e6,
			driverCase{nic("19E5:A222"), "hns3", ""},
			driverCase{pci("020000", "177D:A034", "177D:A134"), "nicvf", ""},
			driverCase{nic("1D0F:EC20"), "ena", ""},
			driverCase{pci("010700", "19E5:A230", "0000:0000"), "hisi_sas_v3_hw", ""},
			driverCase{"acpi:BCM6E4E:", "genet", ""},
			driverCase{"acpi:PNP0D10:", "xhci_plat_hcd", ""},
			driverCase{"acpi:LNRO0005:", "virtio_mmio", ""},
			driverCase{"virtio:d00000001v00001AF4", "virtio_net", ""},
			driverCase{"virtio:d00000002v00001AF4", "virtio_blk", ""},
		)
	})
}

// driverCase's firmware starts the names of the files without which the driver does not work fully.
type driverCase struct{ device, driver, firmware string }

func checkRealBuild(t *testing.T, a Arch, maxSize int, own ...driverCase) {
	files, size := realBuild(t, a)
	if size >= maxSize {
		t.Errorf("the kernel and initramfs take %d bytes, want under %d", size, maxSize)
	}
	modules, err := fs.Sub(files, strings.TrimPrefix(kmod.Dir, "/"))
	must(t, err)
	index, err := kmod.ReadIndex(modules)
	must(t, err)
	checkFetchedModules(t, modules, index)
	for _, test := range append([]driverCase{
		{nic("8086:1521"), "igb", ""},
		{nic("8086:10D3"), "e1000e", ""},
		{nic("8086:10FB"), "ixgbe", ""},
		{nic("8086:1572"), "i40e", ""},
		{nic("8086:159B"), "ice", "intel/ice/ddp/ice.pkg"},
		{nic("14E4:165F"), "tg3", "tigon/"},
		{nic("14E4:1639"), "bnx2", "bnx2/"},
		{nic("14E4:168E"), "bnx2x", "bnx2x/"},
		{nic("14E4:16D7"), "bnxt_en", ""},
		{nic("15B3:1007"), "mlx4_core", ""},
		{"auxiliary:mlx4_core.eth", "mlx4_en", ""},
		{nic("15B3:1017"), "mlx5_core", ""},
		{nic("10EC:8168"), "r8169", "rtl_nic/rtl8168"},
		{nic("10EC:8125"), "realtek", ""},
		{pci("010601", "8086:A182", "1028:0001"), "ahci", ""},
		{pci("010802", "144D:A80A", "144D:0813"), "nvme", ""},
		{pci("010400", "1000:005D", "1028:1F47"), "megaraid_sas", ""},
		{pci("010700", "1000:0097", "1028:1F53"), "mpt3sas", ""},
		{pci("010700", "9005:028F", "103C:0602"), "smartpqi", ""},
		{"scsi:t-0x00", "sd_mod", ""},
		{"fs-ext4", "ext4", ""},
		{"fs-xfs", "xfs", ""},
		{"fs-btrfs", "btrfs", ""},
		{"fs-btrfs", "xxhash_generic", ""},
		{"fs-efivarfs", "efivarfs", ""},
		{"fs-iso9660", "isofs", ""},
		{"fs-overlay", "overlay", ""},
		{"fs-squashfs", "squashfs", ""},
		{"devname:loop-control", "loop", ""},
		{"rtnl-link-vlan", "8021q", ""},
	}, own...) {
		order := index.Order(test.device)
		if !slices.ContainsFunc(order, func(file string) bool { return kmod.Name(file) == test.driver }) {
			t.Errorf("%s loads %q, want %s", test.device, order, test.driver)
		}
		var loaded, firmware []string
		for _, file := range order {
			module, err := kmod.ReadModule(modules, file)
			must(t, err)
			for _, dependency := range module.Depends {
				if !slices.Contains(loaded, dependency) {
					t.Errorf("%s is loaded without %s", file, dependency)
				}
			}
			loaded, firmware = append(loaded, kmod.Name(file)), append(firmware, module.Firmware...)
		}
		if test.firmware == "" {
			continue
		}
		firmware = slices.DeleteFunc(firmware, func(name string) bool { return !strings.HasPrefix(name, test.firmware) })
		if len(firmware) == 0 {
			t.Errorf("%s asks for no firmware named %s", test.driver, test.firmware)
		}
		for _, name := range firmware {
			if files["lib/firmware/"+name+".zst"] == nil {
				t.Errorf("%s lacks its firmware %s", test.driver, name)
			}
		}
	}
}

// checkFetchedModules wants each of these known to HookOS with a digest, and none of them in it.
func checkFetchedModules(t *testing.T, modules fs.FS, index *kmod.Index) {
	extrasDir, err := fs.Sub(modules, kmod.ExtrasDir)
	must(t, err)
	extras, err := kmod.ReadIndex(extrasDir)
	must(t, err)
	places, err := fs.ReadFile(modules, kmod.PlacesFile)
	must(t, err)
	for _, test := range []struct {
		index           *kmod.Index
		request, module string
	}{
		{index, pci("010901", "8086:54FF", "0000:0000"), "ufshcd_pci"},
		{extras, "md-level-5", "raid456"},
		{extras, "dm-crypt", "dm_crypt"},
		{extras, "dm-thin-pool", "dm_thin_pool"},
		{extras, "crypto-xts", "xts"},
		{extras, "net-pf-38", "af_alg"},
		{extras, "acpi:IPI0001:", "ipmi_devintf"},
		{extras, "sg", "sg"},
	} {
		var fetched []string
		for _, file := range test.index.Order(test.request) {
			_, err := fs.Stat(modules, file)
			if isBundled := bytes.Contains(places, []byte(file+" ")); isBundled == (err == nil) {
				t.Errorf("%s must be either in HookOS or in the bundle; it is in the bundle: %t", file, isBundled)
			} else if isBundled {
				fetched = append(fetched, kmod.Name(file))
			}
		}
		if !slices.Contains(fetched, test.module) {
			t.Errorf("%s fetches %q, want %s", test.request, fetched, test.module)
		}
	}
}

// realBuild returns the initramfs's first archive, and the size of all that a machine fetches.
func realBuild(t *testing.T, a Arch) (fstest.MapFS, int) {
	agent := filepath.Join(t.TempDir(), "ingot-agent")
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", agent, "../cmd/ingot-agent")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+a.String())
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the agent: %v\n%s", err, output)
	}
	userCache, err := os.UserCacheDir()
	must(t, err)
	dir, err := Ensure(t.Context(), Options{Arch: a, Agent: agent, CacheDir: filepath.Join(userCache, "ingot")})
	must(t, err)
	kernel, err := os.ReadFile(filepath.Join(dir, base.Kernel(a)))
	must(t, err)
	initramfs, err := os.ReadFile(filepath.Join(dir, base.Initramfs(a)))
	must(t, err)
	licences, err := os.ReadFile(filepath.Join(dir, "licences-"+a.Kernel()+".txt"))
	must(t, err)
	for _, want := range []string{`linux-image-\S+-` + a.String() + ` \d\S+`, `ipxe \d\S+`, `firmware-realtek \d\S+`, `\s*GNU GENERAL PUBLIC LICENSE`} {
		if !regexp.MustCompile("(?m)^" + want + "$").Match(licences) {
			t.Errorf("the licences have no line like %s", want)
		}
	}
	files := fstest.MapFS{}
	must(t, cpio.ForEachRecord(cpio.Newc.Reader(bytes.NewReader(initramfs)), func(record cpio.Record) error {
		if record.Mode&cpio.S_IFMT != cpio.S_IFREG {
			return nil
		}
		content, err := io.ReadAll(io.NewSectionReader(record, 0, int64(record.FileSize)))
		files[record.Name] = &fstest.MapFile{Data: content}
		return err
	}))
	t.Logf("kernel %d bytes, initramfs %d bytes with %d files", len(kernel), len(initramfs), len(files))
	return files, len(kernel) + len(initramfs)
}
