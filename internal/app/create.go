package app

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// Check is `doctor`, and what `create cluster` does first. It changes nothing.
func Check(ctx context.Context, request Request) (*Plan, finding.List) {
	p, findings, err := open(ctx, request)
	if err != nil {
		return p, finding.List{finding.Place{}.Error(err.Error(), "")}
	}
	findings = p.loadNew(findings, false)
	network := p.network(p.files.Usable(), p.Cluster != nil && p.Cluster.ISOBoot)
	if p.order == nil {
		var siteFindings finding.List
		p.Network, siteFindings = p.check(ctx, network, p.HardwareFile)
		return p, append(findings, siteFindings...)
	}
	network.Resuming = !p.seen.IsGone()
	p.askAboutEndpoint(&network)

	var checks sync.WaitGroup
	var imageFindings, addOnFindings, siteFindings finding.List
	checks.Go(func() {
		imageFindings = p.inspect(ctx)
		addOnFindings = p.fetchAddOns(ctx)
	})
	p.Network, siteFindings = p.check(ctx, network, p.HardwareFile)
	siteFindings.Add(p.checkMachinesURLs(ctx)...)
	checks.Wait()
	if !findings.HasErrors() && p.order.ChangesNodes() && (p.seen.HasStarted() || p.order.HasStartedUnseen(ctx)) {
		imageFindings, addOnFindings = p.keepStoredFile(ctx), nil
	}
	findings = slices.Concat(findings, imageFindings, addOnFindings, siteFindings)
	if !findings.HasErrors() {
		findings.Add(p.decideCreation(ctx)...)
	}
	return p, findings
}

// loadNew lets a cluster take the store's free Hardware only if there is no hardware.csv.
func (p *Plan) loadNew(findings finding.List, managed bool) finding.List {
	if !p.Remote() || p.HardwareFile != "" || p.Cluster == nil {
		return p.load(findings, nil, managed)
	}
	known := p.seen.Given()
	if len(known) == 0 {
		problem := "is missing, and " + p.Describe() + " has no free Hardware in " + stack.Namespace
		findings.Add(finding.Place{Field: "--hardware-csv"}.Error(problem, "list the machines in a file, and pass it"))
	}
	return p.load(findings, known, managed)
}

// keepStoredFile has the run go on with the file that the cluster has, since only `upgrade cluster` changes one that has started.
func (p *Plan) keepStoredFile(ctx context.Context) finding.List {
	const fix = "`ingot upgrade cluster` changes it, and `ingot delete cluster` makes way for a new one"
	const problem = "the files have changed since the cluster was made, and the cluster stays as it is"
	if p.seen.file == nil {
		return finding.List{finding.Place{}.Error(problem, fix)}
	}
	p.Cluster, p.Choices = p.seen.file, clusterfile.Choices{}
	p.Cluster.Choices.Machines = nil
	var nodes []hardware.Machine
	for _, m := range p.seen.Given() {
		if p.seen.NodeNamed(m.Hostname) != nil || p.keepsOtherRows {
			nodes = append(nodes, m)
		}
	}
	findings := p.load(nil, nodes, true)
	return slices.Concat(finding.List{finding.Place{}.Warning(problem, fix)}, findings, p.inspect(ctx))
}

func (p *Plan) decideCreation(ctx context.Context) finding.List {
	findings := append(p.order.Decide(ctx), p.warnOfChangedRows()...)
	if p.order.RemovesNodes() {
		findings.Add(finding.Place{}.Error("a change that takes nodes out of the cluster waits, and this command erases no node",
			"run `ingot upgrade cluster`, which asks"))
	}
	if !p.seen.Initialized() || p.order.StartsAgain || len(p.order.Erased()) == 0 {
		return findings
	}
	// The provider waits for a cluster that does not answer now, and then asks it.
	if nodes, err := p.order.LiveNodes(ctx); err == nil {
		findings.Add(p.order.CheckLiveNodes(nodes)...)
	}
	return findings
}

// askAboutEndpoint leaves out an endpoint that the user's own balancer holds.
func (p *Plan) askAboutEndpoint(network *preflight.Request) {
	if p.SkipIPCheck || p.Cluster.ControlPlane.SkipLoadBalancer {
		return
	}
	network.Endpoint, network.EndpointAt = p.Cluster.ControlPlane.Endpoint, p.Cluster.At.Endpoint
	candidates := p.order.Candidates(0)
	if len(candidates) == 0 {
		candidates = p.Machines
	}
	for _, machine := range candidates {
		network.OwnMACs = append(network.OwnMACs, machine.NIC().Ports()...)
	}
}

// Unconfirmed names the machines that a new cluster would take from the store for want of a hardware.csv.
func (p *Plan) Unconfirmed() (lines []string) {
	if p.HardwareFile != "" || p.seen.Exists() {
		return nil
	}
	erased := p.order.Erased()
	lines = []string{"erase the free Hardware " + strings.Join(erased, ", ")}
	if spares := sets.List(sets.New(p.order.Listing()...).Delete(erased...)); len(spares) > 0 {
		lines = append(lines, "keep "+strings.Join(spares, ", ")+" as spares, which the cluster erases when it needs one")
	}
	return lines
}

// Create makes the cluster, or takes up an earlier run, and returns once it is
// Ready. timeout limits the wait for the machines; zero means none.
func (p *Plan) Create(ctx context.Context, timeout time.Duration, progress *ui.Progress) error {
	if err := makeFolder(p.Location, p.Cluster.Name); err != nil {
		return err
	}
	return p.connect(ctx, p.job(), progress, func(ctx context.Context, s *session) error {
		progress.Say("the state is in %s; `ingot status` and `ingot get hardware` look inside", p.Describe())
		if broken := p.seen.BrokenFirstNode(); broken != nil && !p.order.StartsAgain {
			const text = "%s was installed, but its first boot failed (`ingot logs %[1]s` tells why). To erase it and install it again, add %s"
			name := broken.Hardware.Name
			return s.leaveAlone(ctx, &broken.Hardware, fmt.Errorf(text, name, cluster.ReimageFlag(name)))
		}
		switch {
		case p.seen.Exists() && !p.order.StartsAgain:
			progress.Say("resuming the last run")
		case len(p.order.Erased()) > 1:
			progress.Say("one machine starts the cluster, and the others join it: switch each on when it is asked for")
		}
		return s.carryOut(ctx, p, goal{condition: anywherev1.Ready, missing: "no cluster", timeout: timeout, servesMachines: true})
	})
}

func (p *Plan) job() job {
	machines := p.order.Listing()
	for _, n := range p.seen.Nodes {
		machines = append(machines, n.Hardware.Name)
	}
	return job{
		subject:  p.Cluster.Name,
		machines: machines,
		server:   stack.Options{Network: p.Network.Network, HookImagesURL: p.Cluster.HookImagesURL, Machines: p.Machines, Roster: p.Roster},
	}
}
