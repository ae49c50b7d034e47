package depot

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"

	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/image/supply"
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
