package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/image/supply/depot"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// sourcesOf returns what Ingot would fetch for the group's own template, as far as this process can look at it.
func (p *Plan) sourcesOf(g *group, from Sources) []input.TemplateAddress {
	return slices.DeleteFunc(slices.Clone(p.Inputs.Addresses), func(a input.TemplateAddress) bool {
		isElsewhere := from.Elsewhere != "" && isFile(a)
		return a.Group != g.Name || a.Use > installtemplate.Container || isElsewhere
	})
}

func isFile(a input.TemplateAddress) bool {
	return a.Use != installtemplate.Container && !strings.Contains(strings.TrimPrefix(a.Target, "file://"), "://")
}

// templateImage returns the image of a group that has no osImageURL, if its template writes only one.
func (p *Plan) templateImage(g *group, from Sources) (only input.TemplateAddress, found bool) {
	images := slices.DeleteFunc(p.sourcesOf(g, from), func(a input.TemplateAddress) bool { return a.Use != installtemplate.DiskImage })
	if !g.hasOnlyItsTemplate() || len(images) != 1 || from.checkSource(images[0]) != nil {
		return only, false
	}
	return images[0], true
}

func (s Sources) checkSource(a input.TemplateAddress) error {
	if s.CheckPath == nil || !isFile(a) {
		return nil
	}
	return s.CheckPath(a.Target)
}

// withImage returns a request for an image that a template names.
func (s Sources) withImage(request osimage.Request, a input.TemplateAddress) osimage.Request {
	request.Group.OSImageURL, request.Group.At.OSImageURL = a.Target, a.At
	request.Opener = s.Registries.Opener(registry.Access{Username: a.Username, Password: a.Password, SkipVerify: a.SkipVerify, Arch: request.Arch})
	return request
}

// checkSources fetches the start of each image that the group's template names, and its archives and containers
// whole. Those go into the cache from which the install takes them.
func (p *Plan) checkSources(ctx context.Context, from Sources, g *group) (findings finding.List) {
	supplies := depot.New(from.CacheDir, "", from.Registries, zap.NewNop())
	own, _ := p.templateImage(g, from)
	for _, a := range p.sourcesOf(g, from) {
		err := from.checkSource(a)
		switch {
		case err != nil:
		case a == own || a.Target == g.OSImageURL:
			// The check of the group's image covers it.
		case a.Use == installtemplate.DiskImage:
			findings.Add(osimage.CheckStart(ctx, from.withImage(p.imageRequest(from, g), a))...)
		case a.Use == installtemplate.Archive:
			err = checkArchive(ctx, supplies, a)
		default:
			_, err = supplies.Container(ctx, a.Target, g.image.machineArch.String())
		}
		if err != nil {
			findings.Add(a.At.Error(err.Error(), "correct the template, or make that available to this host"))
		}
	}
	return findings
}

func checkArchive(ctx context.Context, supplies *depot.Depot, a input.TemplateAddress) error {
	file, err := supplies.Archive(ctx, a.Target)
	if err == nil && a.Checksum != "" && !slices.Contains(file.Checksums, a.Checksum) {
		return fmt.Errorf("TARFILE_CHECKSUM is %q, and %s has %s", a.Checksum, redact.URL(a.Target), strings.Join(file.Checksums, " and "))
	}
	return err
}
