package cluster

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/addons"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// sparesListed keeps the list of a cluster's machines short in a store that has thousands.
const sparesListed = 500

// Plan is what it takes to make a cluster as its file says. A command makes one to show and
// to ask, and the controller makes the same one to act on. Inspect comes first, and then Decide.
type Plan struct {
	*State
	File   *clusterfile.Cluster
	Inputs *input.Inputs

	// groups are the file's, the control plane first, and gone are the stored ones that it lacks.
	groups, gone []*group
	consent      anywherev1.Consent
	// isAsking is set for a command, whose user has yet to see what nodes would lose.
	isAsking bool

	// StartsAgain says that what an earlier run has ordered is undone, since it made no cluster.
	StartsAgain bool
	// stranded are installed machines that never joined, and are installed again.
	stranded []*Node
	needs    []need
	live     *liveNodes
	// fetched is what CheckAddOns has got.
	fetched addons.Set
}

// group is a node group as the file wants it, and as the store has it.
type group struct {
	render.Group
	stored storedGroup
	image  groupImage
	// changesInPlace says that it has running nodes which can be changed so.
	changesInPlace bool
	// service stands for the ingot-node that its nodes are to run. It is empty for none.
	service string
	// osPackages is the file's name for the update of the OS that its nodes are to have had.
	osPackages string
	// changed are the settings for which its nodes are installed anew. If there are none, there may be some that are changedInPlace.
	changed, changedInPlace []string
	// leavers go for good, and replaced are installed anew or give way to a spare.
	leavers, replaced []*Node
	// erased are the machines that it may install now.
	erased []string
}

type liveNodes struct {
	nodes []corev1.Node
	// volumes has each node's local ones, once they have been asked for.
	volumes map[string][]string
	err     error
}

// NewPlan takes files that have a Cluster.
func NewPlan(state *State, files *input.Inputs) (*Plan, finding.List) {
	p := &Plan{State: state, File: files.Cluster, Inputs: files, consent: *state.Object.Status.Consent.DeepCopy()}
	stored := state.groups()
	for i, wanted := range p.File.Groups() {
		g := &group{Group: render.Group{NodeGroup: wanted, IsControlPlane: i == 0}, osPackages: p.File.Choices.OSPackages}
		g.service = nodesettings.ServiceFor(p.File)
		g.Origin.Settings = render.Settings(p.File, wanted, g.IsControlPlane)
		if at := slices.IndexFunc(stored, func(s storedGroup) bool { return s.owner == g.OwnerName(p.File.Name) }); at >= 0 {
			g.stored = stored[at]
			stored = slices.Delete(stored, at, at+1)
		}
		if g.Origin.Settings[render.UsersSetting] == g.stored.template.Spec.Origin.Settings[render.UsersSetting] {
			// Neither a migration nor an applied file has the key that was generated, and the nodes must not lose it.
			p.File.Choices.SSHKey = cmp.Or(p.File.Choices.SSHKey, nodesettings.GivenSSHKey(g.Users, g.stored.config))
		}
		g.changesInPlace = state.HasStarted() && slices.ContainsFunc(g.stored.nodes, (*Node).Joined) && !g.isBottlerocket()
		if takeover := p.consent.Takeover; takeover != nil && g.IsControlPlane {
			g.Data = takeover.Data
		}
		p.groups = append(p.groups, g)
	}
	for _, old := range stored {
		p.gone = append(p.gone, &group{Group: render.Group{NodeGroup: clusterfile.NodeGroup{Name: old.name}}, stored: old})
	}
	return p, state.checkEndpoint(p.File)
}

func (g *group) isNew() bool { return g.stored.owner == "" }

// isRendered tells whether the group needs new objects that say how to install its nodes.
func (g *group) isRendered() bool { return g.isNew() || len(g.changed) > 0 }

// differs tells whether Cluster API has yet to be told of a change to the group.
func (g *group) differs() bool { return g.isRendered() || g.Count != g.stored.count }

// ChangesNodes tells whether the file asks for other nodes than the store has ordered.
func (p *Plan) ChangesNodes() bool {
	changes := func(g *group) bool { return g.differs() || len(g.changedInPlace) > 0 && !g.onlyGainsService() }
	return len(p.gone) > 0 || slices.ContainsFunc(p.groups, changes)
}

// id stands for all in the file that decides which machines lose what.
func (p *Plan) id() string {
	parts := slices.Clone(p.File.Choices.RemoveNodes)
	for _, g := range p.groups {
		parts = append(parts, g.Name, strconv.Itoa(g.Count), render.Digest(g.Origin.Settings), g.image.content)
	}
	return render.Digest(parts)
}

// LiveNodes asks the cluster once.
func (p *Plan) LiveNodes(ctx context.Context) ([]corev1.Node, error) {
	if p.live == nil {
		p.live = &liveNodes{}
		p.live.nodes, p.live.err = p.Workload.Nodes(ctx)
	}
	return p.live.nodes, p.live.err
}

// Decide works out what happens to each machine. It may be called again after the consent has changed.
func (p *Plan) Decide(ctx context.Context) (findings finding.List) {
	p.needs, p.stranded = nil, nil
	if p.StartsAgain = p.startsAgain(ctx); p.StartsAgain {
		p.gone = nil
		for _, g := range p.groups {
			g.stored, g.changed, g.changedInPlace = storedGroup{}, nil, nil
		}
	} else if p.Exists() {
		findings = p.checkControlPlane(ctx)
		p.findStranded(ctx)
	}
	for _, g := range slices.Concat(p.groups, p.gone) {
		g.erased = nil
		g.chooseLeavers(p.File.Choices.RemoveNodes)
		p.findReplaced(g)
	}
	for _, g := range p.groups {
		spares := p.sparesFor(g)
		findings.Add(g.checkSpares(len(spares))...)
		if g.osPackages != "" && g.isBottlerocket() {
			findings.Add(finding.Place{Field: "--os-packages"}.Warning("does nothing for "+g.Name+", since Bottlerocket has no packages", "give it a new image"))
		}
		g.erased = p.erasedBy(g, spares)
	}
	p.findNeeds(ctx)
	return append(findings, p.checkEncryption()...)
}

// Candidates returns the machines that the group at an index of File.Groups may use, the best first.
func (p *Plan) Candidates(index int) []hardware.Machine {
	return input.Candidates(p.groups[index].install(), p.Inputs.Machines)
}

// Listing returns the machines that the cluster may take, of all that a store may hold.
func (p *Plan) Listing() []string {
	// A spare that no group selects now stays listed.
	listed := sets.New(p.Choices().Machines...)
	names := sets.New(p.Erased()...)
	for _, m := range p.Inputs.Machines {
		if p.Initialized() && listed.Has(m.Hostname) {
			names.Insert(m.Hostname)
		}
	}
	for i, g := range p.groups {
		candidates := p.Candidates(i)
		for _, m := range candidates[:min(len(candidates), g.Count+sparesListed)] {
			names.Insert(m.Hostname)
		}
	}
	return sets.List(names)
}

// Erased returns the machines that may be installed now.
func (p *Plan) Erased() (names []string) {
	for _, g := range p.groups {
		names = append(names, g.erased...)
	}
	return names
}

// Boots tells whether a machine has to be installed, or seen through its first boot.
func (p *Plan) Boots() bool {
	grows := func(g *group) bool { return g.isRendered() || g.Count > g.stored.count || len(g.replaced) > 0 }
	hasYetToJoin := func(n *Node) bool { return !n.Joined() || n.firstBootRuns() }
	return slices.ContainsFunc(p.groups, grows) || !p.HasItsShape() || slices.ContainsFunc(p.Nodes, hasYetToJoin)
}

// hasPodNetwork tells whether nodes get Ready with no help from the user.
func (p *Plan) hasPodNetwork() bool {
	return p.File.CNI == clusterfile.CNICilium || p.File.CNI == clusterfile.CNIBridge && !slices.ContainsFunc(p.groups, (*group).isBottlerocket)
}

func (g *group) isBottlerocket() bool {
	return g.OSFamily == clusterfile.Bottlerocket || installtemplate.IsForBottlerocket(g.stored.template.Spec.Template.Spec.TemplateOverride)
}
