package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const registryScheme = "oci://"

// Opener finds the disk image that an oci:// source names, given what follows
// the scheme. It is handed in so that the agent carries no registry library.
type Opener func(ctx context.Context, reference string) (Blob, error)

// Blob is a disk image in a registry.
type Blob struct {
	URL *url.URL
	// Transport adds the credentials that the URL needs.
	Transport http.RoundTripper
	// SHA256, in hexadecimal, and Size are what the manifest promises.
	SHA256 string
	Size   int64
}

// locate also asks the registry, for a source that is in one.
func (open Opener) locate(ctx context.Context, source string) (location, error) {
	reference, inRegistry := strings.CutPrefix(source, registryScheme)
	if !inRegistry {
		return locate(source)
	}
	if open == nil {
		return location{}, errors.New("a registry can be read only on the admin machine: let Ingot serve the image, or use an http:// or https:// URL")
	}
	blob, err := open(ctx, reference)
	return location{reference: source, blob: blob}, err
}

func (b Blob) revision() revision { return revision{b.Size, b.SHA256} }

func (b Blob) open(ctx context.Context, patience patience) (*origin, error) {
	d, err := startDownload(ctx, b.URL, b.Transport, patience)
	if err != nil {
		return nil, fmt.Errorf("fetch its layer: %w", err)
	}
	if served := d.revision.size; served >= 0 && served != b.Size {
		d.Close()
		return nil, fmt.Errorf("the registry serves %d bytes for a layer of %d: push the image again, and check for a proxy", served, b.Size)
	}
	d.revision.size, d.pinned = b.Size, true
	return &origin{ReadCloser: d, revision: b.revision(), sha256: b.SHA256}, nil
}
