//go:build e2e

package disk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func loopDevice(t *testing.T, file string) Disk {
	t.Helper()
	device := strings.TrimSpace(run(t, "losetup", "--find", "--show", "--partscan", file))
	t.Cleanup(func() { run(t, "losetup", "--detach", device) })
	return Disk{Path: device}
}

func formatExt4(t *testing.T, file string, p Partition, holding string) {
	t.Helper()
	content := machine{t, t.TempDir()}
	content.write(holding, "")
	run(t, "mke2fs", "-qF", "-t", "ext4", "-E", fmt.Sprint("offset=", p.Start), "-d", content.root, file, fmt.Sprint(p.Size/1024, "k"))
}

func TestRootIsFoundFromContent(t *testing.T) {
	// The root is neither the first, the last nor the largest.
	verity, boot := Partition{1, mib, 12 * mib, bottlerocketRoot}, Partition{16, 13 * mib, 10 * mib, linuxType}
	root, swap := Partition{3, 23 * mib, 8 * mib, linuxType}, Partition{4, 31 * mib, 9 * mib, linuxType}
	file := sparseFile(t, 40*mib)
	formatExt4(t, file, verity, "etc/os-release")
	formatExt4(t, file, boot, "grub/grub.cfg")
	formatExt4(t, file, root, "etc/os-release")
	before, err := os.ReadFile(file)
	must(t, err)
	d, dir := loopDevice(t, file), t.TempDir()

	_, _, err = MountRoot(d, []Partition{verity, boot, swap}, dir)
	wantError(t, err, "no root filesystem", "partition 1: it is protected", "partition 16: ext4 without", "partition 4: not ext4")

	got, unmount, err := MountRoot(d, []Partition{verity, boot, root, swap}, dir)
	must(t, err)
	must(t, errors.Join(os.WriteFile(filepath.Join(dir, "seed"), []byte("planted"), 0o600), unmount()))
	if got != root {
		t.Errorf("got %v, want %v", got, root)
	}
	if seed := run(t, "debugfs", "-R", "cat seed", fmt.Sprint(file, "?offset=", root.Start)); !strings.HasSuffix(seed, "planted") {
		t.Errorf("debugfs reads the seed as %q", seed)
	}
	after, err := os.ReadFile(file)
	must(t, err)
	if !bytes.Equal(before[:root.Start], after[:root.Start]) || !bytes.Equal(before[swap.Start:], after[swap.Start:]) {
		t.Error("bytes outside the root have changed")
	}
}

func TestExposeWaitsForAnOpenPartition(t *testing.T) {
	d := loopDevice(t, sparseFile(t, 8*mib))
	must(t, Expose(d, []Partition{{1, mib, mib, ""}, {2, 2 * mib, mib, ""}}))
	wantError(t, CheckWhole(d.Path+"p1"), "is a partition", "use "+d.Path)
	must(t, CheckWhole(d.Path))

	held, err := os.Open(d.Path + "p1")
	must(t, err)
	defer held.Close()
	wanted := Partition{15, mib, 4 * mib, ""}
	wantError(t, Expose(d, []Partition{wanted}), d.Path+"p1 is in use")

	time.AfterFunc(2*pollInterval, func() { held.Close() })
	must(t, Expose(d, []Partition{wanted}))
	dir, err := sysfsFolder(d.Path)
	must(t, err)
	if got := shownPartitions(dir); !maps.Equal(got, map[Partition]string{wanted: d.Path + "p15"}) {
		t.Errorf("the kernel shows %v, want %v", got, wanted)
	}
}

func TestExposeFailsIfTheKernelWillNotShowTheTable(t *testing.T) {
	d := loopDevice(t, sparseFile(t, 8*mib))
	wantError(t, Expose(d, []Partition{{1, mib, 4 * mib, ""}, {2, 2 * mib, mib, ""}}), "kernel's view", "add partition 2")
}

func TestAMountWaitsForALateDeviceNode(t *testing.T) {
	file := sparseFile(t, 8*mib)
	formatExt4(t, file, Partition{Size: 8 * mib}, "etc/fstab")
	d, late, dir := loopDevice(t, file), filepath.Join(t.TempDir(), "node"), t.TempDir()
	time.AfterFunc(2*pollInterval, func() { _ = os.Symlink(d.Path, late) })
	_, err := mountIfRoot(late, dir)
	must(t, err)
	must(t, unmountFolder(dir))
}

func TestInspectingChangesNothingThoughAJournalIsDirty(t *testing.T) {
	file, root := sparseFile(t, 10*mib), Partition{1, mib, 8 * mib, linuxType}
	formatExt4(t, file, root, "etc/os-release")
	run(t, "debugfs", "-w", "-R", "feature needs_recovery", fmt.Sprint(file, "?offset=", root.Start))
	before, d := content(t, file), loopDevice(t, file)
	err := InspectRoot(d, []Partition{root}, func(files fs.FS) error {
		_, err := fs.Stat(files, "etc/os-release")
		return cmp.Or(err, io.EOF)
	})
	if !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the error of a look that found the file", err)
	}
	if !bytes.Equal(content(t, d.Path), before) {
		t.Error("the disk has changed")
	}
}
