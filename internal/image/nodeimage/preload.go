package nodeimage

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/ingot/ingot/internal/image/registry"
)

// maxPreloads keeps a manifest within the head of an archive.
const maxPreloads = 100

// preloads returns the user's images under the names by which containerd looks for them.
func (o Options) preloads() (names []string, err error) {
	if len(o.Preload) > maxPreloads {
		return nil, fmt.Errorf("%d images to preload are more than the limit of %d: serve the others from a mirror", len(o.Preload), maxPreloads)
	}
	for i, text := range o.Preload {
		named, fault := reference.ParseDockerRef(text)
		switch {
		case fault == nil:
			names = append(names, named.String())
		case strings.Contains(text, "@"):
			// It may hold a login.
			err = errors.Join(err, fmt.Errorf("--preload number %d is not an image's name: write NAME@sha256:DIGEST, and give a login with --registry-auth", i+1))
		default:
			err = errors.Join(err, fmt.Errorf("--preload %.80q is not an image's name: write it as a pod does, such as registry.example.com/shop:1.2", text))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// fetchPreloads saves the user's images in the folder from which the recipe imports all.
func fetchPreloads(ctx context.Context, options Options, folder string) error {
	names, err := options.preloads()
	if err := errors.Join(err, os.MkdirAll(folder, 0o700)); err != nil {
		return err
	}
	for i, name := range names {
		options.Progress("Pulling " + name)
		pulled, err := options.Registries.Image(ctx, name, options.arch().String(), registry.Access{})
		if err == nil {
			err = saveImage(filepath.Join(folder, fmt.Sprintf("preload-%d.tar", i)), name, pulled)
		}
		if err != nil {
			return fmt.Errorf("preloading %s: %w", name, err)
		}
	}
	return nil
}

// saveImage writes what `docker save` would. The library's own writer drops a name that has a digest,
// and a pod that asks for the image by that name would then not find it.
func saveImage(path, name string, image v1.Image) (err error) {
	config, configErr := image.RawConfigFile()
	layers, layersErr := image.Layers()
	if err := errors.Join(configErr, layersErr); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(file)
	defer func() { err = errors.Join(err, archive.Close(), file.Close()) }()

	entry := tarball.Descriptor{Config: "config.json", RepoTags: []string{name}}
	for i, layer := range layers {
		entry.Layers = append(entry.Layers, fmt.Sprint("layer-", i))
		if err := addLayer(archive, entry.Layers[i], layer); err != nil {
			return err
		}
	}
	manifest, err := json.Marshal(tarball.Manifest{entry})
	return errors.Join(err,
		addMember(archive, entry.Config, int64(len(config)), bytes.NewReader(config)),
		addMember(archive, "manifest.json", int64(len(manifest)), bytes.NewReader(manifest)))
}

// addLayer reads it to its end, where the library checks its digest.
func addLayer(archive *tar.Writer, name string, layer v1.Layer) error {
	size, err := layer.Size()
	if err != nil {
		return err
	}
	content, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer content.Close()
	return addMember(archive, name, size, content)
}

func addMember(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}
