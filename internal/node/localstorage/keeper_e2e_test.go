//go:build e2e

package localstorage

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/ingot/ingot/internal/lab/layouttest"
)

const (
	first  = "pvc-00000000-0000-0000-0000-000000000001"
	second = "pvc-00000000-0000-0000-0000-000000000002"
	third  = "pvc-00000000-0000-0000-0000-000000000003"
)

// testNode has a root filesystem of 100 MiB.
type testNode struct {
	*testing.T
	Keeper
}

func newTestNode(t *testing.T) *testNode {
	n := &testNode{t, Keeper{Root: t.TempDir()}}
	n.shell(`truncate -s 100M "$1"; mkfs.ext4 -q "$1"; mount -o loop "$1" .`, filepath.Join(t.TempDir(), "root"))
	t.Cleanup(func() { layouttest.Run(t, "", "umount", "--lazy", n.Root) })
	return n
}

func (n *testNode) shell(script string, args ...string) string {
	n.Helper()
	return layouttest.Run(n, "", "sh", append([]string{"-euc", `cd "$0"; ` + script, n.Root}, args...)...)
}

func (n *testNode) must(errs ...error) {
	n.Helper()
	if err := errors.Join(errs...); err != nil {
		n.Fatal(err)
	}
}

func (n *testNode) reboot() error {
	n.shell(`for dir in run/ingot-volumes/*; do umount "$dir" || true; done; rm -rf run`)
	n.Keeper = Keeper{Root: n.Root}
	return n.Pass(n.Context())
}

func (n *testNode) write(volume, text string) error {
	return os.WriteFile(n.entry(volume)+"/file", []byte(text), 0o600)
}

func (n *testNode) want(volume, want string) {
	n.Helper()
	if got, err := os.ReadFile(n.entry(volume) + "/file"); string(got) != want {
		n.Errorf("%s has %.20q, %v; want %.20q", volume, got, err, want)
	}
}

func (n *testNode) free() uint64 {
	var stat syscall.Statfs_t
	n.must(syscall.Statfs(n.Root, &stat))
	return stat.Bavail * uint64(stat.Bsize)
}

func TestAVolumeTakesItsSizeAndNoMore(t *testing.T) {
	n, large := newTestNode(t), strings.Repeat("x", 11<<20)
	n.must(os.MkdirAll(n.entry(third), 0o777), n.write(third, large), note(n.Root, Sizes, first, "10485760"), n.Pass(t.Context()))
	before := n.free()
	if err := n.write(first, large); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v for 11 MiB in a volume of 10", err)
	}
	if n.shell("sync -f " + n.entry(first) + "/"); n.free()+64<<10 < before {
		t.Errorf("filling the volume has taken the node from %d free bytes to %d", before, n.free())
	}
	n.must(n.write(first, "kept"), n.reboot())
	n.want(first, "kept")
	n.want(third, large)

	// This would fit, but for the system's share.
	n.must(note(n.Root, Sizes, second, "52428800"))
	if err := n.Pass(t.Context()); err == nil || exists(n.entry(second)) || !exists(n.entry(faultFolder+"/"+second)) {
		t.Errorf("got %v, want no volume and a fault", err)
	}
	n.must(n.Delete(t.Context(), first), n.Delete(t.Context(), third), n.reboot(), n.write(second, "room at last"))

	n.must(os.Remove(n.file(second)))
	if err := n.reboot(); err == nil || n.write(second, "lost") == nil {
		t.Errorf("got %v for a volume whose file is gone, and want no pod to write there", err)
	}
}

func TestARestoredVolumeGetsItsLimitBackAndOverwritesNothing(t *testing.T) {
	n := newTestNode(t)
	n.must(note(n.Root, Sizes, first, "10485760"), note(n.Root, Sizes, second, "10485760"), n.Pass(t.Context()), n.write(first, "later"), n.write(second, "stays"))
	// A new OS has only what the backup gives it, and the store is as a volume disk would leave it.
	n.must(os.RemoveAll(n.entry("")), os.MkdirAll(n.entry(first), 0o777), n.write(first, "saved"), note(n.Root, Sizes, first, "10485760"))
	if n.Pass(t.Context()) == nil {
		t.Error("a folder has moved while pods may use it")
	}
	n.must(n.reboot())
	n.want(first, "saved")
	n.want(second, "stays")
	if err := n.write(first, strings.Repeat("x", 11<<20)); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v for 11 MiB in a volume of 10", err)
	}
	if aside := n.shell(`debugfs -R 'cat /data/file' "$1".before-*`, n.file(first)); !strings.Contains(aside, "later") {
		t.Errorf("the file that was set aside has %q", aside)
	}
}

func TestAVolumeDiskIsFormattedOnlyIfBlankAndOutlivesTheOS(t *testing.T) {
	// This thread alone sees a machine whose one disk is a loop device, and it ends with the test.
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWNS); err != nil {
		t.Fatal(err)
	}
	layouttest.Run(t, "", "mount", "--make-rprivate", "/")
	n := newTestNode(t)
	device := strings.TrimSpace(n.shell(`truncate -s 64M "$1"; losetup --find --show "$1"`, filepath.Join(t.TempDir(), "disk")))
	t.Cleanup(func() { n.shell(`losetup --detach "$1"`, device) })
	n.shell(`mkdir -p etc/ingot virtio device; echo serial:V >etc/ingot/volume-disk; echo photos >"$1"
		mount -t tmpfs none /sys/block; mkdir -p "/sys/block/${1#/dev/}/queue"; cd /sys/block/*
		echo 131072 >size; echo 512 >queue/logical_block_size; echo V >serial; ln -s "$0/device" device; ln -s "$0/virtio" device/subsystem`, device)

	n.must(note(n.Root, Sizes, first, "10485760"))
	if err := n.Pass(t.Context()); err == nil || exists(n.entry(first)) || n.shell(`head -c 6 "$1"`, device) != "photos" {
		t.Fatalf("got %v, want no volume, and the disk as it was", err)
	}
	n.shell(`head -c 7 /dev/zero >"$1"`, device)
	n.must(n.reboot(), n.write(first, "kept"))

	n.shell(`umount run/ingot-volumes/*; until umount .` + store + `; do sleep 0.1; done; rm -r var`)
	n.must(n.reboot())
	n.want(first, "kept")
	if !exists(n.entry(OnVolumeDisk + "/" + first)) {
		t.Error("a backup would not know that the volume is on its own disk")
	}
}
