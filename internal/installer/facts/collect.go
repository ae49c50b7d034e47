package facts

import (
	"cmp"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/u-root/u-root/pkg/ipmi"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/bootentry"
	"github.com/ingot/ingot/internal/installer/disk"
)

// displayClass starts the PCI class of a GPU.
const displayClass = "03"

// Collect looks at the machine that it runs on, whose drivers must have been loaded.
func Collect() Facts {
	dmi := func(name string) string { return attribute("/sys/class/dmi/id", name) }
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // Without it, the CPU is not told.
	f := Facts{
		CPU: parseCPUs(string(cpuinfo)), Memory: readMemory(), NetworkInterfaces: readNICs(),
		Chassis:      Chassis{dmi("chassis_serial"), dmi("chassis_vendor")},
		BIOS:         BIOS{dmi("bios_vendor"), dmi("bios_version"), dmi("bios_date")},
		Baseboard:    Baseboard{dmi("board_vendor"), dmi("board_name"), dmi("board_version"), dmi("board_serial")},
		Product:      Product{dmi("product_name"), dmi("sys_vendor"), dmi("product_serial")},
		Architecture: arch.Host.Kernel(), UEFI: bootentry.UnderUEFI(), SecureBoot: bootentry.ReadSecureBoot().On,
		BMCAddress: readBMCAddress(),
	}
	for _, d := range disk.Survey() {
		f.BlockDevices = append(f.BlockDevices, describeDisk(d))
	}
	for _, dir := range glob("/sys/bus/pci/devices/*") {
		id := func(name string) string { return strings.TrimPrefix(attribute(dir, name), "0x") }
		device := PCI{Vendor: id("vendor"), Product: id("device"), Class: id("class"), Driver: linkName(dir, "driver")}
		f.PCIDevices = append(f.PCIDevices, device)
		if strings.HasPrefix(device.Class, displayClass) {
			f.GPUDevices = append(f.GPUDevices, device)
		}
	}
	return f
}

// attribute returns the text of a file in sysfs, or "" if the device has none.
func attribute(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(text))
}

func number(path ...string) int64 {
	n, _ := strconv.ParseInt(attribute(path...), 10, 64)
	return n
}

func glob(pattern string) []string {
	names, _ := filepath.Glob(pattern) // The patterns are well formed.
	return names
}

func linkName(path ...string) string {
	target, err := os.Readlink(filepath.Join(path...))
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

// parseCPUs takes each thread that names no socket or core, as on Arm, for a core of the one socket.
func parseCPUs(cpuinfo string) (cpu CPU) {
	places, cores := map[int]int{}, map[[2]string]bool{}
	for block := range strings.SplitSeq(cpuinfo, "\n\n") {
		fields := map[string]string{}
		for line := range strings.Lines(block) {
			key, value, _ := strings.Cut(line, ":")
			fields[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
		if fields["processor"] == "" {
			continue
		}
		socket, _ := strconv.Atoi(fields["physical id"])
		if _, isKnown := places[socket]; !isKnown {
			places[socket] = len(cpu.Processors)
			cpu.Processors = append(cpu.Processors, Processor{
				ID: socket, Vendor: fields["vendor_id"], Model: fields["model name"],
				Capabilities: strings.Fields(cmp.Or(fields["flags"], fields["Features"])),
			})
		}
		processor := &cpu.Processors[places[socket]]
		processor.Threads++
		cpu.TotalThreads++
		if core := [2]string{fields["physical id"], cmp.Or(fields["core id"], fields["processor"])}; !cores[core] {
			cores[core] = true
			processor.Cores++
			cpu.TotalCores++
		}
	}
	return cpu
}

// readMemory counts the kernel's blocks for the total, since what is usable leaves out the kernel's own.
func readMemory() Memory {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return Memory{}
	}
	usable := int64(info.Totalram) * int64(info.Unit)
	blockSize, _ := strconv.ParseInt(attribute("/sys/devices/system/memory/block_size_bytes"), 16, 64)
	total := blockSize * int64(len(glob("/sys/devices/system/memory/memory[0-9]*")))
	return Memory{Total: Size(max(total, usable)), Usable: Size(usable)}
}

// Ports returns the names of the machine's own Ethernet ports.
func Ports() (names []string) {
	for _, device := range glob("/sys/class/net/*/device") {
		if dir := filepath.Dir(device); number(dir, "type") == unix.ARPHRD_ETHER {
			names = append(names, filepath.Base(dir))
		}
	}
	return names
}

func readNICs() (nics []NIC) {
	for _, name := range Ports() {
		dir := "/sys/class/net/" + name
		// A bond gives all its ports one address.
		port := NIC{Name: name, MAC: cmp.Or(attribute(dir, "bonding_slave/perm_hwaddr"), attribute(dir, "address"))}
		port.USB = linkName(dir, "device/subsystem") == "usb"
		if carrier := attribute(dir, "carrier"); carrier != "" {
			port.Link = new(carrier == "1")
		}
		if speed := number(dir, "speed"); speed > 0 {
			port.Speed = strconv.FormatInt(speed, 10) + "Mb/s"
		}
		nics = append(nics, port)
	}
	return nics
}

func describeDisk(d disk.Summary) Disk {
	name := filepath.Base(d.Path)
	dir := "/sys/block/" + name
	described := Disk{
		Name: name, Size: Size(d.Size), PhysicalBlockSize: Size(number(dir, "queue/physical_block_size")),
		ControllerType: "SCSI", DriveType: "SSD", Model: d.Model, WWN: d.WWN, SerialNumber: d.Serial,
		StableName: d.StableName, Removable: d.Removable(), Blank: d.Blank,
	}
	if number(dir, "queue/rotational") == 1 {
		described.DriveType = "HDD"
	}
	for prefix, controller := range map[string]string{"nvme": "NVMe", "vd": "virtio", "mmc": "MMC"} {
		if strings.HasPrefix(name, prefix) {
			described.ControllerType = controller
		}
	}
	if described.ControllerType == "SCSI" {
		described.Vendor = attribute(dir, "device/vendor")
	}
	return described
}

// readBMCAddress asks each channel, since vendors put the network on different ones.
func readBMCAddress() string {
	const lastChannel, addressParameter, answerLength = 11, 3, 6
	device, err := ipmi.Open(0)
	if err != nil {
		return ""
	}
	defer device.Close()
	for channel := byte(1); channel <= lastChannel; channel++ {
		// The answer has a completion code and a revision before the address.
		answer, err := device.GetLanConfig(channel, addressParameter)
		if err != nil || len(answer) != answerLength || answer[0] != 0 {
			continue
		}
		if address := netip.AddrFrom4([4]byte(answer[2:])); !address.IsUnspecified() {
			return address.String()
		}
	}
	return ""
}
