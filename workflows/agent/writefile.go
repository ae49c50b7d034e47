package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/installer/bootconfig"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// fileOrder is where a writefile writes, and for whom.
type fileOrder struct {
	path                    string
	uid, gid, mode, dirMode uint32
	// source is the variable that decides the contents.
	source string
}

func (s *step) writeFile(ctx context.Context) error {
	order, err := s.fileOrder()
	if err != nil {
		return err
	}
	return s.changeFilesystem(ctx, "DEST_DISK", isInEtc(order.path), func(root string) error {
		contents, err := s.contents(ctx, order.source, root)
		if err != nil {
			return err
		}
		return order.write(root, contents)
	})
}

func isInEtc(name string) bool { return strings.HasPrefix(path.Join("/", name)+"/", "/etc/") }

func (s *step) fileOrder() (fileOrder, error) {
	faults := []error{s.require("DEST_DISK", "FS_TYPE", "DEST_PATH", "UID", "GID", "MODE", "DIRMODE")}
	number := func(name string, base, bits int, example string) uint32 {
		value, err := strconv.ParseUint(s.env[name], base, bits)
		if err != nil && s.env[name] != "" {
			faults = append(faults, fmt.Errorf("%s is %q: write a number such as %s", name, s.env[name], example))
		}
		return uint32(value)
	}
	order := fileOrder{
		path: s.env["DEST_PATH"], uid: number("UID", 10, 32, "0"), gid: number("GID", 10, 32, "0"),
		mode: number("MODE", 8, 12, "0644"), dirMode: number("DIRMODE", 8, 12, "0755"),
	}
	if order.path != "" && (!path.IsAbs(order.path) || strings.HasSuffix(order.path, "/")) {
		faults = append(faults, fmt.Errorf("DEST_PATH is %q: write the absolute path of a file", order.path))
	}
	for _, source := range []string{"CONTENTS", "BOOTCONFIG_CONTENTS", "HEGEL_URLS", "STATIC_NETPLAN", "STATIC_BOTTLEROCKET"} {
		set := s.env[source] != ""
		if strings.HasPrefix(source, "STATIC_") {
			var err error
			set, err = s.flag(source)
			faults = append(faults, err)
		}
		if set && order.source != "" {
			faults = append(faults, fmt.Errorf("%s and %s are both set, and each would fill the file: keep one", order.source, source))
		} else if set {
			order.source = source
		}
	}
	return order, errors.Join(faults...)
}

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
	place, err := securejoin.SecureJoin(root, o.path)
	if err != nil {
		return err
	}
	if err := o.makeFolder(filepath.Dir(place)); err != nil {
		return err
	}
	var existing unix.Stat_t
	if unix.Stat(place, &existing) == nil {
		o.mode = existing.Mode &^ unix.S_IFMT
	}
	if err := os.WriteFile(place, contents, 0o600); err != nil {
		return err
	}
	return o.own(place, o.mode)
}

func (o fileOrder) makeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(o.makeFolder(filepath.Dir(dir)), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	return o.own(dir, o.dirMode)
}

func (o fileOrder) own(place string, mode uint32) error {
	return errors.Join(os.Chown(place, int(o.uid), int(o.gid)), os.NewSyscallError("chmod", unix.Chmod(place, mode)))
}
