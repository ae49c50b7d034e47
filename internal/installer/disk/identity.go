package disk

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
)

// Disk is a whole disk of this machine.
type Disk struct {
	Path          string
	Model, Serial string
	Size          int64
	// Identity is a name that follows the drive itself, and no other, from boot
	// to boot. Choose sets it if there is one.
	Identity string
	// Doubtful says that Choose took the disk only because it is blank: its name may mean another at each boot.
	Doubtful bool

	name       string // the kernel's
	sectorSize int64
	wwn        string // as bareWWN spells it
	ids        []string
	paths      []string
	removable  bool
	readOnly   bool
	virtual    bool // a loop device, an array or a logical volume
	// pending are the partitions of a table that is not on the disk yet.
	pending []Partition
}

// String gives the path, model, serial number and size.
func (d Disk) String() string {
	serial := "no serial"
	if d.Serial != "" {
		serial = "serial " + d.Serial
	}
	return fmt.Sprintf("%s (%s, %s, %s)", d.Path, cmp.Or(d.Model, "unknown model"), serial, humanize.Bytes(uint64(d.Size)))
}

// Virtual tells whether d exists only in the running kernel, so that no firmware can boot it.
func (d Disk) Virtual() bool { return d.virtual }

// Removable tells whether d is removable media, or on USB.
func (d Disk) Removable() bool { return d.removable }

// Takes tells whether an image with this table fits d, in its size and its sectors.
func (d Disk) Takes(table *Table) bool {
	own, err := table.For(d.sectorSize)
	return err == nil && max(table.DiskSize, own.DiskSize) <= d.Size
}

// SectorSize is in bytes.
func (d Disk) SectorSize() int64 { return d.sectorSize }

// notDisks are optical and floppy drives, memory, and an eMMC's side areas.
var notDisks = regexp.MustCompile(`^((sr|fd|ram|zram|mtdblock)\d+|mmcblk\d+(boot\d+|gp\d+|rpmb))$`)

// list returns the disks under root, which is "/" outside tests.
func list(root string) []Disk {
	var disks []Disk
	for _, link := range folder(root).glob("sys/block/*") {
		dir := link.follow(".")
		// A hidden disk is one path to an NVMe namespace.
		if notDisks.MatchString(link.name()) || link.number("size") == 0 || link.number("hidden") == 1 {
			continue
		}
		d := Disk{
			Path: strings.TrimSuffix(root, "/") + devPrefix + link.deviceName(), name: link.deviceName(),
			Size: dir.number("size") * sysfsSector, removable: dir.number("removable") == 1, readOnly: dir.number("ro") == 1,
			sectorSize: dir.number("queue/logical_block_size"),
		}
		d.identify(dir)
		disks = append(disks, d)
	}
	return disks
}

// identify fills in what the disk says of itself, and the names that udev
// would give it under /dev/disk.
func (d *Disk) identify(dir folder) {
	device := dir.follow("device")
	if device == "" {
		d.virtual = true
		return
	}
	switch device.subsystem() {
	case "virtio":
		d.Model, d.Serial = "virtio disk", dir.text("serial")
		d.addID("virtio-", d.Serial)
	case "nvme", "nvme-subsystem":
		d.Model, d.Serial = device.text("model"), device.text("serial")
		wwid, namespace := dir.text("wwid"), dir.text("nsid")
		if namespace == "1" {
			d.addID("nvme-", d.Model, d.Serial)
		}
		d.addID("nvme-", d.Model, d.Serial, namespace)
		d.addID("nvme-", wwid)
		d.wwn = bareWWN(wwid)
	case "mmc":
		d.Model, d.Serial = device.text("name"), device.text("serial")
		d.addID("mmc-", d.Model, d.Serial)
		d.removable = d.removable || device.text("type") == "SD"
	case "scsi":
		d.identifySCSI(device)
	}
	d.paths = busPaths(dir, device)
}

// identifySCSI covers SATA, SAS, RAID controllers and USB, from the pages of
// vital product data that the kernel keeps.
func (d *Disk) identifySCSI(device folder) {
	const pageHeader = 4
	vendor, model := device.text("vendor"), device.text("model")
	d.Model = strings.TrimSpace(vendor + " " + model)
	if page := device.raw("vpd_pg80"); len(page) > pageHeader {
		d.Serial = clean(page[pageHeader:])
	}
	if vendor == "ATA" {
		// SCSI cuts the model at 16 bytes; this page holds the drive's own answer.
		const identifyData = 60
		d.Model = model
		if page := device.raw("vpd_pg89"); len(page) >= identifyData+94 {
			d.Model = ataText(page[identifyData:][54:94])
		}
		d.addID("ata-", d.Model, d.Serial)
	}
	for _, up := range device.lineage() {
		if up.subsystem() != "usb" {
			continue
		}
		// Enclosures and virtual media often claim to be fixed.
		d.removable = true
		if serial := up.text("serial"); serial != "" && !strings.HasPrefix(up.name(), "usb") && len(up.glob("maxchild")) == 1 && up.number("maxchild") == 0 {
			d.Serial = cmp.Or(d.Serial, serial)
			d.addID("usb-", vendor, model, serial+"-0:"+lun(device))
		}
	}
	if page := device.raw("vpd_pg83"); len(page) > pageHeader {
		d.addDesignators(page[pageHeader:], vendor, model)
	}
	d.addID("scsi-S", vendor, model, d.Serial)
}

// addDesignators reads the list in the device identification page (SPC-4, 7.8.6).
func (d *Disk) addDesignators(list []byte, vendor, model string) {
	const vendorSpecific, t10, eui64, naa = 0, 1, 2, 3
	for len(list) >= 4 && len(list) >= 4+int(list[3]) {
		// The mask keeps the association, so designators of ports match no case.
		kind, value := list[1]&0x3f, list[4:][:list[3]]
		list = list[4+len(value):]
		switch digits := hex.EncodeToString(value); kind {
		case vendorSpecific:
			d.addID("scsi-0", vendor, model, clean(value))
		case t10:
			d.addID("scsi-1", clean(value))
		case eui64:
			d.wwn = cmp.Or(d.wwn, digits)
			d.addID("scsi-2", digits)
		case naa:
			d.wwn = digits
			d.addID("wwn-0x", digits)
			d.addID("scsi-3", digits)
		}
	}
}

// ataText reads a string of ATA's, which comes as little-endian words.
func ataText(words []byte) string {
	text := make([]byte, len(words))
	for i := range words {
		text[i] = words[i^1]
	}
	return clean(text)
}

var notInLinks = regexp.MustCompile(` +|[^0-9A-Za-z#+.:=@_-]`)

// addID adds a name under /dev/disk/by-id, unless a part of it is unknown.
func (d *Disk) addID(prefix string, parts ...string) {
	for _, part := range parts {
		if part == "" {
			return
		}
	}
	d.ids = append(d.ids, prefix+notInLinks.ReplaceAllString(strings.Join(parts, "_"), "_"))
}
