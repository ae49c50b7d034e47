package hookos

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot/ingot/hookos/internal/base"
	"github.com/ingot/ingot/internal/base/arch"
)

// archiveAlignment is where the kernel expects each archive of an initramfs to start.
const archiveAlignment = 4

// readAgent returns the program at path, if HookOS can run it. Otherwise the
// first sign would be a kernel panic on a console that nobody is watching.
func readAgent(path string, a arch.Arch) ([]byte, error) {
	fix := fmt.Sprintf("build it with `make build`, or with `CGO_ENABLED=0 GOOS=linux GOARCH=%s go install` of cmd/ingot-agent", a)
	agent, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the agent for %s: %w; %s", a.Name(), err, fix)
	}
	program, err := elf.NewFile(bytes.NewReader(agent))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the agent %s is not a Linux program (%w); %s", path, err, fix)
	case arch.OfProgram(bytes.NewReader(agent)) != a:
		return nil, fmt.Errorf("the agent %s is for %s, and this HookOS is for %s; %s", path, program.Machine, a.Name(), fix)
	case slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		return nil, fmt.Errorf("the agent %s is dynamically linked, and HookOS has no C library; %s", path, fix)
	}
	return agent, nil
}

// addAgent fills dir with the files of debianDir, and appends agent to the initramfs.
func addAgent(a arch.Arch, debianDir string, agent []byte, dir string) error {
	for _, name := range base.Files(a) {
		content, err := os.ReadFile(filepath.Join(debianDir, name))
		if err != nil {
			return err
		}
		if name == base.Initramfs(a) {
			if content, err = appendInit(content, agent); err != nil {
				return err
			}
		}
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// appendInit appends an archive that holds agent as /init.
func appendInit(initramfs, agent []byte) ([]byte, error) {
	var archive bytes.Buffer
	writer := cpio.Newc.Writer(&archive)
	record := cpio.StaticRecord(agent, cpio.Info{Name: "init", Mode: cpio.S_IFREG | 0o755})
	if err := errors.Join(writer.WriteRecord(record), cpio.WriteTrailer(writer)); err != nil {
		return nil, err
	}
	packer, err := zstd.NewWriter(nil)
	if err != nil {
		return nil, err
	}
	defer packer.Close()
	initramfs = packer.EncodeAll(archive.Bytes(), initramfs)
	// The nonce's archive comes next.
	for len(initramfs)%archiveAlignment != 0 {
		initramfs = append(initramfs, 0)
	}
	return initramfs, nil
}
