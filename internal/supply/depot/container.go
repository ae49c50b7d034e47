package depot

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"

	"github.com/ingot/ingot/internal/registry"
	"github.com/ingot/ingot/internal/supply"
)

// Container returns an image's files for linux/architecture, as one tar.zst. If
// the pull fails, it returns what the reference last stood for.
func (d *Depot) Container(ctx context.Context, reference, architecture string) (supply.File, error) {
	return d.get(ctx, "container "+architecture+" "+reference, true, func(last *record, content io.Writer) error {
		found, err := d.registries.Image(ctx, reference, architecture, registry.Access{})
		if err != nil {
			return err
		}
		if err := pull(found, last, content); err != nil {
			return fmt.Errorf("pulling %s: %w", reference, err)
		}
		return nil
	})
}

func pull(found v1.Image, last *record, content io.Writer) error {
	digest, digestErr := found.Digest()
	file, fileErr := found.ConfigFile()
	layers, layersErr := found.Layers()
	if err := errors.Join(digestErr, fileErr, layersErr); err != nil || digest.String() == last.Revision {
		return err
	}
	config := file.Config
	last.Revision = digest.String()
	last.Process = supply.Process{Entrypoint: config.Entrypoint, Cmd: config.Cmd, Env: config.Env, WorkingDir: config.WorkingDir, User: config.User}
	packer, err := zstd.NewWriter(content, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	flat := flattener{tar.NewWriter(packer), map[string]bool{}, map[string]bool{}}
	for _, layer := range slices.Backward(layers) {
		if err := flat.addBeneath(layer); err != nil {
			return errors.Join(err, packer.Close())
		}
	}
	return errors.Join(flat.out.Close(), packer.Close())
}

// The names by which a layer deletes a file of those beneath it, or all in a folder.
const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// flattener takes layers from the top down. The library's own knows no opaque
// folders, and so would bring back files that an image has deleted.
type flattener struct {
	out *tar.Writer
	// taken has the paths that upper layers have filled or deleted, and sealed
	// those within which they let nothing show.
	taken, sealed map[string]bool
}

func (f flattener) addBeneath(layer v1.Layer) error {
	content, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer content.Close()
	var taken, sealed []string
	for entries := tar.NewReader(content); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		name := path.Join("/", header.Name)
		if deleted, isWhiteout := strings.CutPrefix(path.Base(name), whiteoutPrefix); path.Base(name) == opaqueWhiteout {
			sealed = append(sealed, path.Dir(name))
		} else if isWhiteout {
			name = path.Join(path.Dir(name), deleted)
			taken, sealed = append(taken, name), append(sealed, name)
		} else {
			if taken = append(taken, name); header.Typeflag != tar.TypeDir {
				sealed = append(sealed, name)
			}
			if err := f.copyUnlessHidden(name, header, entries); err != nil {
				return err
			}
		}
	}
	for _, name := range taken {
		f.taken[name] = true
	}
	for _, name := range sealed {
		f.sealed[name] = true
	}
	// The layer's digest is checked at its end.
	_, err = io.Copy(io.Discard, content)
	return err
}

func (f flattener) copyUnlessHidden(name string, header *tar.Header, content io.Reader) error {
	hidden := f.taken[name]
	for parent := name; parent != "/" && !hidden; {
		parent = path.Dir(parent)
		hidden = f.sealed[parent]
	}
	if hidden {
		return nil
	}
	header.Format = tar.FormatPAX
	if err := f.out.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(f.out, content)
	return err
}
