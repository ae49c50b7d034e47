package lab

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ingot/ingot/internal/base/arch"
)

// chipsetPorts is the number of ports on the SATA controller of an x86 machine's chipset.
const chipsetPorts = 6

// Bus is how a disk is attached. Each disk has a controller to itself, but for SATA on x86, whose chipset has one.
type Bus string

// The buses. A disk on USB is removable. One on SD has no serial of your choice, and its size is a power of two.
const (
	Virtio     Bus = "virtio"
	VirtioMMIO Bus = "virtio-blk-device"
	SATA       Bus = "sata"
	NVMe       Bus = "nvme"
	USB        Bus = "usb"
	UAS        Bus = "usb-uas"
	SD         Bus = "sdhci-pci"
)

// The SCSI controllers, by QEMU's names.
const (
	VirtioSCSI   Bus = "virtio-scsi-pci"
	MegaRAID     Bus = "megasas"
	MegaRAIDGen2 Bus = "megasas-gen2"
	MPTSAS       Bus = "mptsas1068"
	LSI810       Bus = "lsi53c810"
	LSI895A      Bus = "lsi53c895a"
	AM53C974     Bus = "am53c974"
	DC390        Bus = "dc390"
	PVSCSI       Bus = "pvscsi"
)

// busDevices returns the QEMU devices that attach one disk, the disk itself last, or nil for an unknown bus.
// HBA stands for the id of the controller.
func busDevices(bus Bus) []string {
	switch bus {
	case Virtio:
		return []string{"virtio-blk-pci"}
	case VirtioMMIO, NVMe:
		return []string{string(bus)}
	case SATA:
		return []string{"ich9-ahci,id=HBA", "ide-hd,bus=HBA.0"}
	case USB:
		return []string{"qemu-xhci,id=HBA", "usb-storage,removable=on,bus=HBA.0"}
	case UAS:
		return []string{"qemu-xhci,id=HBA", "usb-uas,id=uas-HBA,bus=HBA.0", "scsi-hd,scsi-id=0,lun=0,bus=uas-HBA.0"}
	case SD:
		return []string{"sdhci-pci", "sd-card"}
	case MPTSAS:
		// Linux passes over a SAS disk that has no address.
		return []string{"mptsas1068,id=HBA", "scsi-hd,bus=HBA.0,wwn=0x5000c50000000001"}
	case VirtioSCSI, MegaRAID, MegaRAIDGen2, LSI810, LSI895A, AM53C974, DC390, PVSCSI:
		return []string{string(bus) + ",id=HBA", "scsi-hd,bus=HBA.0"}
	}
	return nil
}

func diskArgs(dir folder, m Machine, index int) []string {
	disk, id := m.Disks[index], fmt.Sprintf("disk%d", index)
	// What the guest wrote survives QEMU's death in the host's page cache, so
	// ignoring its flushes loses data only if the host goes down.
	args := []string{"-drive", fmt.Sprintf("if=none,id=%s,format=raw,cache=unsafe,discard=unmap,file=%s", id, escape(dir.diskPath(m, index)))}
	devices := busDevices(disk.Bus)
	if disk.Bus == SATA && m.Arch == arch.AMD64 && index < chipsetPorts {
		devices = []string{fmt.Sprintf("ide-hd,bus=ide.%d", index)}
	}
	for _, device := range devices {
		args = append(args, "-device", strings.ReplaceAll(device, "HBA", "hba-"+id))
	}
	drive := &args[len(args)-1]
	*drive += ",drive=" + id
	if disk.Bus == SD {
		return args
	}
	*drive += ",serial=" + escape(cmp.Or(disk.Serial, "lab-"+id))
	if disk.SectorSize != 0 {
		*drive += fmt.Sprintf(",logical_block_size=%d,physical_block_size=%[1]d", disk.SectorSize)
	}
	// Any bootindex makes OVMF discard the order in its variable store.
	if m.Firmware == BIOS || m.DiskOnly {
		*drive += fmt.Sprintf(",bootindex=%d", index+1)
	}
	return args
}
