package lab

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/lab/virtual"
)

// Firmware is what a machine starts with, and how that boots from the network.
type Firmware string

// The kinds of firmware.
const (
	// UEFI uses the firmware's own PXE client, as most servers do.
	UEFI Firmware = "uefi"
	// UEFIHTTP uses the firmware's own HTTP boot client.
	UEFIHTTP Firmware = "uefi-http"
	// UEFIWithIPXE has a NIC whose ROM is iPXE.
	UEFIWithIPXE Firmware = "uefi-ipxe"
	// BIOS has a NIC whose ROM is iPXE too, since QEMU has no other for it.
	BIOS Firmware = "bios"
)

const (
	virtioNIC       = "virtio-net-pci"
	defaultMemory   = 2048
	defaultCPUs     = 2
	defaultDiskSize = 16 << 30
	maxVLAN         = 4094
)

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

// Spec describes a lab.
type Spec struct {
	Machines []Machine
	Hosts    []Host
	// Routed adds RoutedSubnet, and the host Router between it and Subnet.
	Routed bool
	// Tethered ends the lab when its starter exits or calls Close, so that a
	// test that is killed leaves no machine running.
	Tethered bool
	// Owned names what the caller will make in the lab's folder. Start refuses
	// a folder that already holds any of it, and Down deletes it.
	Owned []string
}

// Machine describes a virtual machine. Only Name is required.
type Machine struct {
	Name string
	// Arch defaults to amd64. An arm64 machine has UEFI or UEFIHTTP.
	Arch arch.Arch
	// MAC defaults to MAC of the machine's index.
	MAC      net.HardwareAddr
	Firmware Firmware
	// SecureBoot has UEFI or UEFIHTTP run only what Microsoft has signed.
	SecureBoot bool
	MemoryMiB  int
	CPUs       int
	// NIC is a QEMU device, such as e1000e. The default is virtio.
	NIC string
	// TwoPorts adds a second NIC of that model, for a bond. It has SecondMAC, and does not netboot.
	TwoPorts bool
	// PluggedInto names the Switch to which the machine is cabled in place of the lab's own. VLAN then only sets up its firmware.
	PluggedInto string
	// Switch adds two NICs for the one machine that is PluggedInto this one, whose OS has to pass the frames on.
	Switch bool
	// SpareNICs are more QEMU devices, each on a network of its own: see SpareNIC.
	SpareNICs []string
	// LocalIPMI gives the OS of an x86 machine an IPMI interface, to a BMC that QEMU simulates.
	LocalIPMI bool
	// Disks defaults to one blank disk.
	Disks []Disk
	// Clock is what the machine's clock shows at each power-on.
	Clock time.Time
	// DiskOnly takes the network, which otherwise comes first, out of the boot order.
	// A BMC can still have the machine netboot.
	DiskOnly bool
	// Routed puts the machine on RoutedSubnet.
	Routed bool
	// VLAN makes the machine's switch port pass only frames with this tag. The
	// rest of the segment is on that VLAN untagged. Only UEFI can netboot so.
	VLAN int
	// BMC is nil for a machine that has only a power button.
	BMC *BMC
}

// BMC describes a machine's management controller, which serves Redfish over
// HTTPS. No field is required.
type BMC struct {
	// Address is in Subnet, wherever the machine is.
	Address            netip.Addr
	Username, Password string
	// Traits make it behave as some vendors' BMCs do.
	Traits []virtual.Trait
}

// Disk describes one of a machine's disks.
type Disk struct {
	Bus Bus
	// Size is in bytes. The file is sparse.
	Size   int64
	Serial string
	// SectorSize is in bytes, and 512 if it is 0. QEMU's SATA disks have no other.
	SectorSize int
	// File is an existing raw image to use in place of a blank disk. The
	// machine writes to it, and Down leaves it.
	File string
}

// Host is a network namespace in which to run programs as another computer.
type Host struct {
	Name string
	// Address is in Subnet or RoutedSubnet.
	Address netip.Addr
}

// MAC returns the default MAC of the machine with this index in Spec.Machines.
func MAC(index int) net.HardwareAddr {
	number := index + 1
	return net.HardwareAddr{0x02, 0x00, 0x5e, 0x10, byte(number >> 8), byte(number)}
}

func (s Spec) withDefaults() Spec {
	s.Machines = slices.Clone(s.Machines)
	for i := range s.Machines {
		m := &s.Machines[i]
		if m.MAC == nil {
			m.MAC = MAC(i)
		}
		m.Arch = cmp.Or(m.Arch, arch.AMD64)
		m.Firmware = cmp.Or(m.Firmware, UEFI)
		m.MemoryMiB = cmp.Or(m.MemoryMiB, defaultMemory)
		m.CPUs = cmp.Or(m.CPUs, defaultCPUs)
		m.NIC = cmp.Or(m.NIC, virtioNIC)
		if m.BMC != nil {
			m.BMC = new(m.BMC.withDefaults(i))
		}
		m.Disks = slices.Clone(m.Disks)
		if m.Disks == nil {
			m.Disks = []Disk{{}}
		}
		for j := range m.Disks {
			disk := &m.Disks[j]
			disk.Bus = cmp.Or(disk.Bus, Virtio)
			disk.Size = cmp.Or(disk.Size, defaultDiskSize)
		}
	}
	return s
}

// check returns every fault of a Spec whose defaults are filled in.
func (s Spec) check() error {
	var faults []error
	fault := func(format string, args ...any) { faults = append(faults, fmt.Errorf(format, args...)) }
	taken := map[string]bool{admin: true, Router: true}
	claim := func(name string) {
		if !validName.MatchString(name) || taken[name] {
			fault("the name %q is taken or malformed; use lower-case letters, digits and hyphens", name)
		}
		taken[name] = true
	}
	for _, m := range s.Machines {
		claim(m.Name)
		for _, problem := range m.problems(s.Routed) {
			fault("machine %s: %s", m.Name, problem)
		}
	}
	for _, m := range s.Machines {
		isItsSwitch := func(other Machine) bool { return other.Switch && other.Name == m.PluggedInto }
		if m.PluggedInto != "" && !slices.ContainsFunc(s.Machines, isItsSwitch) {
			fault("machine %s: %q is not a machine that is a Switch", m.Name, m.PluggedInto)
		}
	}
	for _, host := range s.Hosts {
		claim(host.Name)
		if onRouted := s.Routed && RoutedSubnet().Contains(host.Address); !onRouted && !Subnet().Contains(host.Address) {
			fault("host %s: %s is on none of the lab's segments", host.Name, host.Address)
		}
	}
	for _, name := range s.Owned {
		if !isEntryName(name) {
			fault("%q is not a name within the lab's folder", name)
		}
	}
	return errors.Join(faults...)
}

func (m Machine) problems(labIsRouted bool) []string {
	var problems []string
	problem := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	switch m.Firmware {
	case BIOS, UEFIWithIPXE:
	case UEFI, UEFIHTTP:
		if m.NIC != virtioNIC && (!m.DiskOnly || m.BMC != nil) {
			problem("OVMF has no driver for the NIC %s; use the firmware %s or %s", m.NIC, UEFIWithIPXE, BIOS)
		}
	default:
		problem("unknown firmware %q", m.Firmware)
	}
	if m.Arch == arch.ARM64 && m.Firmware != UEFI && m.Firmware != UEFIHTTP {
		problem("an arm64 machine has the firmware %s or %s, and not %s", UEFI, UEFIHTTP, m.Firmware)
	}
	if m.SecureBoot && m.Firmware != UEFI && m.Firmware != UEFIHTTP {
		problem("Secure Boot needs the firmware %s or %s, and not %s", UEFI, UEFIHTTP, m.Firmware)
	}
	if len(m.MAC) != macLength {
		problem("%q is not an Ethernet address", m.MAC)
	}
	if m.Routed && !labIsRouted {
		problem("it is on the routed segment, so the lab must be Routed too")
	}
	if m.BMC != nil && !Subnet().Contains(m.BMC.Address) {
		problem("its BMC needs an address in %s; only the first %d machines get one by default", Subnet(), MaxBMCs)
	}
	if m.VLAN < 0 || m.VLAN > maxVLAN {
		problem("VLAN %d is not between 1 and %d", m.VLAN, maxVLAN)
	}
	for _, disk := range m.Disks {
		if busDevices(disk.Bus) == nil {
			problem("unknown bus %q", disk.Bus)
		}
		if disk.File != "" {
			if _, err := os.Stat(disk.File); err != nil || !filepath.IsAbs(disk.File) {
				problem("the disk %q is not the absolute path of an existing file", disk.File)
			}
		}
	}
	return problems
}

func isEntryName(name string) bool {
	return filepath.IsLocal(name) && name == filepath.Base(name) && name != "."
}
