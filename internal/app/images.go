package app

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// hasOnlyItsTemplate tells whether nothing but the user's own template knows the group's image.
func (g *group) hasOnlyItsTemplate() bool { return g.Steps != nil && g.NoImage }

func (g *group) install() input.Install {
	return input.Install{Group: g.NodeGroup, Image: g.imageArch}
}

// checkImages looks at each image once, however many groups have it, and then at the machines that would get it.
func (p *Plan) checkImages(ctx context.Context, groups []*group) (findings finding.List) {
	var seen []*group
	for _, g := range groups {
		g.machineArch = p.files.ArchFor(g.NodeGroup)
		if i := slices.IndexFunc(seen, g.sharesImage); i >= 0 {
			g.image = seen[i].image
			continue
		}
		request := osimage.Request{
			Cluster: p.Cluster, Group: g.NodeGroup, KubernetesVersion: p.ImageVersion, Layers: p.Layers, Arch: g.machineArch,
			CacheDir: p.Host.CacheDir, Opener: p.Host.Registries.Opener(registry.Access{Arch: g.machineArch}), Elsewhere: p.elsewhere,
		}
		check := osimage.Check
		if g.hasOnlyItsTemplate() {
			check = osimage.Unseen
		}
		var more finding.List
		g.image, more = check(ctx, request)
		findings.Add(more...)
		seen = append(seen, g)
	}
	for _, g := range groups {
		g.imageArch = g.image.Arch
		// The checks of the files could not know.
		if g.image.Bottlerocket && g.OSFamily != clusterfile.Bottlerocket {
			findings.Add(input.CheckBottlerocket(p.Cluster, g.NodeGroup, p.HardwareFile, p.Machines)...)
		}
	}
	if slices.ContainsFunc(groups, func(g *group) bool { return g.image.Bottlerocket }) {
		findings.Add(p.Bottlerocket.Check()...)
	}
	var installs []input.Install
	for _, g := range p.groups {
		installs = append(installs, g.install())
	}
	return append(findings, p.files.CheckArchs(installs)...)
}

func (g *group) sharesImage(other *group) bool {
	return g.OSImageURL == other.OSImageURL && g.OSFamily == other.OSFamily && g.machineArch == other.machineArch &&
		g.hasOnlyItsTemplate() == other.hasOnlyItsTemplate()
}

// prepareImages packs the images while the machines power on. It waits only for one
// that has to be looked into, or if an agent may be in the middle of fetching one.
func (o *operation) prepareImages(ctx context.Context, groups []*group, f *fleet) error {
	underWay := slices.ContainsFunc(f.nodes, func(n *node) bool { return n.workflow.Status.State == tinkv1.WorkflowStateRunning })
	for i, g := range groups {
		if j := slices.IndexFunc(groups[:i], g.sharesImage); j >= 0 {
			g.ready = groups[j].ready
			continue
		}
		if g.ready = g.image.Ready; g.hasOnlyItsTemplate() {
			continue
		}
		prepare := sync.OnceValues(func() (osimage.Ready, error) { return o.prepareImage(ctx, g.image) })
		o.stack.Go(ctx, func() error {
			_, err := prepare()
			return err
		})
		if !g.image.Known() || underWay {
			var err error
			if g.ready, err = prepare(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *operation) prepareImage(ctx context.Context, image osimage.Image) (osimage.Ready, error) {
	var last atomic.Int64
	ready, err := image.Prepare(ctx, o.stack.Images, o.progress.Say, func(done, total int64) {
		if now := time.Now().Unix(); last.Swap(now) != now {
			o.progress.Record(timeline.Event{At: time.Now(), Kind: timeline.Progress, Detail: "preparing the image", Done: done, Total: total})
		}
	})
	if err != nil {
		return ready, fmt.Errorf("preparing the image: %w", err)
	}
	o.stack.Tracker.Record(timeline.Event{Detail: "the image is ready to be served"})
	return ready, nil
}
