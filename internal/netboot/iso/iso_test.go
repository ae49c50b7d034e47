package iso

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
)

func newBase(t *testing.T) *Base {
	t.Helper()
	dir := t.TempDir()
	for name, size := range map[string]int{
		"vmlinuz-x86_64": 5000, "initramfs-x86_64": 5000, "shimx64.efi": 5000, "gcdx64.efi": 5000,
		"isolinux.bin": 4096, "ldlinux.c32": 100, "isohdpfx.bin": hybridLoaderSector,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.Repeat(name, size)[:size]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	scratch := t.TempDir()
	base, err := Build(dir, arch.AMD64, scratch)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { base.Close() })
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%s is left behind", left[0].Name())
	}
	return base
}

func save(t *testing.T, base *Base, args ...string) string {
	t.Helper()
	image, err := base.With(args)
	if err != nil {
		t.Fatal(err)
	}
	// A BMC's ranges end anywhere, also within a script.
	var whole []byte
	for piece := make([]byte, 1001); err == nil; {
		var n int
		n, err = image.Read(piece)
		whole = append(whole, piece[:n]...)
	}
	path := filepath.Join(t.TempDir(), "hook.iso")
	if writeErr := os.WriteFile(path, whole, 0o600); !errors.Is(err, io.EOF) || writeErr != nil {
		t.Fatal(err, writeErr)
	}
	return path
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	text, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, text)
	}
	return string(text)
}

func TestMachinesShareABaseAndKeepTheirOwnArguments(t *testing.T) {
	base := newBase(t)
	for path, want := range map[string][2]string{
		save(t, base, "ip=192.0.2.11", "note=it's;$x"): {`'ip=192.0.2.11' 'note=it'\''s;$x'`, "ip=192.0.2.11 note=it's;$x"},
		save(t, base, "ip=192.0.2.12"):                 {"'ip=192.0.2.12'", "ip=192.0.2.12"},
	} {
		if got := output(t, "bsdtar", "-xOf", path, grubScriptPath[1:]); !strings.HasPrefix(got, "linux /hookos/vmlinuz "+want[0]+"\n") {
			t.Errorf("GRUB's script is %.100q, want the arguments %s", got, want[0])
		}
		if got := output(t, "bsdtar", "-xOf", path, biosScriptPath[1:]); !strings.Contains(got, "\nappend "+want[1]+"\n") {
			t.Errorf("ISOLINUX's script is %.200q, want the arguments %s", got, want[1])
		}
	}
}

func TestAStickHasAnEFIPartitionWithShimFirst(t *testing.T) {
	path := save(t, newBase(t))
	table := output(t, "sfdisk", "--dump", path)
	found := regexp.MustCompile(`start= *(\d+),.*type=ef, bootable`).FindStringSubmatch(table)
	if found == nil {
		t.Fatalf("no active EFI partition in:\n%s", table)
	}
	start, _ := strconv.Atoi(found[1])
	esp := path + "@@" + strconv.Itoa(start*stickSector)
	for name, source := range map[string]string{"BOOTX64.EFI": "shimx64.efi", "GRUBX64.EFI": "gcdx64.efi"} {
		if got := output(t, "mtype", "-i", esp, "::/EFI/BOOT/"+name); !strings.HasPrefix(got, source) || len(got) != 5000 {
			t.Errorf("%s has %d bytes of %.20q, want %s", name, len(got), got, source)
		}
	}
}

func TestArgumentsThatNoLoaderTakesAreRefused(t *testing.T) {
	base := newBase(t)
	for _, arg := range []string{"a\nlabel other", strings.Repeat("a", maxArgs+1), strings.Repeat("'", maxArgs)} {
		if _, err := base.With([]string{arg}); err == nil {
			t.Errorf("%.20q was taken", arg)
		}
	}
}
