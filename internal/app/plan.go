package app

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/store/inventory"
	"github.com/ingot/ingot/internal/store/state"
	"github.com/ingot/ingot/workflows"
)

// Request is the command line of `create cluster`, `upgrade cluster` or `doctor`.
type Request struct {
	Site
	ClusterFile, HardwareFile string
	Choices                   clusterfile.Choices
	SkipIPCheck               bool
	Reimage                   Reimage
	// ReplaceNode is the control plane node that an upgrade replaces, if any.
	ReplaceNode string
}

// Plan is a Request with all that its checks have learnt. It is of use only if no finding is an error.
type Plan struct {
	Request
	// Cluster is nil if no cluster file could be read, and then so is order.
	Cluster *clusterfile.Cluster
	// Machines are the rows of hardware.csv.
	Machines []hardware.Machine
	Network  preflight.Plan
	// Roster, if set, is told of all Hardware by a server that the command runs itself.
	Roster stack.Roster

	seen      snapshot
	files     *input.Inputs
	order     *cluster.Plan
	findPorts func([]hardware.Machine) finding.List
	// keepsOtherRows is set unless hardware.csv is known to list all of the state's machines.
	keepsOtherRows bool
}

// open reads the cluster file, and looks into the store that it belongs to.
func open(ctx context.Context, request Request) (*Plan, finding.List, error) {
	p := &Plan{Request: request, keepsOtherRows: request.Location != state.Location{}, seen: snapshot{State: &cluster.State{}}}
	p.askBMCsForPorts(ctx)
	if request.ClusterFile == "" {
		return p, nil, nil
	}
	var findings finding.List
	if p.Cluster, findings = clusterfile.ReadFile(request.ClusterFile); p.Cluster == nil || p.Cluster.Name == "" {
		return p, findings, nil
	}
	name := p.Cluster.Name
	err := CheckFolder(request.Location, name)
	if err != nil {
		return p, nil, err
	}
	p.Location = Locate(request.Location, name)
	if p.seen, err = look(ctx, p.Location, name); err != nil {
		return p, nil, err
	}
	if !p.seen.Object.DeletionTimestamp.IsZero() {
		return p, nil, fmt.Errorf("the cluster %s is being deleted: `ingot delete cluster %[1]s` finishes that", name)
	}
	if takeover := p.seen.Object.Status.Consent.Takeover; takeover != nil && takeover.Data != "" && !p.seen.Initialized() {
		// Any other command would install the node without its data.
		return p, nil, fmt.Errorf("the cluster %s is being restored: `ingot restore cluster` with the same backup finishes that", name)
	}
	return p, findings, refuseForeign(p.seen.State, p.Location)
}

// askBMCsForPorts has load fill in the rows that have only a BMC.
func (p *Plan) askBMCsForPorts(ctx context.Context) {
	p.findPorts = func(rows []hardware.Machine) finding.List {
		return findPorts(ctx, p.Location, rows)
	}
}

// load checks the cluster file, which has these findings, against the rows and the store.
// known are the machines that the cluster may use with no row.
func (p *Plan) load(findings finding.List, known []hardware.Machine, managed bool) finding.List {
	options := input.Options{
		Flags: p.Choices, Earlier: p.seen.Choices(), Known: known,
		Creating: p.ClusterFile != "", Managed: managed || p.Remote(),
		Preview: workflows.Preview, HardwareNamed: p.seen.HardwareNamed, FindPorts: p.findPorts,
	}
	// In a cluster's own folder the file lists all machines, and may rename them. In a
	// store that is not served, rows may replace free Hardware, which kubectl could not delete.
	isServed := p.Served()
	for _, stored := range p.seen.Listed {
		if p.keepsOtherRows && (isServed || stored.Ours || stored.Owner != "") {
			options.Stored = append(options.Stored, stored)
		}
	}
	var own clusterfile.Cluster
	if p.Cluster != nil {
		own = *p.Cluster
	}
	p.files, findings = input.Check(p.Cluster, findings, p.HardwareFile, options)
	if p.Machines = p.files.Rows(); p.Cluster == nil {
		return findings
	}

	var more finding.List
	p.order, more = cluster.NewPlan(p.seen.State, p.files)
	findings.Add(more...)
	bypassProxy(p.Cluster.ControlPlane.Endpoint)
	for _, row := range p.Machines {
		if err := inventory.CheckRow(row, p.seen.HardwareNamed(row.Hostname)); err != nil {
			findings.Add(finding.Place{File: p.HardwareFile}.Error(err.Error(), ""))
		}
	}
	if p.Choices.CNI == "" && own.CNI != p.Cluster.CNI {
		problem := "is overridden by " + string(p.Cluster.CNI) + ", which was chosen when the cluster was made"
		findings.Add(own.At.CNI.Warning(problem, "make the file say the same"))
	}
	if p.Cluster.HookImagesURL != "" && (options.Managed || isServed) {
		findings.Add(p.Cluster.At.HookImagesURL.Warning("is ignored, since `ingot serve` answers the machines", "give it to `ingot serve` as --hook-images-url"))
	}
	return findings
}

// inspect checks the images that machines would get.
func (p *Plan) inspect(ctx context.Context) finding.List {
	reimaged, findings := p.reimaged()
	p.order.Ask(reimaged)
	if p.ReplaceNode != "" {
		findings.Add(p.order.Replace(p.ReplaceNode)...)
	}
	sources := p.Host.Sources()
	// With no name, any server counts as elsewhere.
	if here, _ := os.Hostname(); p.seen.serverHost != here {
		sources.Elsewhere = p.seen.serverHost
	}
	findings.Add(p.order.Inspect(ctx, sources)...)
	// The very same command goes on with a first boot that is under way.
	if first := p.seen.First(); p.order.GoesOn(first) && p.changedRow(first) == nil {
		p.order.Ask(slices.DeleteFunc(reimaged, func(name string) bool { return name == first.Hardware.Name }))
	}
	return findings
}

// fetchAddOns attaches the charts and manifests to the cluster file.
func (p *Plan) fetchAddOns(ctx context.Context) finding.List {
	return p.order.CheckAddOns(ctx, p.Host.Sources())
}

// ContainerImages returns those that the cluster file has the nodes run. They are not known unless the files could be read.
func (p *Plan) ContainerImages(ctx context.Context) (images []cluster.ContainerImage, findings finding.List, isKnown bool) {
	if p.order == nil {
		return nil, nil, false
	}
	images, findings = p.order.ContainerImages(ctx)
	return images, findings, true
}

// checkMachinesURLs is for those that the machines call. It follows the check of the network, which finds the address that Ingot is to serve at.
func (p *Plan) checkMachinesURLs(ctx context.Context) finding.List {
	own := p.Network.Network.Address
	if !own.IsValid() && !p.Served() {
		return nil
	}
	findings := preflight.TemplateURLs(ctx, p.files, own)
	if !p.Served() {
		findings.Add(preflight.HookImages(ctx, p.Cluster, p.files.ArchFor(p.Cluster.ControlPlane.NodeGroup))...)
	}
	if !p.reachesMachines() {
		return findings.AsWarnings()
	}
	return findings
}

// changedRow returns the node's row, if its Hardware came from one that is not as the file has it now.
func (p *Plan) changedRow(n *cluster.Node) *hardware.Machine {
	for i, row := range p.Machines {
		if row.Hostname == n.Hardware.Name && inventory.HasChanged(row, &n.Hardware) {
			return &p.Machines[i]
		}
	}
	return nil
}

// isErased tells whether a machine that the cluster has is installed again, or for the first time.
func (p *Plan) isErased(n *cluster.Node) bool {
	return slices.Contains(p.order.Erased(), n.Hardware.Name) && (!n.Joined() || p.order.StartsAgain)
}

func (p *Plan) warnOfChangedRows() (findings finding.List) {
	for _, n := range p.seen.Nodes {
		if p.changedRow(n) != nil && !p.isErased(n) {
			findings.Add(finding.Place{File: p.HardwareFile, Value: n.Hardware.Name}.Warning(
				"is installed, so the changes to its row wait until it has left the cluster, all but those to its BMC and name servers", ""))
		}
	}
	return findings
}

// Losses returns what the user has to agree to before the Plan is carried out.
func (p *Plan) Losses() (lines []string) {
	for _, loss := range p.order.Losses() {
		lines = append(lines, loss.Description)
	}
	return lines
}
