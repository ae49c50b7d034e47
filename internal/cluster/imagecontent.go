package cluster

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/blake3"
	"golang.org/x/sys/unix"
	"k8s.io/utils/lru"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// recognizeImage finds out whether the group's image is another one, whatever it is called now.
func (p *Plan) recognizeImage(ctx context.Context, from Sources, g *group) finding.List {
	if g.isNew() || g.isSameImage(ctx, from) {
		return nil
	}
	if g.IsControlPlane && g.hasImageName() && p.Initialized() && !g.Rollout.InPlace {
		// Its nodes are never installed again, so the file is no reason to refuse a change to the workers.
		g.image.isKept = true
		return finding.List{g.At.OSImageURL.Warning("is not the image that the control plane was installed from, which keeps its OS", "")}
	}
	g.image.isOther = true
	return nil
}

// installedImage returns the source in the group's stored template. It is empty for the user's own.
func (g *group) installedImage() string {
	if g.Steps != nil {
		return ""
	}
	return installtemplate.ImageOf(g.stored.template.Spec.Template.Spec.TemplateOverride)
}

// hasImageName tells whether the image is called as it was when the group was rendered.
func (g *group) hasImageName() bool {
	return g.Origin.Settings[render.ImageSetting] == g.stored.template.Spec.Origin.Settings[render.ImageSetting]
}

// isSameImage goes by the name only where it cannot compare. It fetches nothing for a URL that has not changed.
func (g *group) isSameImage(ctx context.Context, from Sources) bool {
	source, content := g.installedImage(), g.stored.template.Spec.Origin.ImageDigest
	switch {
	case content != "" && g.image.content != "":
		return content == g.image.content
	case g.hasImageName():
		return true
	case source == "" || g.OSImageURL == "":
		return false
	}
	opener := from.Registries.Opener(registry.Access{Arch: g.image.machineArch})
	// The cache answers for an image that is gone from its old place.
	before, err := from.Images.Prepare(ctx, opener, source, nil)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) && g.image.content != "" && filepath.Base(source) == filepath.Base(g.OSImageURL)
	}
	now, err := from.Images.Prepare(ctx, opener, g.OSImageURL, nil)
	return err == nil && now.IndexDigest == before.IndexDigest
}

// fileVersion changes whenever a file may have. It is empty for a URL, and for a file that cannot be found.
func fileVersion(path string) string {
	var stat unix.Stat_t
	if !filepath.IsAbs(path) || unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return ""
	}
	return fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim)
}

// fileDigests spares a process from reading an image twice. It maps a fileVersion to a digest.
var fileDigests = lru.New(64)

// fileDigest returns "" for a URL, and for a file that cannot be read, which the image's own checks report.
func fileDigest(ctx context.Context, path string) string {
	version := fileVersion(path)
	if version == "" {
		return ""
	}
	if digest, isKnown := fileDigests.Get(version); isKnown {
		return digest.(string)
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	hash := blake3.New()
	if _, err := io.CopyBuffer(hash, struct{ io.Reader }{file}, make([]byte, 1<<20)); err != nil {
		return ""
	}
	digest := hex.EncodeToString(hash.Sum(nil))
	fileDigests.Add(version, digest)
	return digest
}
