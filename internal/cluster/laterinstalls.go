package cluster

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// updateLaterInstalls has them boot as the file now says, and find the same image under its new name.
// A template that is edited in place, unlike one with a new name, has no node replaced.
func (r *round) updateLaterInstalls(ctx context.Context, p *Plan, g *group) error {
	template := &g.stored.template
	if template.UID == "" {
		return nil
	}
	followsImage := !g.image.isKept && len(g.changedInPlace) == 0
	isMoved := followsImage && !g.hasImageName() && g.Steps == nil
	update := func(spec *infrav1.TinkerbellMachineSpec) {
		if isMoved {
			spec.TemplateOverride = installtemplate.WithImage(spec.TemplateOverride, g.OSImageURL)
		}
		if tinkv1.BootMode(spec.BootOptions.BootMode).MountsISO() != p.File.ISOBoot {
			spec.BootOptions = infrav1.BootBy(p.File.ISOBoot)
		}
	}
	// The template is last, since the next round tells by it whether there is anything to do.
	for _, n := range g.stored.nodes {
		if n.Installed() || n.Machine.Name == "" || g.stored.isOutdated(n) {
			continue
		}
		if err := conflict.Change(ctx, r.store, &n.Machine, func() { update(&n.Machine.Spec) }); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return conflict.Change(ctx, r.store, template, func() {
		update(&template.Spec.Template.Spec)
		if followsImage {
			template.Spec.Origin.Settings = g.Origin.Settings
			template.Spec.Origin.ImageDigest = cmp.Or(g.image.content, template.Spec.Origin.ImageDigest)
		}
	})
}
