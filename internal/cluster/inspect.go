package cluster

import (
	"context"
	"fmt"
	"slices"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/addons"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/workflows"
)

// inspection is all that can be known of a plan's images and add-ons before a machine is touched.
type inspection struct {
	images   []groupImage
	addOns   addons.Set
	findings finding.List
}

// makePlan returns nil, and why, until the stored file has no fault and all that it names has been inspected.
func (r *round) makePlan(ctx context.Context) (*Plan, standing, error) {
	file, findings := r.ReadFile(r.Sources.CheckPath)
	if findings.HasErrors() {
		return nil, r.halt(failedBy(clusterInvalid, findings)), nil
	}
	files, findings := r.Check(file)
	if findings.HasErrors() && r.status.FailureReason != hardwareInvalid {
		// The cache may have been behind, or a machine been released between two reads.
		var err error
		if files, findings, err = r.checkAgain(ctx, file); err != nil {
			return nil, standing{}, err
		}
	}
	p, more := NewPlan(r.State, files)
	if findings.Add(more...); findings.HasErrors() {
		return nil, r.halt(failedBy(hardwareInvalid, findings)), nil
	}

	learnt, isDone := r.inspect(p)
	switch {
	case !isDone:
		return nil, r.unchanged("looking at the images and add-ons"), nil
	case learnt.findings.HasErrors():
		return nil, r.halt(failedBy(clusterInvalid, learnt.findings)), nil
	}
	for i, g := range p.groups {
		p.setImage(g, learnt.images[i])
	}
	r.addOns = learnt.addOns
	if err := r.pack(p); err != nil {
		return nil, r.halt(failed(clusterInvalid, err.Error())), nil
	}
	return p, standing{}, nil
}

// checkAgain keeps the Cluster as it was first read, since the file and the status go with that.
func (r *round) checkAgain(ctx context.Context, file *clusterfile.Cluster) (*input.Inputs, finding.List, error) {
	object := r.Object
	fresh, err := ReadState(ctx, r.live, r.live, r.Name)
	if err != nil {
		return nil, nil, err
	}
	fresh.Object, fresh.Documents, fresh.configGenerations = object, r.Documents, r.configGenerations
	fresh.attachments, fresh.attachmentsVersion = r.attachments, r.attachmentsVersion
	r.State = fresh
	files, findings := r.Check(file)
	return files, findings, nil
}

// Check holds the stored file to the stored machines, as `validate` holds it to hardware.csv.
func (s *State) Check(file *clusterfile.Cluster) (*input.Inputs, finding.List) {
	known := s.Given()
	files, findings := input.Check(file, nil, "", input.Options{
		Creating: true, Managed: true, Known: known, Preview: workflows.Preview, HardwareNamed: s.HardwareNamed,
	})
	if len(known) == 0 {
		findings.Add(file.ControlPlane.At.Affinity.Error("matches no machine, since the namespace "+anywherev1.SystemNamespace+" has no free Hardware for this cluster",
			"apply what `ingot generate hardware` prints, or give `ingot serve` your --hardware-csv"))
	}
	if findings.HasErrors() && len(file.Choices.Machines) > 0 {
		at := finding.Place{File: file.At.Name.File, Field: "spec.ingot.machines"}
		findings.Add(at.Error("names the only machines that the cluster may take", "add to it any that you have listed since"))
	}
	return files, findings
}

// inspect starts again whenever the file, an image or the need for one changes.
func (r *round) inspect(p *Plan) (inspection, bool) {
	wantsAddOns := r.wantsAddOns()
	key := fmt.Sprint(r.Version(), r.attempt(), wantsAddOns, p.fileForAddOns().CNI)
	for _, g := range p.groups {
		stored := g.stored.template
		key += fmt.Sprintln(stored.UID, stored.Generation, g.stored.version, fileVersion(g.OSImageURL), p.needsImage(g), p.Inputs.ArchFor(g.NodeGroup))
	}
	own, sources, events := p.detached(), r.Sources, r.Events
	return r.inspecting.poll(r, key, func(ctx context.Context) (learnt inspection, hasFailed bool) {
		learnt.findings = own.Inspect(ctx, sources)
		if wantsAddOns {
			var findings finding.List
			learnt.addOns, findings = addons.Fetch(ctx, own.fileForAddOns(), sources.CacheDir, sources.Registries)
			learnt.findings.Add(findings...)
		}
		if learnt.findings.HasErrors() {
			return learnt, true
		}
		// An image whose first bytes do not tell enough has to be looked into.
		if err := own.prepareImages(ctx, sources, events, func(image *osimage.Image) bool { return !image.Known() }); err != nil {
			learnt.findings.Add(finding.Place{}.Error(err.Error(), ""))
		}
		if err := own.prepareLayers(ctx, events); err != nil {
			learnt.findings.Add(finding.Place{}.Error(err.Error(), ""))
		}
		for _, g := range own.groups {
			learnt.images = append(learnt.images, g.image)
		}
		return learnt, learnt.findings.HasErrors()
	})
}

// outcome is that of a task which returns nothing else.
type outcome struct{ err error }

// pack readies the other images while the machines power on. It returns why that has failed, if it has.
func (r *round) pack(p *Plan) error {
	if !slices.ContainsFunc(p.groups, func(g *group) bool { return g.image.checked != nil }) {
		return nil
	}
	key := fmt.Sprint(r.Version(), r.attempt())
	for _, g := range p.groups {
		key += g.image.content
	}
	own, sources, events := p.detached(), r.Sources, r.Events
	result, _ := r.packing.poll(r, key, func(ctx context.Context) (outcome, bool) {
		err := own.prepareImages(ctx, sources, events, (*osimage.Image).Known)
		return outcome{err}, err != nil
	})
	return result.err
}

// detached returns a copy whose images a task may work on while the round goes on.
func (p *Plan) detached() *Plan {
	own, state := *p, *p.State
	state.Object = *p.Object.DeepCopy()
	own.State, own.groups = &state, nil
	own.consent = *p.consent.DeepCopy()
	for _, g := range p.groups {
		copied := *g
		copied.stored.template = *g.stored.template.DeepCopy()
		own.groups = append(own.groups, &copied)
	}
	return &own
}
