//go:build e2e

package agent

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/disk"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/layouttest"
	"github.com/ingot/ingot/internal/untar"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// stockDisk is a loop device that holds an image, but not yet its partition table.
type stockDisk struct {
	*testing.T
	layering
	notes []string
}

func (d *stockDisk) ok(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *stockDisk) tool(program string, args ...string) string {
	d.Helper()
	return layouttest.Run(d, "", program, args...)
}

// newStockDisk's layer is an archive with one file, of that name.
func newStockDisk(t *testing.T, layout layouttest.Layout, size, member string, more map[string]string) *stockDisk {
	d := &stockDisk{T: t}
	files := map[string]string{"etc/os-release": "ID=ubuntu\n", "etc/cloud/cloud.cfg": "{}\n"}
	maps.Copy(files, more)
	dir := t.TempDir()
	backing, archive := filepath.Join(dir, "disk"), filepath.Join(dir, "layer.tar.zst")
	d.tool("truncate", "--size", size, backing)
	device := strings.TrimSpace(d.tool("losetup", "--find", "--show", "--partscan", backing))
	t.Cleanup(func() { d.tool("losetup", "--detach", device) })
	pending, err := image.Write(t.Context(), layout.Build(t, files), device, image.WriteOptions{Verify: true})
	d.ok(err)
	t.Cleanup(func() { d.ok(pending.Close()) })

	d.ok(os.WriteFile(filepath.Join(dir, "member"), []byte("from the layer"), 0o755))
	d.tool("tar", "-caf", archive, "-C", dir, "--transform", "s|member|"+member+"|", "member")
	d.layering = layering{
		written: &writtenDisk{disk: disk.Disk{Path: device}, pending: pending},
		note:    func(format string, args ...any) { d.notes = append(d.notes, fmt.Sprintf(format, args...)) },
		unpack: func(root string) error {
			file, err := os.Open(archive)
			d.ok(err)
			defer file.Close()
			return untar.Unpack(file, root, "/")
		},
	}
	return d
}

func (d *stockDisk) seed() {
	dir := d.TempDir()
	_, unmount, err := disk.MountRoot(d.written.disk, d.written.pending.Partitions, dir)
	d.ok(err)
	root, err := os.OpenRoot(dir)
	d.ok(err)
	d.ok(errors.Join(plantSeed(root, protocol.Seed{UserData: []byte("from the seed")}), root.Close(), unmount()))
}

func TestTheRootOfEveryLayoutIsGrownAndSeeded(t *testing.T) {
	for _, layout := range layouttest.All() {
		t.Run(layout.Name, func(t *testing.T) {
			d := newStockDisk(t, layout, "8G", "usr/bin/kubeadm", map[string]string{"etc/selinux/config": "SELINUX=enforcing\n"})
			device := d.written.disk.Path
			d.ok(d.run())
			d.seed()
			if head := d.tool("od", "-An", "-j510", "-N2", "-tx1", device); strings.TrimSpace(head) != "00 00" {
				t.Errorf("before the commit, the first sector ends with %s", head)
			}
			d.ok(d.written.pending.Commit())

			if report := d.tool("sfdisk", "--verify", device); !strings.Contains(report, "No errors detected") || strings.Contains(report, "corrupt") {
				t.Errorf("sfdisk reports:\n%s", report)
			}
			// The root is mounted where sfdisk finds it, not where the kernel was told it is.
			var start, sectors int64
			for line := range strings.Lines(d.tool("sfdisk", "--list", "--quiet", "--output=Device,Start,Sectors", device)) {
				if rest, found := strings.CutPrefix(line, fmt.Sprint(device, "p", layout.Root, " ")); found {
					_, err := fmt.Sscan(rest, &start, &sectors)
					d.ok(err)
				}
			}
			if end := (start + sectors) * 512; end < 8<<30-1<<20 {
				t.Fatalf("the root ends at %d, on a disk of 8 GiB; notes: %q", end, d.notes)
			}
			root := strings.TrimSpace(d.tool("losetup", "--find", "--show", fmt.Sprint("--offset=", start*512), fmt.Sprint("--sizelimit=", sectors*512), device))
			defer d.tool("losetup", "--detach", root)
			if layout.RootFilesystem() == "xfs" {
				d.tool("xfs_repair", "-n", root)
			} else {
				d.tool("e2fsck", "-fn", root)
			}
			dir := t.TempDir()
			d.tool("mount", "-r", root, dir)
			defer d.tool("umount", dir)
			var stat unix.Statfs_t
			d.ok(unix.Statfs(dir, &stat))
			if size := int64(stat.Blocks) * stat.Bsize; size < sectors*512*9/10 {
				t.Errorf("the filesystem has %d bytes of %d; notes: %q", size, sectors*512, d.notes)
			}
			for name, want := range map[string]string{"usr/bin/kubeadm": "from the layer", "var/lib/cloud/seed/nocloud/user-data": "from the seed", ".autorelabel": ""} {
				if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
					t.Errorf("%s: got %q, %v, want %q", name, got, err, want)
				}
			}
		})
	}
}

func TestALayerIsRefused(t *testing.T) {
	root := layouttest.Part{Number: 1, MiB: 64, Type: "linux", Filesystem: "ext4"}
	last := layouttest.Layout{Label: "gpt", Root: 1, Parts: []layouttest.Part{root}}
	first := layouttest.Layout{Label: "gpt", Root: 1, Parts: []layouttest.Part{root, {Number: 2, MiB: 8, Type: "swap"}}}
	committed := newStockDisk(t, last, "4G", "usr/bin/kubeadm", nil)
	committed.written.committed = true
	for want, d := range map[string]*stockDisk{
		"already has kubeadm":           newStockDisk(t, last, "4G", "usr/bin/kubeadm", map[string]string{"usr/local/bin/kubeadm": ""}),
		"needs 2.0 GiB: use a larger":   newStockDisk(t, last, "1G", "usr/bin/kubeadm", nil),
		"another partition follows it":  newStockDisk(t, first, "4G", "usr/bin/kubeadm", nil),
		"holds no kubeadm":              newStockDisk(t, last, "4G", "usr/bin/other", nil),
		`DEFER_PARTITION_TABLE: "true"`: committed,
	} {
		if err := d.run(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
