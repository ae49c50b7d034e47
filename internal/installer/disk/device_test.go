package disk

import (
	"testing"
)

func TestParseDevice(t *testing.T) {
	for name, want := range map[string]string{
		"/dev/sda": "/dev/sda", "/dev/sda2": "/dev/sda-part2", "/dev/xvda12": "/dev/xvda-part12",
		"/dev/nvme0n1": "/dev/nvme0n1", "/dev/nvme0n1p3": "/dev/nvme0n1-part3", "/dev/mmcblk0p1": "/dev/mmcblk0-part1",
		"/dev/disk/by-id/ata-X_1-part4": "/dev/disk/by-id/ata-X_1-part4", "/dev/disk/by-path/pci-0000:00:04.0": "/dev/disk/by-path/pci-0000:00:04.0",
		"auto-part2": "auto-part2", "serial:S1": "serial:S1", "serial:S1-part2": "serial:S1-part2", "wwn:5000c500a1b2c3d4-part1": "wwn:5000c500a1b2c3d4-part1",
	} {
		if target, number, err := ParseDevice(name); err != nil || DeviceName(target.String(), number) != want {
			t.Errorf("%s: got %s and %d, %v", name, target, number, err)
		}
	}
	for _, name := range []string{"", "sda2", "/dev/sda0", "auto-part0", "/dev/sda1-part2", "/dev/disk/by-label/root"} {
		if target, number, err := ParseDevice(name); err == nil {
			t.Errorf("%q: got %s and %d", name, target, number)
		}
	}
}

func FuzzParseDevice(f *testing.F) {
	for _, seed := range []string{"/dev/sda2", " /dev/nvme0n1p3", "auto-part2", "serial:S 1-part02", "/dev/disk/by-id/x-part1-part2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		target, number, err := ParseDevice(name)
		// The last two are past what a name can hold.
		if err != nil || number > 9999 || len(name) > maxTargetLength/2 {
			return
		}
		printed := DeviceName(target.String(), number)
		if again, sameNumber, err := ParseDevice(printed); err != nil || again != target || sameNumber != number {
			t.Errorf("%q is printed as %q, which is read as %s and %d, %v", name, printed, again, sameNumber, err)
		}
	})
}
