package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestImagePackThenWrite(t *testing.T) {
	// An MBR with one partition, in the second sector.
	disk := append(make([]byte, 512), bytes.Repeat([]byte("data"), 128)...)
	disk[450], disk[454], disk[458], disk[510], disk[511] = 0x83, 1, 1, 0x55, 0xaa
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(disk) }))
	defer server.Close()
	source := strings.Replace(server.URL, "://", "://me:SECRET@", 1) + "/node.img?sig=SECRET"
	dir := t.TempDir()
	packed, direct, unpacked, refused := filepath.Join(dir, "packed"), filepath.Join(dir, "direct"), filepath.Join(dir, "unpacked"), filepath.Join(dir, "refused")

	for _, step := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"pack", source, "-o", packed}, 0, "Packed a disk image of 1.0 KiB"},
		{[]string{"write", packed, unpacked, "--verify"}, 0, "and read it back"},
		{[]string{"write", source, direct, "--sha256", fmt.Sprintf("%x", sha256.Sum256(disk))}, 0, "Wrote " + server.URL + "/node.img to"},
		{[]string{"write", source, refused, "--sha256", strings.Repeat("0", 64)}, exitFailed, "wrong digest"},
		// An unset shell variable must not turn the check off.
		{[]string{"write", source, refused, "--sha256", ""}, exitUsage, "64 hexadecimal digits"},
		{[]string{"write", source}, exitUsage, "--help"},
		{[]string{"pack", source}, exitUsage, "output"},
	} {
		status, stdout, stderr := ingot(t, append([]string{"image"}, step.args...)...)
		said := stdout
		if step.status != 0 {
			said = stderr
		}
		if status != step.status || !strings.Contains(said, step.says) || strings.Contains(stdout+stderr, "SECRET") {
			t.Errorf("%v: got status %d, %q and %q; want %d, %q and no secret", step.args, status, stdout, stderr, step.status, step.says)
		}
	}
	for _, path := range []string{direct, unpacked} {
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, disk) {
			t.Errorf("%s is not the image: %v", path, err)
		}
	}
	if _, err := os.Stat(refused); !os.IsNotExist(err) {
		t.Errorf("a refused write: got %v, want no file", err)
	}
}

func TestImageWriteLeavesAnInstallAlone(t *testing.T) {
	// An MBR with one partition, at the fourth sector.
	blank := make([]byte, 2048)
	blank[450], blank[454], blank[458], blank[510], blank[511] = 0x83, 3, 1, 0x55, 0xaa
	installed := bytes.Clone(blank)
	copy(installed[1024:], "Ingot install, format 1: uid/1")
	source, dest := filepath.Join(t.TempDir(), "image"), filepath.Join(t.TempDir(), "disk")
	for _, path := range []string{source, dest} {
		if err := os.WriteFile(path, installed, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	status, _, stderr := ingot(t, "image", "write", source, dest)
	if got, _ := os.ReadFile(dest); status != exitFailed || !strings.Contains(stderr, "--reimage") || !bytes.Equal(got, installed) {
		t.Errorf("got status %d and %q, want a refusal and the disk as it was", status, stderr)
	}
	status, _, stderr = ingot(t, "image", "write", source, dest, "--reimage")
	if got, _ := os.ReadFile(dest); status != 0 || !bytes.Equal(got, blank) {
		t.Errorf("got status %d and %q, want the image on the disk without the id that it brought", status, stderr)
	}
}
