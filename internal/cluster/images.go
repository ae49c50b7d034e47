package cluster

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// Sources is where a process gets images, charts and manifests.
type Sources struct {
	CacheDir   string
	Images     *image.Cache
	Registries registry.Config
	// NodeProgram returns the path of ingot-node. It is nil in a command that leaves the machines to an Ingot elsewhere.
	NodeProgram func(arch.Arch) (string, error)
	// CheckPath may refuse a file of this host. It may be nil.
	CheckPath func(path string) error
	// Elsewhere, if set, is the host of an `ingot serve` that cannot read this host's files.
	Elsewhere string
}

// groupImage is what Inspect has learnt of a group's image.
type groupImage struct {
	// content is the digest of an image that is a file.
	content string
	// isOther says that the group's nodes were installed from another image, whatever either is called.
	isOther bool
	// isKept says so of a control plane that stays as it is.
	isKept bool
	// checked is nil unless a machine is to get the image.
	checked *osimage.Image
	// machineArch decides where Ingot has a choice of images.
	machineArch arch.Arch
	ready       osimage.Ready
	// upgrade is for a group that changes in place, and layer is its once that has been built.
	upgrade osimage.Upgrade
	layer   osimage.Ready
}

// hasOnlyItsTemplate tells whether nothing but the user's own template knows the group's image.
func (g *group) hasOnlyItsTemplate() bool { return g.Steps != nil && g.NoImage }

func (g *group) install() input.Install {
	imageArch, _ := arch.Parse(g.Origin.Architecture)
	return input.Install{Group: g.NodeGroup, Image: imageArch}
}

// nodesArch goes by the image that the group's nodes were installed from, or else by their rows.
func (g *group) nodesArch() arch.Arch {
	installed, _ := arch.Parse(g.stored.template.Spec.Origin.Architecture) // Not every image tells.
	return cmp.Or(installed, g.image.machineArch)
}

// setImage takes what was learnt of the group's image, in this plan or an earlier one.
func (p *Plan) setImage(g *group, learnt groupImage) {
	g.image, g.Image = learnt, learnt.ready
	g.Holder = p.chooseHolder(g)
	g.changed, g.changedInPlace = g.sortChanges()
	g.EncryptsSecrets, g.IsHardened = p.encryptsSecrets(g), p.hardens(g)
	g.Origin.ImageDigest = learnt.content
	g.Origin.Architecture = g.stored.template.Spec.Origin.Architecture
	if learnt.checked != nil {
		g.Origin.Architecture = learnt.checked.Arch.String()
	}
}

// needsImage tells whether a machine of the group may be installed, or the group be rendered.
func (p *Plan) needsImage(g *group) bool {
	isDue := func(n *Node) bool { return !n.Installed() || p.reimages(n) || p.isToBeReplaced(n) }
	reinstalled, _ := g.sortChanges()
	return g.isNew() || len(reinstalled) > 0 || g.image.isOther || g.Count > g.stored.count ||
		!g.stored.hasItsShape() || slices.ContainsFunc(g.stored.nodes, isDue)
}

// Inspect finds which groups have another image now, and checks those that machines would get. It changes nothing.
func (p *Plan) Inspect(ctx context.Context, from Sources) (findings finding.List) {
	var checked []*group
	for _, g := range p.groups {
		if err := from.checkPaths(append([]string{g.OSImageURL}, p.File.Choices.KubernetesLayers...)); err != nil {
			return finding.List{g.At.OSImageURL.Error(err.Error(), "")}
		}
		g.image = groupImage{content: fileDigest(ctx, g.OSImageURL), machineArch: p.Inputs.ArchFor(g.NodeGroup)}
		findings.Add(p.recognizeImage(ctx, from, g)...)
		findings.Add(p.findUpgrade(from, g)...)
		if i := slices.IndexFunc(checked, g.sharesImage); i >= 0 && p.needsImage(g) {
			g.image.checked, g.image.ready = checked[i].image.checked, checked[i].image.ready
		} else if p.needsImage(g) {
			findings.Add(p.checkImage(ctx, from, g)...)
			checked = append(checked, g)
		}
		if p.needsImage(g) {
			findings.Add(p.checkSources(ctx, from, g)...)
		}
		p.setImage(g, g.image)
		findings.Add(p.checkNodeProgram(from, g)...)
		// The checks of the files could not know.
		if g.image.checked != nil && g.image.checked.Bottlerocket && g.OSFamily != clusterfile.Bottlerocket {
			findings.Add(p.Inputs.CheckBottlerocket(g.NodeGroup)...)
		}
	}
	findings = findings.WithoutRepeats()
	if slices.ContainsFunc(checked, func(g *group) bool { return g.image.checked.Bottlerocket }) {
		findings.Add(p.File.Choices.Bottlerocket.Check()...)
	}
	if len(checked) == 0 {
		return findings
	}
	var installs []input.Install
	for _, g := range p.groups {
		installs = append(installs, g.install())
	}
	return append(findings, p.Inputs.CheckArchs(installs)...)
}

func (s Sources) checkPaths(sources []string) error {
	for _, source := range sources {
		if s.CheckPath == nil || !filepath.IsAbs(source) {
			continue
		}
		if err := s.CheckPath(source); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) imageRequest(from Sources, g *group) osimage.Request {
	return osimage.Request{
		Cluster:           p.fileForAddOns(),
		Group:             g.NodeGroup,
		KubernetesVersion: p.File.Choices.ImageKubernetesVersion,
		Layers:            p.File.Choices.KubernetesLayers,
		Arch:              g.image.machineArch,
		CacheDir:          from.CacheDir,
		Opener:            from.Registries.Opener(registry.Access{Arch: g.image.machineArch}),
		Elsewhere:         from.Elsewhere,
		IsRunning:         p.HasStarted() || p.consent.Takeover != nil,
	}
}

func (p *Plan) checkImage(ctx context.Context, from Sources, g *group) finding.List {
	check, request := osimage.Check, p.imageRequest(from, g)
	if g.hasOnlyItsTemplate() {
		check = osimage.Unseen
	}
	if named, found := p.templateImage(g, from); found {
		request = from.withImage(request, named)
	}
	checked, findings := check(ctx, request)
	if !findings.HasErrors() {
		findings.Add(checked.CheckKernel(ctx, from.Images)...)
	}
	g.image.checked, g.image.ready = &checked, checked.Ready
	return findings
}

// findUpgrade also holds the file to a node that is ahead of its group, as after an upgrade that stopped halfway.
func (p *Plan) findUpgrade(from Sources, g *group) (findings finding.List) {
	if !g.changesInPlace {
		return nil
	}
	request := p.imageRequest(from, g)
	request.Arch = g.nodesArch()
	for _, n := range g.stored.nodes {
		if _, findings := osimage.FindUpgrade(request, p.Object.Status.Nodes[n.Owner.Name].KubernetesVersion); findings.HasErrors() {
			return findings
		}
	}
	g.image.upgrade, findings = osimage.FindUpgrade(request, g.stored.version)
	return findings
}

// prepareLayers builds those of the upgrades in place.
func (p *Plan) prepareLayers(ctx context.Context, events timeline.Recorder) (err error) {
	say := func(format string, args ...any) { events.Record(timeline.Event{Detail: fmt.Sprintf(format, args...)}) }
	for _, g := range p.groups {
		if g.image.upgrade.To != "" && len(g.changed) == 0 {
			if g.image.layer, err = g.image.upgrade.Layer(ctx, say); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *group) sharesImage(other *group) bool {
	return g.OSImageURL == other.OSImageURL && g.OSFamily == other.OSFamily &&
		g.image.machineArch == other.image.machineArch && g.hasOnlyItsTemplate() == other.hasOnlyItsTemplate() &&
		(!g.hasOnlyItsTemplate() || g.Steps == other.Steps)
}

// prepareImages fetches and packs the images that are wanted, and builds the layers that they need.
func (p *Plan) prepareImages(ctx context.Context, from Sources, events timeline.Recorder, wanted func(*osimage.Image) bool) error {
	say := func(format string, args ...any) { events.Record(timeline.Event{Detail: fmt.Sprintf(format, args...)}) }
	var lastSecond atomic.Int64
	progress := func(done, total int64) {
		if now := time.Now().Unix(); lastSecond.Swap(now) != now {
			events.Record(timeline.Event{Kind: timeline.Progress, Detail: "preparing the image", Done: done, Total: total})
		}
	}
	prepared := map[*osimage.Image]osimage.Ready{}
	for _, g := range p.groups {
		checked := g.image.checked
		if checked == nil || g.hasOnlyItsTemplate() || !wanted(checked) {
			continue
		}
		if _, isDone := prepared[checked]; !isDone {
			ready, err := checked.Prepare(ctx, from.Images, say, progress)
			if err != nil {
				return fmt.Errorf("preparing the image: %w", err)
			}
			prepared[checked] = ready
			say("the image is ready to be served")
		}
		g.image.ready = prepared[checked]
	}
	return nil
}

// PrepareImages is for a command that must know the images to be whole before it stops a node.
func (p *Plan) PrepareImages(ctx context.Context, from Sources, events timeline.Recorder) error {
	return p.prepareImages(ctx, from, events, func(*osimage.Image) bool { return true })
}

// CheckImageForMirror is for such a command too, and goes by the control plane's image.
func (p *Plan) CheckImageForMirror(ctx context.Context, from Sources) error {
	if checked := p.groups[0].image.checked; checked != nil {
		return checked.CheckMirror(ctx, from.Images)
	}
	return nil
}
