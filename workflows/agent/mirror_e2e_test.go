//go:build e2e

package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/lab/layouttest"
)

func TestEachDiskOfAMirrorHasTheWholeInstall(t *testing.T) {
	dir := t.TempDir()
	source, files := filepath.Join(dir, "image"), []string{filepath.Join(dir, "a"), filepath.Join(dir, "b")}
	// The second disk is the smaller, and is full of an earlier owner's bytes.
	shell(t, `cd "$0"; mkdir -p root/etc/systemd/system root/boot/grub root/usr/share/initramfs-tools/hooks
		touch root/etc/os-release root/usr/share/initramfs-tools/hooks/mdadm; echo 'linux /vmlinuz root=UUID=1' >root/boot/grub/grub.cfg
		truncate -s 20M image; sgdisk -n 1:2048:+1M -t 1:ef02 -n 2:0:+16M image; mke2fs -qF -t ext4 -d root -E offset=2097152 image 16M
		echo loader | dd of=image bs=1M seek=1 conv=notrunc status=none
		truncate -s 96M a; yes | head -c 64M >b`, dir)
	k := taskWith(t, source)
	devices := []string{attach(t, files[0]), attach(t, files[1])}
	t.Cleanup(k.close)

	k.do(order("image2disk", disk.JoinNames(devices), "VERIFY", "true"))
	k.want(devices[1], false, "")
	k.do(last(order("writefile", devices[0]+"p2", "CONTENTS", "written last")))

	guids := map[string]bool{}
	for i, device := range devices {
		k.want(device, true, "uid/1")
		root := files[i] + "?offset=2097152"
		layouttest.Run(t, "", "e2fsck", "-fn", root)
		found := layouttest.Run(t, "", "sh", "-ec", `sgdisk -v "$0"; debugfs -R 'cat /etc/a' "$1"; dd if="$0" bs=1M skip=1 count=1 | head -n 1`, device, root)
		table, err := disk.TableOf(device)
		must(t, err)
		must(t, disk.Expose(disk.Disk{Path: device}, table.Partitions))
		found += layouttest.Run(t, "", "sh", "-ec", `mdadm --examine "$0"; mdadm --examine-bitmap "$0"`, device+"p2")
		for _, want := range []string{"No problems found", "written last", "loader", "Array State : AA", "Sync Size : 60416", "1 dirty"} {
			if !strings.Contains(found, want) {
				t.Errorf("want %q on %s, got:\n%s", want, device, found)
			}
		}
		guids[layouttest.Run(t, "", "sfdisk", "--part-uuid", device, "1")] = true
	}
	if len(guids) != 2 {
		t.Errorf("got the partitions' GUIDs %v, want two", guids)
	}
	second, err := os.ReadFile(files[1])
	if must(t, err); !strings.Contains(string(second[10<<20:12<<20]), "y\ny\n") {
		t.Error("free blocks were copied")
	}
	wantFailure(t, k.try(order("writefile", devices[1]+"p2", "CONTENTS", "later")), "member of a RAID array")
}
