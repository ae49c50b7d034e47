//go:build e2e

package e2e

import (
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/virtual"
)

const virtioNIC = "virtio-net-pci"

// model is a firmware, a NIC or a disk controller of the lab's.
type model struct {
	// name is QEMU's for a NIC, and a lab.Bus for a disk controller.
	name, description string
	// only is the one architecture whose machine gets it, if not both do.
	only arch.Arch
	// firmwares are those of x86 that have a driver for the NIC, or a ROM.
	firmwares []lab.Firmware
}

func (m model) fits(a arch.Arch) bool { return m.only == "" || m.only == a }

var (
	biosROM  = []lab.Firmware{lab.BIOS}
	bothROMs = []lab.Firmware{lab.UEFIWithIPXE, lab.BIOS}
)

var nicModels = []model{
	{name: virtioNIC, description: "virtio", firmwares: []lab.Firmware{lab.UEFI, lab.UEFIHTTP, lab.UEFIWithIPXE, lab.BIOS}},
	{name: "virtio-net-device", description: "virtio without PCI", only: arch.ARM64},
	{name: "e1000e", description: "Intel 82574L", firmwares: bothROMs},
	{name: "e1000", description: "Intel 82540EM", firmwares: bothROMs},
	{name: "e1000-82544gc", description: "Intel 82544GC", firmwares: bothROMs},
	{name: "e1000-82545em", description: "Intel 82545EM", firmwares: bothROMs},
	{name: "vmxnet3", description: "VMware", firmwares: bothROMs},
	{name: "rtl8139", description: "Realtek 8139C+", only: arch.AMD64, firmwares: bothROMs},
	{name: "pcnet", description: "AMD PCnet", only: arch.AMD64, firmwares: bothROMs},
	{name: "ne2k_pci", description: "Realtek 8029", only: arch.AMD64, firmwares: bothROMs},
	{name: "i82550", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82551", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82557a", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82557b", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82557c", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82558a", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82558b", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82559a", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82559b", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82559c", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82559er", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82562", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "i82801", description: "Intel PRO/100", only: arch.AMD64, firmwares: biosROM},
	{name: "tulip", description: "DEC 21143", only: arch.AMD64},
	{name: "usb-net", description: "USB adapter"},
}

var diskModels = []model{
	{name: string(lab.Virtio), description: "virtio"},
	{name: string(lab.VirtioMMIO), description: "virtio without PCI", only: arch.ARM64},
	{name: string(lab.VirtioSCSI), description: "virtio SCSI"},
	{name: string(lab.NVMe), description: "NVMe"},
	{name: string(lab.SATA), description: "Intel ICH9 AHCI"},
	{name: string(lab.MegaRAID), description: "LSI MegaRAID SAS 1078"},
	{name: string(lab.MegaRAIDGen2), description: "LSI MegaRAID SAS 2108"},
	{name: string(lab.MPTSAS), description: "LSI SAS 1068"},
	{name: string(lab.LSI895A), description: "LSI 53C895A"},
	{name: string(lab.LSI810), description: "LSI 53C810"},
	{name: string(lab.AM53C974), description: "AMD PCscsi", only: arch.AMD64},
	{name: string(lab.DC390), description: "Tekram DC-390", only: arch.AMD64},
	{name: string(lab.PVSCSI), description: "VMware", only: arch.AMD64},
	{name: string(lab.USB), description: "USB mass storage"},
	{name: string(lab.UAS), description: "USB attached SCSI"},
	{name: string(lab.SD), description: "SD card"},
}

var firmwareModels = []model{
	{name: string(lab.UEFI), description: "EDK II's own PXE client"},
	{name: string(lab.UEFIHTTP), description: "EDK II's own HTTP boot"},
	{name: string(lab.UEFIWithIPXE), description: "EDK II, and iPXE in the NIC's ROM"},
	{name: string(lab.BIOS), description: "SeaBIOS, and iPXE in the NIC's ROM"},
}

// bootedTraits ride on the netboots of the NICs. Those about the boot mode come first, so that they get a machine with UEFI.
var bootedTraits = []virtual.Trait{
	virtual.ModeCostsABoot, virtual.ForgetsMode, virtual.NeedsMode, virtual.BootInSettings,
	virtual.GPUBoard, virtual.OperatingSystemLink, virtual.NeedsETag, virtual.NotYet409, virtual.NotYet400,
	virtual.SlowPower, virtual.SessionsTaken, virtual.RSAKeyExchange,
}
