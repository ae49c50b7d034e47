package app

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/blake3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

const (
	// contentAnnotation on a group's object is the digest of its image, if that is a file.
	contentAnnotation = "ingot/image-content"
	imageSetting      = "osImageURL"
)

// recognizeImages makes the groups' settings tell whether the image is another one, whatever it is called now.
func (p *Plan) recognizeImages(ctx context.Context) (findings finding.List) {
	contents := map[string]string{}
	for _, g := range p.groups {
		if _, seen := contents[g.OSImageURL]; !seen {
			contents[g.OSImageURL] = fileDigest(ctx, g.OSImageURL)
		}
		g.content = contents[g.OSImageURL]
		stored := p.seen.unchanged(g, p.objectName(g)).stored
		if stored.object == nil {
			continue
		}
		installed := installedImage{setting: storedSettings(stored.object)[imageSetting], content: stored.object.GetAnnotations()[contentAnnotation]}
		if g.Steps == nil {
			installed.source = installtemplate.ImageOf(p.seen.templates[stored.template])
		}
		switch same := p.isSameImage(ctx, g, installed); {
		case same && installed.setting != "":
			g.moved, g.renamed = !installed.isCalled(g), installed.setting != g.settings[imageSetting]
			g.settings[imageSetting] = installed.setting
		case same:
		case g.controlPlane && installed.isCalled(g) && p.seen.initialized():
			// Its nodes are never installed again, so the file is no reason to refuse a change to the workers.
			g.settings[imageSetting], g.content = installed.setting, installed.content
			findings.Add(g.At.OSImageURL.Warning("is not the image that the control plane was installed from, which keeps its OS", ""))
		case g.content != "":
			g.settings[imageSetting] = g.content
		}
	}
	return findings
}

// installedImage is what the store tells of a group's image. Any field may be empty.
type installedImage struct{ setting, source, content string }

func (i installedImage) isCalled(g *group) bool {
	if i.source != "" && g.OSImageURL != "" {
		return i.source == g.OSImageURL
	}
	return i.setting == g.settings[imageSetting]
}

// isSameImage goes by the name only where it cannot compare. It fetches nothing for a URL that has not changed.
func (p *Plan) isSameImage(ctx context.Context, g *group, installed installedImage) bool {
	switch {
	case installed.content != "" && g.content != "":
		return installed.content == g.content
	case installed.isCalled(g):
		return true
	case installed.source == "" || g.OSImageURL == "":
		return false
	}
	cache, opener := p.Host.Images(), p.Host.Registries.Opener(registry.Access{Arch: p.files.ArchFor(g.NodeGroup)})
	// The cache answers for an image that is gone from its old place.
	before, err := cache.Prepare(ctx, opener, installed.source, nil)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) && g.content != "" && filepath.Base(installed.source) == filepath.Base(g.OSImageURL)
	}
	now, err := cache.Prepare(ctx, opener, g.OSImageURL, nil)
	return err == nil && now.IndexDigest == before.IndexDigest
}

// fileDigest returns "" for a URL, and for a file that cannot be read, which the image's own checks report.
func fileDigest(ctx context.Context, path string) string {
	if info, err := os.Stat(path); err != nil || !filepath.IsAbs(path) || !info.Mode().IsRegular() {
		return ""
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
	return hex.EncodeToString(hash.Sum(nil))
}

// noteContent puts the image's digest on the group's own object, which is among objects.
func (g *group) noteContent(objects []client.Object, name string) {
	for _, object := range objects {
		if annotations := object.GetAnnotations(); object.GetName() == name && annotations[settingsAnnotation] != "" {
			annotations[contentAnnotation] = g.content
		}
	}
}

// followImages has later installs find an image under its new name. A template that is
// edited in place, unlike one with a new name, has no node replaced.
func (o *operation) followImages(ctx context.Context, plan *Plan, f *fleet) error {
	store := o.stack.Client
	for _, g := range plan.groups {
		stored := f.unchanged(g, plan.objectName(g)).stored
		if stored.object == nil || g.settings[imageSetting] != storedSettings(stored.object)[imageSetting] {
			continue
		}
		if stored.object.GetAnnotations()[contentAnnotation] != g.content && g.content != "" {
			if err := update(ctx, store, stored.object, func() { stored.object.GetAnnotations()[contentAnnotation] = g.content }); err != nil {
				return err
			}
		}
		if !g.moved || g.Steps != nil {
			continue
		}
		rename := func(spec *infrav1.TinkerbellMachineSpec) {
			spec.TemplateOverride = installtemplate.WithImage(spec.TemplateOverride, g.OSImageURL)
		}
		// The template is last, since the next run tells by it whether there is anything to do.
		for _, n := range stored.nodes {
			if n.installed() || n.machine.Name == "" || stored.isOutdated(n) {
				continue
			}
			if err := update(ctx, store, &n.machine, func() { rename(&n.machine.Spec) }); client.IgnoreNotFound(err) != nil {
				return err
			}
			n.outdatedOrder = true
		}
		template := &infrav1.TinkerbellMachineTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: stored.object.GetNamespace(), Name: stored.template}}
		if err := update(ctx, store, template, func() { rename(&template.Spec.Template.Spec) }); err != nil {
			return err
		}
	}
	return nil
}
