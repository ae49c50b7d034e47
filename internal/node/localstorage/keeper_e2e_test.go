//go:build e2e

package localstorage

import (
	"errors"
	"os"
	"path/filepath"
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
	t.Cleanup(func() { layouttest.Run(t, "", "umount", "--recursive", n.Root) })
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

func TestNoVolumeLandsOnTheSystemDiskInPlaceOfItsOwn(t *testing.T) {
	n := newTestNode(t)
	n.shell(`mkdir -p etc/ingot; echo serial: >etc/ingot/volume-disk`)
	n.must(note(n.Root, Sizes, first, "10485760"))
	if err := n.Pass(t.Context()); err == nil || exists(n.entry(first)) {
		t.Errorf("got %v, want no volume on the system disk", err)
	}
}
