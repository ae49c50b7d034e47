package nodeimage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

func checkOutput(path string) error {
	if path == "" {
		return errors.New("the output has no name: give one such as node.img.zst")
	}
	if suffix := filepath.Ext(path); slices.Contains([]string{".bz2", ".zip", ".zstd", ".tgz", ".tar", ".qcow2", ".vmdk", ".iso"}, suffix) {
		return fmt.Errorf("cannot write %s files: end the name in .zst, .gz, .lz4 or .xz, or in .raw for no compression", suffix)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name a file such as node.img.zst; `ingot image write` puts it on a device", path)
	}
	return nil
}

// output is an image in the making. It lies in a private folder beside its
// path, so that a rename finishes it.
type output struct {
	path, dir string
	disk      *os.File
}

func newOutput(path string) (*output, error) {
	dir, err := os.MkdirTemp(filepath.Dir(path), ".ingot-image-")
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, err)
	}
	disk, err := os.Create(filepath.Join(dir, "disk"))
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &output{path: path, dir: dir, disk: disk}, nil
}

func (o *output) close() error {
	return errors.Join(o.disk.Close(), os.RemoveAll(o.dir))
}

func (o *output) commit(ctx context.Context) error {
	finished := o.disk
	if newWriter := compressor(o.path); newWriter != nil {
		var err error
		if finished, err = os.Create(filepath.Join(o.dir, "compressed")); err != nil {
			return err
		}
		defer finished.Close()
		writer, err := newWriter(finished)
		if err != nil {
			return err
		}
		if err := errors.Join(o.copyDisk(ctx, writer), writer.Close()); err != nil {
			return fmt.Errorf("writing %s: %w", o.path, err)
		}
	}
	if err := errors.Join(finished.Chmod(0o644), finished.Sync()); err != nil {
		return err
	}
	return os.Rename(finished.Name(), o.path)
}

func (o *output) copyDisk(ctx context.Context, writer io.Writer) error {
	buffer := make([]byte, mib)
	for offset := int64(0); ctx.Err() == nil; offset += mib {
		n, readErr := o.disk.ReadAt(buffer, offset)
		if _, err := writer.Write(buffer[:n]); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
	return ctx.Err()
}

// compressor returns nil if path's suffix names no compression.
func compressor(path string) func(io.Writer) (io.WriteCloser, error) {
	switch filepath.Ext(path) {
	case ".gz":
		return func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }
	case ".zst":
		return func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }
	case ".xz":
		return func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) }
	case ".lz4":
		return func(w io.Writer) (io.WriteCloser, error) { return lz4.NewWriter(w), nil }
	}
	return nil
}
