// Package bundle packs what a state folder and its nodes know, for a user to pass on.
package bundle

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/machine/journal"
)

// wanted names the files that may leave the folder. All others are left out,
// since the store, the kubeconfig and the agents' key are secret.
var wanted = []string{journal.Parts, "ingot*.log"}

// Write makes a new tar.gz file of stateDir's logs, this program's build information, and the reports, by their names.
func Write(file, stateDir string, reports map[string]string) error {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	compressed := gzip.NewWriter(out)
	archive := tar.NewWriter(compressed)
	if err := errors.Join(fill(archive, os.DirFS(stateDir), reports), archive.Close(), compressed.Close(), out.Close()); err != nil {
		return errors.Join(fmt.Errorf("writing %s: %w", file, err), os.Remove(file))
	}
	return nil
}

func fill(archive *tar.Writer, state fs.FS, reports map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		if err := add(archive, name, []byte(redact.Text(reports[name]))); err != nil {
			return err
		}
	}
	for _, pattern := range wanted {
		names, err := fs.Glob(state, pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			// Read whole, since a running Ingot makes it grow.
			content, err := fs.ReadFile(state, name)
			if err == nil {
				err = add(archive, name, content)
			}
			if err != nil {
				return err
			}
		}
	}
	build, _ := debug.ReadBuildInfo()
	return add(archive, "build.txt", fmt.Appendln(nil, build))
}

func add(archive *tar.Writer, name string, content []byte) error {
	header := &tar.Header{Name: "support-bundle/" + name, Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}
