package nodeimage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/image/registry"
)

func TestPreloadedImagesKeepTheNamesThatPodsAskFor(t *testing.T) {
	tag := newStandIn(t).images[0]
	index, err := remote.Head(tag)
	must(t, err)
	options := Options{Arch: arch.ARM64, Preload: []string{tag.String(), tag.String() + "@" + index.Digest.String()}}.withDefaults()
	folder := t.TempDir()
	must(t, fetchPreloads(t.Context(), options, folder))

	for i, want := range []string{tag.String(), tag.Context().Digest(index.Digest.String()).String()} {
		open := func() (io.ReadCloser, error) { return os.Open(filepath.Join(folder, fmt.Sprintf("preload-%d.tar", i))) }
		entries, entriesErr := tarball.LoadManifest(open)
		saved, savedErr := tarball.Image(open, nil)
		must(t, errors.Join(entriesErr, savedErr))
		must(t, validate.Image(saved))
		// The stand-in's image for arm64 is the one with two layers.
		if !slices.Equal(entries[0].RepoTags, []string{want}) || len(entries[0].Layers) != 2 || !options.describe(release{}, "").Holds(want) {
			t.Errorf("got %+v, want %s for arm64, and in the manifest", entries, want)
		}
	}

	options.Preload = []string{tag.Context().Tag("absent").String()}
	if err := fetchPreloads(t.Context(), options, folder); !errors.Is(err, registry.ErrNotFound) {
		t.Errorf("an image that is not there got %v", err)
	}
}

func TestTheImagesToPreloadAreChecked(t *testing.T) {
	err := Options{Output: "node.img", Preload: []string{"Shop 1", "me:SECRET@example.com/shop"}}.Validate()
	if text := fmt.Sprint(err); !strings.Contains(text, `"Shop 1"`) || !strings.Contains(text, "number 2") || strings.Contains(text, "SECRET") {
		t.Errorf("got %v, want both faults and no password", err)
	}
	most := Options{Output: "layer.tar.zst", LayerOnly: true, ForEmulation: true}
	for i := range maxPreloads {
		most.Preload = append(most.Preload, fmt.Sprint("shop:", i))
	}
	_, err = layer.ArchiveHead(most.describe(release{version: "v1.34.10", assembleImages: true, coreDNSTag: "v1.13.2"}, "3.5.16-0"))
	must(t, errors.Join(err, most.Validate()))
	if most.Preload = append(most.Preload, "one-more"); most.Validate() == nil {
		t.Error("more images than the limit are taken")
	}
}
