package disk

import (
	"errors"
	"strings"
	"testing"
)

func TestAPartitionIsRefusedWithItsDisk(t *testing.T) {
	for partition, want := range map[string]string{
		"/dev/sda2": "/dev/sda", "/dev/sdp1": "/dev/sdp", "/dev/vdab15": "/dev/vdab", "/dev/xvda1": "/dev/xvda",
		"/dev/nvme0n1p1": "/dev/nvme0n1", "/dev/mmcblk0p2": "/dev/mmcblk0", "/dev/loop0p1": "/dev/loop0", "/dev/cciss/c0d0p1": "/dev/cciss/c0d0",
		"/dev/disk/by-id/ata-X_1-part2": "/dev/disk/by-id/ata-X_1", "/dev/disk/by-path/pci-0000:00:17.0-ata-1-part1": "/dev/disk/by-path/pci-0000:00:17.0-ata-1",
	} {
		_, err := ParseTarget(partition)
		if got, ok := errors.AsType[*PartitionError](err); !ok || got.Disk.String() != want {
			t.Errorf("%s: got %v, want a pointer to %s", partition, err, want)
		}
		if got, err := ParseTarget(want); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v", want, got, err)
		}
	}
}

func TestNamesOfNoDisk(t *testing.T) {
	const unknown = "does not name a disk"
	for name, want := range map[string]string{
		"": unknown, "sda": unknown, "/dev/": unknown, "/dev/../etc/passwd": unknown, "/dev/sda; reboot": unknown, "serial:": unknown,
		"serial:a\nb": unknown, "/dev/disk/by-id/": unknown, "/dev/disk/by-uuid/1234": unknown,
		"wwn:0x1234": "not a WWN", "/dev/nvme0": "use /dev/nvme0n1", "serial:" + strings.Repeat("x", 600): "longer than",
	} {
		_, err := ParseTarget(name)
		wantError(t, err, want)
	}
}

func FuzzParseTarget(f *testing.F) {
	for _, seed := range []string{"auto", " /dev/sda ", "/dev/sda1", "serial: A B", "wwn:0x" + wwnA, "/dev/disk/by-id/x-part1-part2", "/dev/disk/by-path/x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		target, err := ParseTarget(name)
		if err != nil {
			return
		}
		if target.Kind == Auto && strings.TrimSpace(name) != "auto" || target.Kind != Auto && target.Value == "" {
			t.Errorf("%q is read as %#v", name, target)
		}
		if again, err := ParseTarget(target.String()); err != nil || again != target {
			t.Errorf("%#v is printed as %s, which is read as %#v, %v", target, target, again, err)
		}
	})
}
