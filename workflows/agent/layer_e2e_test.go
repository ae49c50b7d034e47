//go:build e2e

package agent

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/untar"
	"github.com/ingot/ingot/internal/lab/layouttest"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// stockDisk is a loop device that holds an image, but not yet its partition table.
type stockDisk struct {
	*testing.T
	layering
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
		note:    t.Logf,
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

// Growing ext4 takes a capability that containers lack, so those layouts are
// tested in a virtual machine, by the package e2e.
func TestAnXFSRootIsGrownAndSeeded(t *testing.T) {
	layouts := layouttest.All()
	layout := layouts[slices.IndexFunc(layouts, func(l layouttest.Layout) bool { return l.RootFilesystem() == "xfs" })]
	d := newStockDisk(t, layout, "8G", "usr/bin/kubeadm", map[string]string{"etc/selinux/config": "SELINUX=enforcing\n"})
	device := d.written.disk.Path
	d.ok(d.run())
	d.seed()
	if head := d.tool("od", "-An", "-j510", "-N2", "-tx1", device); strings.TrimSpace(head) != "00 00" {
		t.Errorf("before the commit, the first sector ends with %s", head)
	}
	d.ok(d.written.pending.Commit())
	layout.CheckGrown(t, device, 8<<30, map[string]string{
		"usr/bin/kubeadm": "from the layer", "var/lib/cloud/seed/nocloud/user-data": "from the seed", ".autorelabel": "",
	})
}

func TestALayerIsRefused(t *testing.T) {
	root := layouttest.Part{Number: 1, MiB: 320, Type: "linux", Filesystem: "xfs"}
	last := layouttest.Layout{Label: "gpt", Root: 1, Parts: []layouttest.Part{root}}
	first := layouttest.Layout{Label: "gpt", Root: 1, Parts: []layouttest.Part{root, {Number: 2, MiB: 8, Type: "swap"}}}
	committed := newStockDisk(t, last, "4G", "usr/bin/kubeadm", nil)
	committed.written.committed = true
	foreign := newStockDisk(t, last, "4G", "usr/bin/kubeadm", nil)
	foreign.unpack = func(root string) error {
		const elfStart = "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x03\x00"
		otherMachine := map[arch.Arch]string{arch.AMD64: "\xb7\x00", arch.ARM64: "\x3e\x00"}[arch.Host]
		return errors.Join(os.MkdirAll(root+"/usr/bin", 0o755), os.WriteFile(root+"/usr/bin/kubeadm", []byte(elfStart+otherMachine), 0o755))
	}
	for want, d := range map[string]*stockDisk{
		"--arch " + arch.Host.String():  foreign,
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
