package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/ingot/ingot/internal/base/arch"
)

const (
	sources        = "deploy/packaging/"
	unit           = "lib/systemd/system/ingot.service"
	zshCompletions = "share/zsh/site-functions/_ingot"
)

// withService is an installation for a host that may have systemd.
func (r *release) withService(host arch.Arch) tree {
	files := r.installation(host)
	files[unit] = sources + "ingot.service"
	files["lib/systemd/system-preset/80-ingot.preset"] = sources + "ingot.preset"
	files["lib/sysusers.d/ingot.conf"] = sources + "ingot.sysusers"
	return files
}

// writeTarball writes the content of /usr/local. It lists no folders, so that
// unpacking it there changes the owner and mode of none.
func (r *release) writeTarball(host arch.Arch, dir string) error {
	files := r.withService(host)
	service, err := os.ReadFile(files[unit])
	if err != nil {
		return err
	}
	if err := r.add(files, unit, bytes.ReplaceAll(service, []byte("/usr/bin/ingot"), []byte("/usr/local/bin/ingot"))); err != nil {
		return err
	}
	name := fmt.Sprintf("ingot_%s_linux_%s", strings.TrimPrefix(r.version, "v"), host)
	return publish(filepath.Join(dir, name+".tar.gz"), func(w io.Writer) error { return r.pack(w, files.under(name)) })
}

// modeOf goes by the path alone, so that the builder's umask leaves no trace.
func modeOf(name string) fs.FileMode {
	switch {
	case name == "tmp/":
		return 0o1777
	case strings.HasSuffix(name, "/"), path.Base(path.Dir(name)) == "bin":
		return 0o755
	default:
		return 0o644
	}
}

// pack writes a gzipped tar archive whose files belong to root.
func (r *release) pack(w io.Writer, files tree) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		var (
			content []byte
			err     error
		)
		if !strings.HasSuffix(name, "/") {
			if content, err = os.ReadFile(files[name]); err != nil {
				return err
			}
		}
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: int64(modeOf(name)), Size: int64(len(content)), ModTime: r.date}); err != nil {
			return err
		}
		if _, err := archive.Write(content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}
