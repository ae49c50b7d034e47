package fat

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	output, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// makeFAT returns a filesystem that dosfstools and mtools have made, and its files. A deleted file has left a gap in it.
func makeFAT(t testing.TB, bits, kibibytes, largest int) ([]byte, map[string][]byte) {
	t.Helper()
	dir, random := t.TempDir(), rand.NewChaCha8([32]byte{byte(bits)})
	image, scratch := filepath.Join(dir, "fat.img"), filepath.Join(dir, "file")
	run(t, "mkfs.fat", "-C", "-F", strconv.Itoa(bits), "-n", "UEFI", "-i", "1234abcd", image, strconv.Itoa(kibibytes))
	run(t, "mmd", "-i", image, "::/EFI", "::/EFI/A folder with a long name", "::/EMPTY")
	files := map[string][]byte{}
	put := func(name string, size int) {
		files[name] = make([]byte, size)
		_, _ = random.Read(files[name])
		if err := os.WriteFile(scratch, files[name], 0o644); err != nil {
			t.Fatal(err)
		}
		run(t, "mcopy", "-i", image, scratch, "::/"+name)
	}
	put("GONE", 9000)
	for i, size := range []int{0, 1, 4095, 4096, 4097} {
		put("EFI/A folder with a long name/Loader number "+strconv.Itoa(i)+".efi", size)
	}
	run(t, "mdel", "-i", image, "::/GONE")
	delete(files, "GONE")
	put("EFI/BOOTX64.EFI", largest)
	content, err := os.ReadFile(image)
	if err != nil {
		t.Fatal(err)
	}
	return content, files
}

func TestOtherProgramsFindEveryFileInLargerSectors(t *testing.T) {
	for _, c := range []struct {
		bits, kibibytes int
		size            int64
	}{{12, 4096, 4 << 20}, {16, 16 << 10, 16 << 20}, {16, 17 << 10, 17 << 20}, {32, 64 << 10, 64 << 20}, {32, 64 << 10, 600 << 20}, {32, 64 << 10, 3 << 30}} {
		content, files := makeFAT(t, c.bits, c.kibibytes, 2<<20)
		filesystem, err := Read(bytes.NewReader(content), int64(len(content)))
		if err != nil {
			t.Fatal(err)
		}
		laidOut, err := filesystem.LayOut(c.size, 4096)
		if err != nil {
			t.Fatal(err)
		}
		image := filepath.Join(t.TempDir(), "fat.img")
		if err := errors.Join(os.WriteFile(image, laidOut, 0o644), os.Truncate(image, c.size)); err != nil {
			t.Fatal(err)
		}
		if report := run(t, "fsck.fat", "-nv", image); !strings.Contains(report, "4096 bytes per logical sector") {
			t.Errorf("%+v: %s", c, report)
		}
		if got := run(t, "blkid", "-p", "-o", "export", image); !strings.Contains(got, "UUID=1234-ABCD\n") || !strings.Contains(got, "\nLABEL=UEFI\n") {
			t.Errorf("%+v: the serial number or the label is lost: %s", c, got)
		}
		for name, want := range files {
			own, err := fs.ReadFile(filesystem.Files(), name)
			if got := run(t, "mtype", "-i", image, "::/"+name); got != string(want) || !bytes.Equal(own, want) {
				t.Errorf("%+v: %s has %d bytes for mtools and %d for Files (%v), want %d", c, name, len(got), len(own), err, len(want))
			}
		}
		if _, err := filesystem.LayOut(2<<20, 4096); err == nil {
			t.Errorf("%+v: 2 MiB of files fit a partition of 2 MiB", c)
		}
	}
}

func FuzzRead(f *testing.F) {
	content, _ := makeFAT(f, 12, 128, 5000)
	f.Add(content)
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		damaged := bytes.Clone(content)
		for range 20 {
			damaged[random.IntN(1<<(5+random.IntN(11)))] = byte(random.Uint32())
		}
		f.Add(damaged)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		filesystem, err := Read(bytes.NewReader(content), int64(len(content)))
		if err != nil {
			return
		}
		laidOut, err := filesystem.LayOut(32<<20, 4096)
		if err != nil {
			return
		}
		again, err := Read(bytes.NewReader(laidOut), 32<<20)
		if err != nil || !reflect.DeepEqual(again.Files(), filesystem.Files()) {
			t.Errorf("the files have changed: %v", err)
		}
	})
}
