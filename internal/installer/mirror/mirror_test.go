package mirror

import (
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/lab/layouttest"
)

func TestMdadmReadsTheMembers(t *testing.T) {
	const size = 1 << 30
	paths := []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	layouttest.Run(t, "", "truncate", append([]string{"--size", "1G"}, paths...)...)
	if err := Join(disk.Partition{Size: size}, paths...); err != nil {
		t.Fatal(err)
	}
	var arrays []string
	for i, path := range paths {
		found := layouttest.Run(t, "", "mdadm", "--examine", path)
		for _, want := range []string{
			"Version : 1.0", "Level : raid1", "- correct", "Array State : AA", "Active device " + "01"[i:i+1],
			"Array Size : 1047552 KiB", "Internal Bitmap",
		} {
			if !strings.Contains(found, want) {
				t.Errorf("want %q in:\n%s", want, found)
			}
		}
		arrays = append(arrays, layouttest.Run(t, "", "blkid", "-p", "-s", "UUID", "-o", "value", path))
	}
	if arrays[0] != arrays[1] {
		t.Errorf("the members are of the arrays %q", arrays)
	}
}

func TestAnOSThatWouldRunOnOneMemberIsRefused(t *testing.T) {
	const hook = "usr/share/initramfs-tools/hooks/mdadm"
	for _, c := range []struct {
		file, menu string
		isLast     bool
		want       string
	}{
		{hook, "linux /vmlinuz root=UUID=1 ro\n", true, ""},
		{hook, "\tlinux\t/boot/vmlinuz root=LABEL=root\n", true, ""},
		{hook, "linux /vmlinuz root=UUID=1\n", false, "last partition"},
		{"other", "linux /vmlinuz root=UUID=1\n", true, "lacks the package mdadm"},
		{hook, "linux /vmlinuz root=UUID=1\nlinux /vmlinuz root=PARTUUID=2\n", true, "PARTUUID=2"},
		{hook, "blscfg\n", true, "starts a kernel"},
	} {
		err := CheckImage(fstest.MapFS{c.file: {}, "boot/grub/grub.cfg": {Data: []byte(c.menu)}}, c.isLast)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
