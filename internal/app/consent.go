package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/machine/phase"
)

// Reimage is --reimage: the machines that may be erased whatever their disks hold.
type Reimage struct {
	Names []string
	// Refused adds the machines that an earlier run has refused and named.
	Refused bool
}

func (r Reimage) given() bool { return r.Refused || len(r.Names) > 0 }

func (r Reimage) covers(machine *tinkv1.Hardware) bool {
	return slices.Contains(r.Names, machine.Name) || r.Refused && machine.Status.Refused
}

// consent is what a run may erase. Each list has host names.
type consent struct {
	// erased are the machines that the run expects to install.
	erased []string
	// approved hold an install, and so need the user's yes.
	approved []string
	reimaged []string
	// losses say what that yes is for, a line for each machine.
	losses []string
}

// Losses returns what the user has to agree to before the Plan is carried out.
func (p *Plan) Losses() []string { return p.losses }

func (p *Plan) reimages(n *node) bool { return slices.Contains(p.reimaged, n.hardware.Name) }

// planReimage works out which machines --reimage covers.
func (p *Plan) planReimage() (findings finding.List) {
	for _, name := range p.Reimage.Names {
		if !p.lists(name) && p.seen.nodeNamed(name) == nil {
			findings.Add(finding.Place{Field: "--reimage", Value: name}.Error("is not a machine of this cluster", "give a hostname from hardware.csv"))
		}
	}
	p.reimaged = slices.Clone(p.Reimage.Names)
	for _, stored := range p.seen.hardware {
		// An install that has yet to finish has not used up the consent that it was ordered with.
		n := p.seen.nodeNamed(stored.Name)
		resumes := p.Reimage.Refused && n != nil && n.hadReimage() && !n.installed()
		if p.isStill(stored) && (p.Reimage.covers(stored) || resumes) {
			p.reimaged = append(p.reimaged, stored.Name)
		}
	}
	if p.Reimage.Refused && len(p.reimaged) == 0 {
		findings.Add(finding.Place{Field: "--reimage"}.Warning(
			"covers no machine, since no run has refused one", "to erase a machine whatever it holds, name it: --reimage=HOSTNAME"))
	}
	return findings
}

// isStill tells whether stored Hardware is the machine that this run means by its name.
func (p *Plan) isStill(stored *tinkv1.Hardware) bool {
	known, _ := machineOf(stored)
	return slices.ContainsFunc(p.files.Machines, func(m hardware.Machine) bool {
		return m.Hostname == stored.Name && slices.Equal(m.MAC, known.MAC)
	})
}

// expectErasing notes the machines that a group will install, and asks for those that hold an install.
func (p *Plan) expectErasing(names []string) {
	p.erased = append(p.erased, names...)
	for _, name := range names {
		stored := p.seen.hardwareNamed(name)
		if stored == nil || !p.isStill(stored) || !phase.HoldsInstall(stored) || slices.Contains(p.reimaged, name) {
			continue
		}
		p.approved = append(p.approved, name)
		p.losses = append(p.losses, "erase "+name+", which holds "+phase.DescribeInstalls(stored))
	}
}

// planCreation works out what `create cluster` would erase.
func (p *Plan) planCreation(ctx context.Context) finding.List {
	findings := p.planReimage()
	f := p.seen.fleet
	started := f.exists() && (f.first().installed() || f.initialized())
	if !started {
		// The run may undo what the last one chose, and choose anew.
		f = &fleet{}
	}
	for _, g := range p.groups {
		c := f.unchanged(g, p.objectName(g))
		if started {
			// Only `upgrade cluster` changes a count.
			ordered := *g
			ordered.Count = c.stored.count
			c.wanted = &ordered
		}
		c.spares = p.sparesFor(g, f, nil)
		p.expectErasing(c.erases(f))
	}
	if !f.initialized() || len(p.erased) == 0 {
		return findings
	}
	// The provider waits for a cluster that does not answer now, and then asks it.
	if nodes, err := p.seen.liveNodes(ctx); err == nil {
		findings.Add(p.checkLiveNodes(nodes)...)
	}
	return findings
}

// sparesFor returns the machines that a group may take, the likeliest first.
func (p *Plan) sparesFor(g *group, f *fleet, leavers []*node) (spares []string) {
	for _, m := range p.files.Candidates(g.install()) {
		n := f.nodeNamed(m.Hostname)
		isFree := n == nil || n.leaving() || slices.Contains(leavers, n)
		if isFree && !slices.Contains(p.erased, m.Hostname) {
			spares = append(spares, m.Hostname)
		}
	}
	return spares
}

// leaveAlone notes that a run has refused the machine and named it, which lets a bare
// --reimage cover it. It returns why.
func (o *operation) leaveAlone(ctx context.Context, machine *tinkv1.Hardware, why error) error {
	err := o.changeStatus(ctx, machine, func(fresh *tinkv1.Hardware) { fresh.Status.Refused = true })
	return errors.Join(why, err)
}

func (o *operation) changeStatus(ctx context.Context, machine *tinkv1.Hardware, edit func(fresh *tinkv1.Hardware)) error {
	return conflict.Retry(retry.DefaultBackoff, func() error {
		fresh := &tinkv1.Hardware{}
		if err := o.stack.Client.Get(ctx, client.ObjectKeyFromObject(machine), fresh); err != nil {
			return err
		}
		return phase.ChangeStatus(ctx, o.stack.Client, fresh, func(*tinkv1.HardwareStatus) { edit(fresh) })
	})
}

// reimageFlag is what the user adds to have these machines erased.
func reimageFlag(names ...string) string { return fmt.Sprint("--reimage=", strings.Join(names, ",")) }
