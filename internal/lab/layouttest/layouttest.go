// Package layouttest builds small disk images that are laid out like those of
// image-builder, Ubuntu and Red Hat, with the tools that the vendors use.
package layouttest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/image/debian"
)

// The types of partition, as sfdisk spells them.
const (
	linux    = "linux"
	swap     = "swap"
	efi      = "uefi"
	biosBoot = "21686148-6449-6E6F-744E-656564454649"
	xbootldr = "BC13C2FF-59E6-4262-A352-B275FD6F7172"
)

// Part is a partition. An empty Filesystem leaves it blank.
type Part struct {
	Number, MiB      int
	Type, Filesystem string
}

// Layout is a partition table and a file format.
type Layout struct {
	Name string
	// Label is gpt or dos.
	Label string
	// Format is raw, gzip or qcow2.
	Format string
	// Parts are in the order of the disk.
	Parts []Part
	// Root is the number of the root's partition.
	Root int
}

// All returns the layouts that Ingot is made for. Only the roots are smaller than the vendors'.
func All() []Layout {
	ext4, xfs := func(number int) Part { return Part{number, 64, linux, "ext4"} }, func(number int) Part { return Part{number, 320, linux, "xfs"} }
	bios, esp := Part{14, 4, biosBoot, ""}, Part{15, 106, efi, ""}
	return []Layout{
		{"image-builder Ubuntu EFI", "gpt", "gzip", []Part{{1, 512, efi, ""}, ext4(2)}, 2},
		{"image-builder Ubuntu or RHEL BIOS", "dos", "gzip", []Part{ext4(1)}, 1},
		{"AWS RHEL EFI", "gpt", "gzip", []Part{{2, 200, efi, ""}, ext4(1)}, 1},
		{"image-builder RHEL EFI", "gpt", "raw", []Part{{1, 200, efi, ""}, {2, 400, linux, "ext4"}, {3, 100, swap, ""}, xfs(4)}, 4},
		{"stock Ubuntu 22.04", "gpt", "qcow2", []Part{bios, esp, ext4(1)}, 1},
		{"stock Ubuntu 24.04", "gpt", "qcow2", []Part{bios, esp, {16, 913, xbootldr, "ext4"}, ext4(1)}, 1},
		{"stock Ubuntu 25.04", "gpt", "qcow2", []Part{{13, 1023, xbootldr, "ext4"}, bios, esp, ext4(1)}, 1},
	}
}

// RootFilesystem returns ext4 or xfs.
func (l Layout) RootFilesystem() string {
	for _, p := range l.Parts {
		if p.Number == l.Root {
			return p.Filesystem
		}
	}
	return ""
}

// Build returns the path of an image whose root has these files.
func (l Layout) Build(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	raw := filepath.Join(dir, "disk")
	script, start := "label: "+l.Label+"\n", 1
	for _, p := range l.Parts {
		script += fmt.Sprintf("%s%d : start=%dMiB, size=%dMiB, type=%s\n", raw, p.Number, start, p.MiB, p.Type)
		content := map[string]string{"grub/grub.cfg": ""}
		if p.Number == l.Root {
			content = files
		}
		if p.Filesystem != "" {
			format(t, raw, start, p, tree(t, content))
		}
		start += p.MiB
	}
	Run(t, "", "truncate", "--size", fmt.Sprint(start+1, "M"), raw)
	Run(t, script, "sfdisk", "--quiet", "--no-reread", "--no-tell-kernel", "--wipe=never", "--wipe-partitions=never", raw)
	switch l.Format {
	case "gzip":
		Run(t, "", "zstd", "-q", "--rm", "--format=gzip", "-1", raw)
		return raw + ".gz"
	case "qcow2":
		Run(t, "", "qemu-img", "convert", "-c", "-f", "raw", "-O", "qcow2", raw, raw+".img")
		return raw + ".img"
	}
	return raw
}

func tree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func format(t testing.TB, disk string, startMiB int, p Part, content string) {
	t.Helper()
	if p.Filesystem == "ext4" {
		Run(t, "", "truncate", "--size", fmt.Sprint(startMiB+p.MiB, "M"), disk)
		Run(t, "", "mke2fs", "-qF", "-t", "ext4", "-b", "4096", "-E", fmt.Sprint("nodiscard,offset=", startMiB<<20), "-d", content, disk, fmt.Sprint(p.MiB, "M"))
		return
	}
	dir := t.TempDir()
	prototype, part := filepath.Join(dir, "prototype"), filepath.Join(dir, "part")
	must(t, os.WriteFile(prototype, []byte("unused\n0 0\n"+xfsFolder(t, content)), 0o600))
	Run(t, "", "mkfs.xfs", "-q", "-p", prototype, "-d", fmt.Sprintf("file,name=%s,size=%dm", part, p.MiB))
	Run(t, "", "dd", "if="+part, "of="+disk, "bs=1M", fmt.Sprint("seek=", startMiB), "conv=sparse,notrunc")
}

// xfsFolder describes a folder in the language of mkfs.xfs.
func xfsFolder(t testing.TB, dir string) string {
	entries, err := os.ReadDir(dir)
	must(t, err)
	text := "d--755 0 0\n"
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.Type() == fs.ModeDir {
			text += entry.Name() + " " + xfsFolder(t, path)
		} else {
			text += entry.Name() + " ---644 0 0 " + path + "\n"
		}
	}
	return text + "$\n"
}

// Run gives a program its input, and returns its output.
func Run(t testing.TB, input, program string, args ...string) string {
	t.Helper()
	path, err := debian.Find(program)
	must(t, err)
	cmd := exec.Command(path, args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
