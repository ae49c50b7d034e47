package disk

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const testDiskSize = 8 << 20

// machine is a tree with /sys laid out as the kernel does, and files in /dev.
type machine struct {
	t    *testing.T
	root string
}

func newMachine(t *testing.T) machine { return machine{t, t.TempDir()} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m machine) write(path, content string) {
	path = filepath.Join(m.root, path)
	must(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(m.t, os.WriteFile(path, []byte(content), 0o644))
}

func (m machine) link(path, target string) {
	path, target = filepath.Join(m.root, path), filepath.Join(m.root, target)
	must(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(m.t, os.MkdirAll(target, 0o755))
	if err := os.Symlink(target, path); !os.IsExist(err) {
		must(m.t, err)
	}
}

// device adds a folder with attributes, given as name and value in turn.
func (m machine) device(path, subsystem string, attributes ...string) string {
	m.link(path+"/subsystem", "sys/bus/"+subsystem)
	for i := 0; i < len(attributes); i += 2 {
		m.write(path+"/"+attributes[i], attributes[i+1])
	}
	return path
}

// block adds a blank disk. Without a device it is virtual.
func (m machine) block(device, name string, attributes ...string) {
	dir := "sys/devices/virtual/block/" + name
	if device != "" {
		dir = device + "/block/" + name
		m.link(dir+"/device", device)
	}
	m.device(dir, "block", append([]string{"size", fmt.Sprintln(testDiskSize / 512), "removable", "0\n", "ro", "0\n"}, attributes...)...)
	m.link("sys/block/"+name, dir)
	m.write("dev/"+name, "")
	must(m.t, os.Truncate(m.node(name), testDiskSize))
}

func (m machine) node(name string) string { return filepath.Join(m.root, "dev", name) }

func (m machine) putData(name string, offset int64) {
	file, err := os.OpenFile(m.node(name), os.O_WRONLY, 0)
	must(m.t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte{1}, offset)
	must(m.t, err)
}

func (m machine) pci(addresses ...string) string {
	path := "sys/devices/pci0000:00"
	for _, address := range addresses {
		path = m.device(path+"/"+address, "pci")
	}
	return path
}

func vpdPage(code byte, body string) string {
	return string([]byte{0, code, byte(len(body) >> 8), byte(len(body))}) + body
}

// designator is an NAA name of the disk itself or, with association 1, of its port.
func designator(association byte, digits string) string {
	value, _ := hex.DecodeString(digits)
	return string([]byte{1, association<<4 | 3, 0, byte(len(value))}) + string(value)
}

func (m machine) sata(name string, port int, serial, wwn string, attributes ...string) {
	ata := fmt.Sprintf("%s/ata%d", m.pci("0000:00:17.0"), port+4)
	m.write(fmt.Sprintf("%s/ata_port/ata%d/port_no", ata, port+4), fmt.Sprintln(port))
	identify := make([]byte, 56+512)
	for i, c := range []byte(fmt.Sprintf("%-40s", "Samsung SSD 870 EVO 500GB")) {
		identify[56+54+i^1] = c
	}
	m.block(m.device(fmt.Sprintf("%s/host%d/target%[2]d:0:0/%[2]d:0:0:0", ata, port+3), "scsi",
		"vendor", "ATA     \n", "model", "Samsung SSD 870 \n", "vpd_pg89", vpdPage(0x89, string(identify)),
		"vpd_pg80", vpdPage(0x80, fmt.Sprintf("%-20s", serial)), "vpd_pg83", vpdPage(0x83, designator(0, wwn))), name, attributes...)
}

func (m machine) sas(name string, phy int, serial, wwn string) {
	expander := m.pci("0000:00:03.0", "0000:3b:00.0") + "/host2/port-2:0/expander-2:0"
	m.write(expander+"/sas_device/expander-2:0/sas_address", "0x500056b3a1b2c3ff\n")
	end := fmt.Sprintf("%s/port-2:0:%d/end_device-2:0:%[2]d", expander, phy)
	m.write(end+"/sas_device/"+filepath.Base(end)+"/phy_identifier", fmt.Sprintln(phy))
	m.block(m.device(fmt.Sprintf("%s/target2:0:%d/2:0:%[2]d:0", end, phy), "scsi", "vendor", "SEAGATE \n", "model", "ST600MM0009     \n",
		"vpd_pg80", vpdPage(0x80, serial), "vpd_pg83", vpdPage(0x83, designator(0, wwn)+designator(1, "5000c500ffffffff"))), name)
}

func (m machine) raidVolume(name, wwn string) {
	m.block(m.device(m.pci("0000:00:02.0", "0000:18:00.0")+"/host9/target9:2:0/9:2:0:0", "scsi",
		"vendor", "DELL    \n", "model", "PERC H730P Mini \n", "vpd_pg83", vpdPage(0x83, designator(0, wwn))), name)
}

// usb adds an enclosure, which claims to be a fixed disk.
func (m machine) usb(name string) {
	hub := m.device(m.pci("0000:00:14.0")+"/usb2", "usb", "serial", "0000:00:14.0\n", "maxchild", "6\n")
	port := m.device(m.device(hub+"/2-3", "usb", "serial", "4C530001\n", "maxchild", "0\n")+"/2-3:1.0", "usb")
	m.block(m.device(port+"/host12/target12:0:0/12:0:0:0", "scsi", "vendor", "SanDisk \n", "model", "Ultra Fit       \n"), name)
}

// nvme adds a namespace as native multipath shows it: under its subsystem,
// with a hidden twin under its controller.
func (m machine) nvme(namespace int, eui string) {
	names := []string{"model", "INTEL SSDPE2KX010T8                     \n", "serial", "PHLJ0001            \n"}
	controller := m.device(m.pci("0000:00:1d.0", "0000:5e:00.0")+"/nvme/nvme0", "nvme", names...)
	subsystem := m.device("sys/devices/virtual/nvme-subsystem/nvme-subsys0", "nvme-subsystem", names...)
	m.link(subsystem+"/nvme0", controller)
	attributes := []string{"nsid", fmt.Sprintln(namespace), "wwid", "eui." + eui + "\n"}
	m.block(subsystem, fmt.Sprint("nvme0n", namespace), attributes...)
	m.block(controller, fmt.Sprint("nvme0c0n", namespace), append(attributes, "hidden", "1\n")...)
}

func (m machine) virtio(name, slot, serial string) {
	m.block(m.device(m.pci("0000:00:"+slot+".0")+"/virtio"+strings.TrimLeft(slot, "0"), "virtio"), name, "serial", serial)
}

func (m machine) mmc(kind string) {
	host := m.device("sys/devices/platform/fe340000.mmc", "platform") + "/mmc_host/mmc0"
	card := m.device(host+"/mmc0:0001", "mmc", "name", "BJTD4R\n", "serial", "0x1a2b3c4d\n", "type", kind+"\n")
	m.block(card, "mmcblk0")
	m.block(card, "mmcblk0boot0")
}

// FuzzDesignators feeds in what a drive's firmware wrote, of which names under /dev are made.
func FuzzDesignators(f *testing.F) {
	f.Add([]byte(designator(0, wwnA) + designator(1, wwnA)))
	f.Add([]byte("\x02\x01\x00\x06../a\nb\x02\x00\x00\xffcut short"))
	f.Fuzz(func(t *testing.T, page []byte) {
		var d Disk
		d.addDesignators(page, "VENDOR", "MODEL")
		for _, id := range d.ids {
			if !linkName.MatchString(id) {
				t.Errorf("%q cannot be a link's name", id)
			}
		}
	})
}
