package disk

import (
	"maps"
	"path/filepath"
	"testing"
)

func TestPartitionsAreNamedByTheKernel(t *testing.T) {
	for name, want := range map[string]string{
		"sda2": "/dev/sda2", "vda2": "/dev/vda2", "xvda2": "/dev/xvda2", "nvme0n1p2": "/dev/nvme0n1p2",
		"mmcblk0p2": "/dev/mmcblk0p2", "cciss!c0d0p2": "/dev/cciss/c0d0p2",
	} {
		m := newMachine(t)
		m.device("disk/"+name, "block", "partition", "2\n", "start", "2048\n", "size", "4096\n")
		m.device("disk/queue", "block", "start", "0\n")
		got := shownPartitions(folder(filepath.Join(m.root, "disk")))
		if !maps.Equal(got, map[Partition]string{{Number: 2, Start: mib, Size: 2 * mib}: want}) {
			t.Errorf("got %v, want partition 2 as %s", got, want)
		}
	}
}
