package base

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ingot/ingot/hookos/internal/kmod"
	"github.com/ingot/ingot/internal/base/arch"
)

const moduleSuffix = ".ko.xz"

// selection names modules and folders of modules, by their paths under kernel/
// without a suffix.
type selection struct{ include, exclude []string }

// serverModules is what it takes to reach a wired network and write a disk.
func serverModules(a arch.Arch) selection {
	return selection{
		include: append([]string{
			// NICs.
			"drivers/net/ethernet", "drivers/net/mdio", "drivers/net/pcs", "drivers/net/phy", "drivers/net/usb",
			"net/8021q", "drivers/net/bonding",
			// Disks and their controllers. Intel VMD hides NVMe disks behind itself.
			"drivers/ata", "drivers/block/mtip32xx", "drivers/message/fusion", "drivers/nvme/host/nvme",
			"drivers/pci/controller", "drivers/scsi", "drivers/ufs",
			"drivers/mmc/core", "drivers/mmc/host/sdhci-acpi", "drivers/mmc/host/sdhci-pci",
			"drivers/usb/host", "drivers/usb/storage",
			// Virtual machines.
			"drivers/block/virtio_blk", "drivers/char/hw_random/virtio-rng", "drivers/net/virtio_net",
			"drivers/block/xen-blkfront", "drivers/net/xen-netfront", "drivers/net/hyperv", "drivers/net/vmxnet3",
			// Filesystems, and what they ask the kernel for only once they run.
			"fs/btrfs", "fs/ext4", "fs/fat", "fs/xfs",
			"fs/nls/nls_ascii", "fs/nls/nls_cp437", "fs/nls/nls_utf8",
			"crypto/blake2b_generic", "crypto/crc32c_generic", "crypto/xxhash_generic",
			// The firmware's boot entries.
			"fs/efivarfs",
			// The power button.
			"drivers/acpi/button", "drivers/input/evdev",
			// What action containers mount.
			"drivers/block/loop", "fs/isofs", "fs/overlayfs", "fs/squashfs",
		}, platformModules(a)...),
		exclude: []string{
			// iSCSI and FCoE offload finds no disk without a daemon.
			"drivers/scsi/be2iscsi", "drivers/scsi/bnx2fc", "drivers/scsi/bnx2i", "drivers/scsi/csiostor",
			"drivers/scsi/cxgbi", "drivers/scsi/fcoe", "drivers/scsi/iscsi_tcp", "drivers/scsi/qedf",
			"drivers/scsi/qedi", "drivers/scsi/qla4xxx",
			// It is for cables between two hosts, and can take a USB adapter before cdc_ether does, with a made-up MAC.
			"drivers/net/usb/cdc_subset",
			// Tapes, changers, optical drives, enclosures and pretended disks.
			"drivers/scsi/ch", "drivers/scsi/scsi_debug", "drivers/scsi/ses", "drivers/scsi/sg",
			"drivers/scsi/sr_mod", "drivers/scsi/st",
		},
	}
}

// rareModules are the serverModules that a machine fetches once it finds their device. No NIC's driver can be among them.
func rareModules() selection {
	return selection{include: []string{
		"drivers/ufs",
		// Parallel SCSI, which by now is found mostly in virtual machines.
		"drivers/scsi/am53c974", "drivers/scsi/esp_scsi", "drivers/scsi/sym53c8xx_2",
	}}
}

// extraModules are for users' programs. A machine fetches each when it is needed.
func extraModules(a arch.Arch) selection {
	extras := selection{
		include: []string{
			// Software RAID and the device mapper, with the ciphers that dm-crypt and cryptsetup ask for by name.
			"drivers/md", "crypto",
			// The machine's own BMC.
			"drivers/char/ipmi",
			// Raw commands to disks and enclosures, optical drives, and images that qemu-nbd serves.
			"drivers/scsi/sg", "drivers/scsi/ses", "drivers/scsi/sr_mod", "drivers/block/nbd",
		},
		// The first brings a lock manager and its network protocols, and the second only runs tests.
		exclude: []string{"drivers/md/md-cluster", "crypto/tcrypt"},
	}
	if a == arch.AMD64 {
		extras.include = append(extras.include, "arch/x86/crypto/aesni-intel")
	} else {
		// An Arm server reaches its BMC over I2C.
		extras.include = append(extras.include, "arch/arm64/crypto/aes-ce-blk", "drivers/i2c/busses")
	}
	return extras
}

// platformModules is what only one architecture needs.
func platformModules(a arch.Arch) []string {
	if a == arch.AMD64 {
		return []string{"arch/x86/crypto/crc32c-intel"}
	}
	return []string{
		// A controller that is on the chip waits, unannounced, for the drivers of its lanes, pins and power.
		"drivers/gpio", "drivers/phy", "drivers/regulator/fixed", "drivers/regulator/gpio-regulator", "drivers/reset",
		"drivers/mmc/host", "drivers/soc/fsl/dpio", "drivers/usb/dwc3",
		// The agent's TLS waits for random numbers, and many Arm cores have no instruction for them.
		"drivers/char/hw_random",
		// Virtual machines.
		"drivers/iommu/virtio-iommu", "drivers/virtio/virtio_mmio",
	}
}

func (s selection) wants(file string) bool {
	file = strings.TrimSuffix(strings.TrimPrefix(file, "kernel/"), moduleSuffix)
	covers := func(entry string) bool { return file == entry || strings.HasPrefix(file, entry+"/") }
	return slices.ContainsFunc(s.include, covers) && !slices.ContainsFunc(s.exclude, covers)
}

// chooseModules returns the wanted modules of a kernel's folder and all that
// they depend on, in order of path.
func chooseModules(ctx context.Context, dir fs.FS, wanted selection) ([]kmod.Module, error) {
	paths := map[string]string{}
	next := map[string]bool{}
	err := fs.WalkDir(dir, "kernel", func(file string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(file, moduleSuffix) {
			paths[kmod.Name(file)] = file
			if wanted.wants(file) {
				next[file] = true
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(next) == 0 {
		return nil, fmt.Errorf("the kernel has no drivers named *%s", moduleSuffix)
	}
	var chosen []kmod.Module
	seen := maps.Clone(next)
	for len(next) > 0 {
		modules, err := readModules(ctx, dir, slices.Collect(maps.Keys(next)))
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, modules...)
		clear(next)
		for _, module := range modules {
			for _, name := range slices.Concat(module.Depends, module.Pre, module.Post) {
				// A soft dependency may be built in, or an alias: see serverModules.
				file, found := paths[kmod.Name(name)]
				if !found && slices.Contains(module.Depends, name) {
					return nil, fmt.Errorf("kernel module %s needs %s, which the kernel's package lacks", module.Path, name)
				}
				if found && !seen[file] {
					seen[file], next[file] = true, true
				}
			}
		}
	}
	slices.SortFunc(chosen, func(a, b kmod.Module) int { return strings.Compare(a.Path, b.Path) })
	return chosen, nil
}

func readModules(ctx context.Context, dir fs.FS, files []string) ([]kmod.Module, error) {
	modules := make([]kmod.Module, len(files))
	return modules, inParallel(ctx, len(files), func(i int) (err error) {
		modules[i], err = kmod.ReadModule(dir, files[i])
		return err
	})
}

// inParallel calls work with each number below count, on every core.
func inParallel(ctx context.Context, count int, work func(i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range count {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(i)
		})
	}
	return group.Wait()
}
