package app

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/netboot/iso"
)

// WriteISO writes the image with which a row's machine finds the Ingot at address. It replaces path only once that is whole.
func (s Site) WriteISO(ctx context.Context, row hardware.Machine, address netip.Addr, path string, say func(string)) error {
	a, err := arch.Parse(row.Arch)
	if err != nil {
		return err
	}
	dir, err := s.Host.BootFiles().Ensure(ctx, a, say, nil)
	if err != nil {
		return err
	}
	base, err := iso.Build(dir, a, s.Host.CacheDir)
	if err != nil {
		return err
	}
	defer base.Close()
	image, err := base.With(boots.ISOArgs(address, row.NIC(), a))
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, image)
	if err := errors.Join(err, draft.Chmod(0o644), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
