package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/ingot/ingot/internal/base/arch"
)

// certificates is where Debian and Ubuntu keep the authorities that they trust, and where Go looks first.
const certificates = "etc/ssl/certs/ca-certificates.crt"

// writeImages writes a file for each host, and pushes them all under one name.
func (r *release) writeImages(ctx context.Context, o options) error {
	tag, err := name.NewTag(o.image)
	if err != nil {
		return fmt.Errorf("IMAGE must be a name such as registry.example/ingot:v1: %w", err)
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, host := range o.hosts {
		image, err := r.image(host)
		if err != nil {
			return err
		}
		file := filepath.Join(o.output, "ingot-image-"+host.String()+".tar")
		if err := publish(file, func(w io.Writer) error { return tarball.Write(tag, image, w) }); err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: host.String()}},
		})
	}
	if !o.push {
		return nil
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	fmt.Println(tag)
	return nil
}

func (r *release) image(host arch.Arch) (v1.Image, error) {
	files := r.installation(host).under("usr")
	files[certificates] = cmp.Or(os.Getenv("SSL_CERT_FILE"), "/"+certificates)
	if _, err := os.Stat(files[certificates]); err != nil {
		return nil, fmt.Errorf("the image takes this machine's CA certificates: %w; name their file in SSL_CERT_FILE", err)
	}
	files["tmp/"], files["var/cache/ingot/"], files["var/lib/ingot/"] = "", "", ""
	for _, file := range slices.Collect(maps.Keys(files)) {
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			files[dir+"/"] = ""
		}
	}
	var packed bytes.Buffer
	if err := r.pack(&packed, files); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil })
	if err != nil {
		return nil, err
	}
	created := v1.Time{Time: r.date}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: host.String(), Created: created, RootFS: v1.RootFS{Type: "layers"},
		// The user is root, since runtimes give capabilities to no other.
		Config: v1.Config{
			Entrypoint: []string{"/usr/bin/ingot"}, WorkingDir: "/var/lib/ingot", Env: []string{"PATH=/usr/bin", "XDG_CACHE_HOME=/var/cache"},
			Labels: map[string]string{
				"org.opencontainers.image.source":   homepage,
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.revision": r.commit,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: created, CreatedBy: "make image"}})
}
