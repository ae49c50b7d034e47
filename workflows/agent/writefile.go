package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/installer/bootconfig"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

type fileOrder protocol.FileOrder

func (s *step) writeFile(ctx context.Context) error {
	order := fileOrder(s.action.FileOrder())
	return s.changeFilesystem(ctx, "DEST_DISK", isInEtc(order.Path), func(root string) error {
		contents, err := s.contents(ctx, order.Source, root)
		if err != nil {
			return err
		}
		return order.write(root, contents)
	})
}

func isInEtc(name string) bool { return strings.HasPrefix(path.Join("/", name)+"/", "/etc/") }

func (s *step) contents(ctx context.Context, source, root string) ([]byte, error) {
	switch source {
	case "", "CONTENTS":
		return []byte(s.env["CONTENTS"]), nil
	case "BOOTCONFIG_CONTENTS":
		return bootconfig.Wrap(s.env[source])
	case "STATIC_BOTTLEROCKET":
		return s.bottlerocketNetwork(ctx, root)
	}
	contents, err := s.client.Contents(ctx, protocol.ContentsRequest{})
	return contents.File, err
}

// bottlerocketNetwork returns net.toml. That has no place for name servers, so they go into the user data.
func (s *step) bottlerocketNetwork(ctx context.Context, root string) ([]byte, error) {
	place, err := securejoin.SecureJoin(root, "user-data.toml")
	if err != nil {
		return nil, err
	}
	userData, err := os.ReadFile(place)
	if errors.Is(err, fs.ErrNotExist) {
		s.note(ctx, "there is no /user-data.toml yet, so Bottlerocket gets no name servers: write that file first")
	} else if err != nil {
		return nil, err
	}
	contents, err := s.client.Contents(ctx, protocol.ContentsRequest{UserData: userData})
	if err != nil || len(userData) == 0 {
		return contents.File, err
	}
	return contents.File, os.WriteFile(place, contents.UserData, 0o600)
}

// write leaves a file that exists its mode, as Tinkerbell's writefile does.
func (o fileOrder) write(root string, contents []byte) error {
	place, err := securejoin.SecureJoin(root, o.Path)
	if err != nil {
		return err
	}
	if err := o.makeFolder(filepath.Dir(place)); err != nil {
		return err
	}
	var existing unix.Stat_t
	if unix.Stat(place, &existing) == nil {
		o.Mode = existing.Mode &^ unix.S_IFMT
	}
	if err := os.WriteFile(place, contents, 0o600); err != nil {
		return err
	}
	return o.own(place, o.Mode)
}

func (o fileOrder) makeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(o.makeFolder(filepath.Dir(dir)), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	return o.own(dir, o.DirMode)
}

func (o fileOrder) own(place string, mode uint32) error {
	return errors.Join(os.Chown(place, int(o.UID), int(o.GID)), os.NewSyscallError("chmod", unix.Chmod(place, mode)))
}
