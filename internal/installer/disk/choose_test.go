package disk

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const wwnA, wwnB = "5002538f4120000a", "5002538f4120000b"

func (m machine) choose(name string, keepsData bool) (Disk, error) {
	m.t.Helper()
	target, err := ParseTarget(name)
	must(m.t, err)
	return choose(m.t.Context(), m.root, 0, target, ChooseOptions{keepsData: keepsData})
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func TestEveryNameFindsItsDisk(t *testing.T) {
	m := newMachine(t)
	m.sata("sda", 1, "S62A01", wwnA)
	m.sata("sdb", 2, "S62A02", wwnB)
	m.sas("sdc", 5, "WFJ0ABCD", "5000c500a0000003")
	m.raidVolume("sdd", "6d0946606f1a2b0026c3d4e5f6a7b8c9")
	m.usb("sde")
	m.nvme(1, "01000000010000005cd2e40000000001")
	m.nvme(2, "01000000010000005cd2e40000000002")
	m.virtio("vda", "05", "lab-disk")
	m.mmc("MMC")
	m.block(m.device("sys/devices/vbd-51712", "xen"), "xvda")
	for want, names := range map[string][]string{
		"sda": {"/dev/disk/by-path/pci-0000:00:17.0-ata-1"},
		"sdb": {"/dev/sdb", "serial:s62a02", "wwn:0x5002538F4120000B", "wwn:50:02:53:8f:41:20:00:0b", "/dev/disk/by-id/wwn-0x" + wwnB,
			"/dev/disk/by-id/ata-Samsung_SSD_870_EVO_500GB_S62A02", "/dev/disk/by-path/pci-0000:00:17.0-ata-2.0"},
		"sdc": {"serial:WFJ0ABCD", "wwn:naa.5000c500a0000003", "/dev/disk/by-id/scsi-35000c500a0000003", "/dev/disk/by-id/scsi-SSEAGATE_ST600MM0009_WFJ0ABCD",
			"/dev/disk/by-path/pci-0000:3b:00.0-sas-exp0x500056b3a1b2c3ff-phy5-lun-0"},
		"sdd":     {"wwn:0x6d0946606f1a2b0026c3d4e5f6a7b8c9", "/dev/disk/by-path/pci-0000:18:00.0-scsi-0:2:0:0"},
		"sde":     {"serial:4C530001", "/dev/disk/by-id/usb-SanDisk_Ultra_Fit_4C530001-0:0", "/dev/disk/by-path/pci-0000:00:14.0-usb-0:3:1.0-scsi-0:0:0:0"},
		"nvme0n1": {"/dev/nvme0n1", "/dev/disk/by-id/nvme-INTEL_SSDPE2KX010T8_PHLJ0001", "/dev/disk/by-path/pci-0000:5e:00.0-nvme-1"},
		"nvme0n2": {"wwn:eui.01000000010000005cd2e40000000002", "/dev/disk/by-id/nvme-INTEL_SSDPE2KX010T8_PHLJ0001_2",
			"/dev/disk/by-id/nvme-eui.01000000010000005cd2e40000000002"},
		"vda":     {"/dev/vda", "serial:lab-disk", "/dev/disk/by-id/virtio-lab-disk", "/dev/disk/by-path/pci-0000:00:05.0", "/dev/disk/by-path/virtio-pci-0000:00:05.0"},
		"mmcblk0": {"/dev/mmcblk0", "/dev/disk/by-id/mmc-BJTD4R_0x1a2b3c4d", "/dev/disk/by-path/platform-fe340000.mmc"},
		"xvda":    {"/dev/xvda"},
	} {
		for _, name := range names {
			if got, err := m.choose(name, want == "sde"); err != nil || got.Path != m.node(want) {
				t.Errorf("%s: got %v, %v; want %s", name, got, err, want)
			}
		}
	}

	got, err := m.choose("/dev/sdb", false)
	if want := m.node("sdb") + " (Samsung SSD 870 EVO 500GB, serial S62A02, 8.4 MB)"; err != nil || got.String() != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
	if want := "/dev/disk/by-id/ata-Samsung_SSD_870_EVO_500GB_S62A02"; got.Identity != want {
		t.Errorf("got the identity %q, want %s", got.Identity, want)
	}
	// Neither a port's address, a part of a name nor an eMMC's boot area is a disk.
	for _, name := range []string{"wwn:5000c500ffffffff", "serial:S62A0", "/dev/mmcblk0boot0", "/dev/nvme0c0n1"} {
		_, err := m.choose(name, true)
		wantError(t, err, "has no disk "+name)
	}
	_, err = m.choose("serial:PHLJ0001", true)
	wantError(t, err, "any of 2 disks")
}

func TestRefusals(t *testing.T) {
	one := func(m machine) { m.sata("sda", 1, "A", wwnA) }
	withData := func(offset int64, more func(machine)) func(machine) {
		return func(m machine) { one(m); m.putData("sda", offset); more(m) }
	}
	second := func(m machine) { m.sata("sdb", 2, "B", wwnB) }
	noCandidates := func(m machine) {
		m.usb("sdb")
		m.mmc("SD")
		m.sata("sdc", 3, "C", wwnB, "ro", "1\n")
		m.sata("sdd", 4, "D", wwnB, "size", "0\n")
		m.sata("sr0", 5, "E", wwnB)
		m.block("", "loop0")
	}
	for name, test := range map[string]struct {
		build  func(machine)
		target string
		// refusal is empty if sda is chosen.
		refusal        string
		evenToKeepData bool
	}{
		"the only disk, with data":         {build: withData(0, noCandidates), target: "/dev/sda"},
		"a blank one of two":               {build: func(m machine) { one(m); second(m); m.putData("sdb", 0) }, target: "/dev/sda"},
		"one of two by serial, with data":  {build: withData(0, second), target: "serial:A"},
		"one of two, with a table":         {build: withData(510, second), target: "/dev/sda", refusal: "can mean another"},
		"one of two, with its table wiped": {build: withData(1<<20+0x438, second), target: "/dev/sda", refusal: "can mean another"},
		"one of two, a RAID member":        {build: withData(testDiskSize-8192, second), target: "/dev/sda", refusal: "can mean another"},
		"with data, beside an NVMe":        {build: withData(0, func(m machine) { m.nvme(1, wwnB) }), target: "/dev/sda", refusal: "can mean another"},
		"one of two, unreadable": {build: func(m machine) { one(m); second(m); m.write("dev/sda", "") },
			target: "/dev/sda", refusal: "cannot tell whether"},
		"removable":           {build: func(m machine) { m.sata("sda", 1, "A", wwnA, "removable", "1\n") }, target: "/dev/sda", refusal: "is removable"},
		"on USB, by its port": {build: func(m machine) { m.usb("sda") }, target: "/dev/disk/by-path/pci-0000:00:14.0-usb-0:3:1.0-scsi-0:0:0:0", refusal: "on USB"},
		"on USB, by serial":   {build: func(m machine) { m.usb("sda") }, target: "serial:4C530001"},
		"on USB":              {build: func(m machine) { m.usb("sda") }, target: "/dev/sda", refusal: "on USB"},
		"read-only":           {build: func(m machine) { m.sata("sda", 1, "A", wwnA, "ro", "1\n") }, target: "/dev/sda", refusal: "is read-only", evenToKeepData: true},
		"auto, one":           {build: withData(0, noCandidates), target: "auto"},
		"auto, two":           {build: withData(0, second), target: "auto", refusal: "any of 2 disks", evenToKeepData: true},
		"auto, none":          {build: noCandidates, target: "auto", refusal: "has none", evenToKeepData: true},
		"no disks":            {build: func(machine) {}, target: "/dev/sda", refusal: "No disk was found", evenToKeepData: true},
		"a repeated serial":   {build: func(m machine) { one(m); m.sata("sdb", 2, "A", wwnB) }, target: "serial:A", refusal: "any of 2 disks", evenToKeepData: true},
		"no device node":      {build: func(m machine) { one(m); os.Remove(m.node("sda")) }, target: "auto", refusal: "no device node", evenToKeepData: true},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			test.build(m)
			for _, keepsData := range []bool{false, true} {
				got, err := m.choose(test.target, keepsData)
				if test.refusal != "" && (!keepsData || test.evenToKeepData) {
					wantError(t, err, test.refusal)
				} else if err != nil || got.Path != m.node("sda") {
					t.Errorf("with keepsData %t: got %v, %v; want sda", keepsData, got, err)
				}
			}
		})
	}
}

func TestAnErrorListsNamesThatSurviveASwap(t *testing.T) {
	first, swapped := newMachine(t), newMachine(t)
	// Twins with one serial and WWN can be told apart only by their ports.
	for m, names := range map[machine][]string{first: {"sda", "sdb", "sdc"}, swapped: {"sdb", "sdc", "sda"}} {
		m.sata(names[0], 1, "A", wwnA)
		m.sata(names[1], 2, "TWIN", wwnB)
		m.sata(names[2], 3, "TWIN", wwnB)
	}
	first.putData("sda", 0)
	_, err := first.choose("/dev/nvme0n1", false)
	wantError(t, err, "no disk /dev/nvme0n1", "serial A, 8.4 MB), holds data: ", "serial TWIN, 8.4 MB), blank: ")

	var found []string
	for _, line := range strings.Split(err.Error(), "\n  ")[1:] {
		_, name, _ := strings.Cut(line, ": ")
		got, err := swapped.choose(name, false)
		must(t, err)
		found = append(found, filepath.Base(got.Path))
	}
	if got, want := strings.Join(found, " "), "sdb sdc sda"; got != want {
		t.Errorf("after the swap the names lead to %q, want %q", got, want)
	}
}

func TestChooseWaitsForALateDisk(t *testing.T) {
	m := newMachine(t)
	m.sata("sda", 1, "A", wwnA)
	must(t, os.Rename(m.node("sda"), m.node("late")))
	ctx, cancel := context.WithTimeout(t.Context(), 2*pollInterval)
	defer cancel()
	if _, err := choose(ctx, m.root, time.Minute, Target{}, ChooseOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want it to wait until the context ends", err)
	}
	time.AfterFunc(2*pollInterval, func() { _ = os.Rename(m.node("late"), m.node("sda")) })
	if got, err := choose(t.Context(), m.root, time.Minute, Target{}, ChooseOptions{}); err != nil || got.Serial != "A" {
		t.Errorf("got %v, %v; want the disk A", got, err)
	}
}

func TestAKernelNameThatHasMovedIsSeen(t *testing.T) {
	m := newMachine(t)
	m.sata("sda", 1, "S62A01", wwnA)
	m.sata("sdb", 2, "S62A02", wwnB)
	first, err := m.choose("/dev/sda", false)
	must(t, err)
	for name, want := range map[string]string{"/dev/sda": "", "/dev/sdb": "S62A02", "/dev/sdc": ""} {
		if other, found := usurper(list(m.root), name, first.Identity); other.Serial != want || found != (want != "") {
			t.Errorf("%s: got %v, %t, want %q", name, other, found, want)
		}
	}
}
