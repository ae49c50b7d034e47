package hookos

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/ingot/ingot/hookos/internal/base"
	"github.com/ingot/ingot/internal/base/arch"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program returns an ELF file with one segment, and body at its end.
func program(t *testing.T, machine elf.Machine, segment elf.ProgType, body string) []byte {
	var file bytes.Buffer
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Machine: uint16(machine), Phoff: 64, Phentsize: 56, Phnum: 1,
	}
	for _, part := range []any{header, elf.Prog64{Type: uint32(segment)}, []byte(body)} {
		must(t, binary.Write(&file, binary.LittleEndian, part))
	}
	return file.Bytes()
}

func writeFiles(dir string) (err error) {
	for _, name := range base.Files(arch.AMD64) {
		err = errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, name), []byte("base"), 0o644))
	}
	return err
}

// offlineOptions has Debian's part in its cache, so that nothing is fetched.
func offlineOptions(t *testing.T) Options {
	options := Options{Agent: filepath.Join(t.TempDir(), "ingot-agent"), CacheDir: t.TempDir()}
	must(t, writeFiles(newCache(options.CacheDir, arch.AMD64).debianEntry()))
	return options
}

func TestAnAgentThatCannotRunIsRefused(t *testing.T) {
	for want, agent := range map[string][]byte{
		"no such file":        nil,
		"not a Linux program": []byte("#!/bin/sh\necho this is a script\n"),
		"is for EM_AARCH64":   program(t, elf.EM_AARCH64, elf.PT_LOAD, ""),
		"dynamically linked":  program(t, elf.EM_X86_64, elf.PT_INTERP, ""),
	} {
		options := offlineOptions(t)
		if agent != nil {
			must(t, os.WriteFile(options.Agent, agent, 0o755))
		}
		_, err := Ensure(t.Context(), options)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "make build") {
			t.Errorf("got %v, want %q and the fix", err, want)
		}
	}
}

func TestTheCacheIsKeyedOnTheAgent(t *testing.T) {
	options := offlineOptions(t)
	unused := filepath.Join(newCache(options.CacheDir, arch.AMD64).dir, "boot1-unused")
	must(t, writeFiles(unused))
	unpacker, err := zstd.NewReader(nil)
	must(t, err)
	defer unpacker.Close()
	for i, step := range []struct {
		agent  string
		cached bool
	}{{"first", false}, {"first", true}, {"other", false}, {"first", true}} {
		agent := program(t, elf.EM_X86_64, elf.PT_LOAD, step.agent)
		must(t, os.WriteFile(options.Agent, agent, 0o755))
		built := false
		options.Progress = func(string) { built = true }
		cached := Cached(options)
		dir, err := Ensure(t.Context(), options)
		must(t, err)
		if cached != step.cached || built == step.cached {
			t.Errorf("step %d: cached %t and built %t, want cached %t", i, cached, built, step.cached)
		}
		initramfs, err := os.ReadFile(filepath.Join(dir, base.Initramfs(arch.AMD64)))
		must(t, err)
		// The padding after the frame is an error to this decoder, and not to the kernel.
		archive, _ := unpacker.DecodeAll(bytes.TrimPrefix(initramfs, []byte("base")), nil)
		if !bytes.Contains(archive, agent) || len(initramfs)%archiveAlignment != 0 {
			t.Errorf("step %d: an initramfs of %d bytes adds %q", i, len(initramfs), archive)
		}
	}
	if _, err := os.Stat(unused); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an entry that nobody holds was kept: %v", err)
	}
}

func TestAFailedBuildLeavesNothing(t *testing.T) {
	c, failure := cache{t.TempDir(), arch.AMD64}, errors.New("disk full")
	err := c.fill(filepath.Join(c.dir, "entry"), func(dir string) error { return errors.Join(writeFiles(dir), failure) })
	if left, _ := os.ReadDir(c.dir); !errors.Is(err, failure) || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}
