package lab

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot/ingot/internal/base/arch"
)

const (
	// nicSlot is fixed because the firmware's boot entry names it.
	nicSlot = 2
	// variablesFile is the machine's UEFI variable store, in its own folder.
	variablesFile = "uefi-variables.fd"
)

// qemuArgs returns QEMU's arguments for m, with those of its ports.
func qemuArgs(dir folder, m Machine, ports []string, kvm bool) []string {
	args := []string{
		"-name", m.Name, "-nodefaults", "-no-user-config", "-display", "none",
		"-m", strconv.Itoa(m.MemoryMiB), "-smp", strconv.Itoa(m.CPUs),
		"-chardev", "file,id=console,append=on,path=" + escape(dir.consoleLog(m.Name)), "-serial", "chardev:console",
	}
	args = slices.Concat(args, ports, []string{"-device", "virtio-rng-pci"})
	switch {
	case kvm:
		args = append(args, "-accel", "kvm", "-cpu", "host")
	case m.Arch == arch.ARM64:
		// Newer cores sign pointers, which is slow to emulate.
		args = append(args, "-accel", "tcg,thread=multi", "-cpu", "cortex-a72")
	default:
		args = append(args, "-accel", "tcg,thread=multi", "-cpu", "qemu64")
	}
	if m.BMC != nil {
		args = append(args, "-no-reboot")
	}
	if !m.Clock.IsZero() {
		args = append(args, "-rtc", "base="+m.Clock.UTC().Format("2006-01-02T15:04:05"))
	}
	if m.LocalIPMI {
		args = append(args, "-device", "ipmi-bmc-sim,id=bmc", "-device", "isa-ipmi-kcs,bmc=bmc")
	}
	args = append(args, firmwareArgs(dir, m)...)
	args = append(args, spareNICArgs(m)...)
	for i := range m.Disks {
		if !dir.isPulled(m.Name, i) {
			args = append(args, diskArgs(dir, m, i)...)
		}
	}
	return args
}

func firmwareArgs(dir folder, m Machine) []string {
	if m.Firmware == BIOS {
		// Without graphics SeaBIOS writes to the serial port. Like a server, it
		// starts over when nothing boots.
		return []string{"-machine", "q35,graphics=off", "-boot", "strict=on,reboot-timeout=5000"}
	}
	args := []string{
		"-drive", "if=pflash,format=raw,readonly=on,file=" + uefiFilesOf(m).code,
		"-drive", "if=pflash,format=raw,file=" + escape(dir.state(m.Name, variablesFile)),
		"-fw_cfg", "name=opt/org.tianocore/IPv6PXESupport,string=n",
	}
	if m.Firmware == UEFIHTTP || m.Firmware == UEFIWithIPXE {
		args = append(args, "-fw_cfg", "name=opt/org.tianocore/IPv4PXESupport,string=n")
	}
	if m.Arch == arch.ARM64 {
		return append(args, "-machine", "virt,gic-version=max")
	}
	if m.SecureBoot {
		return append(args, "-machine", "q35,smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on")
	}
	return append(args, "-machine", "q35")
}

func nicDevice(m Machine) string {
	device := fmt.Sprintf("%s,addr=%d,mac=%s", escape(m.NIC), nicSlot, m.MAC)
	switch {
	case m.DiskOnly || m.Firmware != BIOS && m.Firmware != UEFIWithIPXE:
		return device + ",romfile="
	case m.Firmware == BIOS:
		return device + ",bootindex=0"
	default:
		return device
	}
}

// escape makes text one value in a QEMU option.
func escape(text string) string { return strings.ReplaceAll(text, ",", ",,") }
