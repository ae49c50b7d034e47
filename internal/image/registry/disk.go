package registry

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image"
)

// Opener lets package image read oci:// sources.
func (c Config) Opener(access Access) image.Opener {
	return func(ctx context.Context, reference string) (image.Blob, error) {
		r, err := c.route(reference, access)
		if err != nil {
			return image.Blob{}, err
		}
		ctx, cancel := context.WithTimeout(ctx, resolveLimit)
		defer cancel()
		found, err := r.resolve(ctx, cmp.Or(access.Arch, arch.AMD64).String())
		if err != nil {
			return image.Blob{}, err
		}
		manifest, err := found.Manifest()
		if err != nil {
			return image.Blob{}, r.explain(err)
		}
		layer, err := diskLayer(manifest.Layers)
		if err != nil {
			return image.Blob{}, err
		}
		// The library's own reader cannot resume, so it lends only its login.
		repository := r.ref.Context()
		loggedIn, err := transport.NewWithContext(ctx, repository.Registry, r.authenticator(),
			transport.NewRetry(r, transport.WithRetryBackoff(backoff)), []string{repository.Scope(transport.PullScope)})
		if err != nil {
			return image.Blob{}, r.explain(err)
		}
		return image.Blob{
			URL:       &url.URL{Scheme: repository.Scheme(), Host: r.host(), Path: fmt.Sprintf("/v2/%s/blobs/%s", repository.RepositoryStr(), layer.Digest)},
			Transport: loggedIn, SHA256: layer.Digest.Hex, Size: layer.Size,
		}, nil
	}
}

// diskLayer is the only layer or, as for oci2disk, the only one of the type that ORAS gives a file.
func diskLayer(layers []v1.Descriptor) (v1.Descriptor, error) {
	count := len(layers)
	if count > 1 {
		layers = slices.DeleteFunc(slices.Clone(layers), func(layer v1.Descriptor) bool { return layer.MediaType != types.OCIUncompressedLayer })
	}
	switch {
	case len(layers) != 1:
		return v1.Descriptor{}, fmt.Errorf("it has %d layers, and a disk image has one: push the image's file alone, as with `oras push REFERENCE FILE`", count)
	case layers[0].Digest.Algorithm != "sha256":
		return v1.Descriptor{}, fmt.Errorf("its layer has the digest %q: push it with a SHA-256", layers[0].Digest)
	}
	return layers[0], nil
}
