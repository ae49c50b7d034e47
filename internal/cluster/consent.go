package cluster

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/store/inventory"
)

// need is what the plan would do to one machine.
type need struct {
	anywherev1.Grant
	// removes says that the machine is a node, which is taken out of the cluster.
	removes bool
	// loss is empty unless the need waits for a yes.
	loss string
}

// targetOf returns a machine as it is now. A row with another MAC stands for another machine, of which nothing is known.
func (p *Plan) targetOf(m hardware.Machine) (target anywherev1.Target, stored *tinkv1.Hardware) {
	target = anywherev1.Target{Machine: m.Hostname, MAC: m.MAC.String()}
	stored = p.HardwareNamed(m.Hostname)
	if stored == nil || provider.TargetOf(stored).MAC != target.MAC {
		return target, nil
	}
	return provider.TargetOf(stored), stored
}

// machineNamed prefers a machine's row to its Hardware.
func (p *Plan) machineNamed(name string) hardware.Machine {
	if i := slices.IndexFunc(p.Inputs.Machines, func(m hardware.Machine) bool { return m.Hostname == name }); i >= 0 {
		return p.Inputs.Machines[i]
	}
	machine := hardware.Machine{Hostname: name}
	if stored := p.HardwareNamed(name); stored != nil {
		machine, _ = inventory.MachineOf(stored)
	}
	return machine
}

// grantFor returns the zero value if there is none.
func (p *Plan) grantFor(name string) anywherev1.Grant {
	for _, grant := range p.consent.Grants {
		if grant.Machine == name {
			return grant
		}
	}
	return anywherev1.Grant{}
}

// mayTake takes a machine's listing for consent, unless it holds an install or the user has withdrawn.
func (p *Plan) mayTake(m hardware.Machine) bool {
	_, stored := p.targetOf(m)
	isAvailable := stored == nil || !phase.HoldsInstall(stored)
	grant := p.grantFor(m.Hostname)
	return isAvailable && !p.consent.Withdrawn || grant.Erase || grant.AdoptInto != ""
}

// Ask is for a command, which starts from no consent but --reimage for these machines. It comes before Inspect.
func (p *Plan) Ask(reimaged []string) {
	p.isAsking, p.consent, p.groups[0].Data = true, anywherev1.Consent{Requested: true}, ""
	for _, name := range reimaged {
		target, _ := p.targetOf(p.machineNamed(name))
		p.consent.Grants = append(p.consent.Grants, anywherev1.Grant{Target: target, Erase: true, Reimage: true})
	}
}

// GoesOn tells whether a machine is in the first boot of an install that --reimage has ordered from these very files.
func (p *Plan) GoesOn(n *Node) bool {
	return n.HadReimage() && n.firstBootRuns() && len(p.groups[0].changedSettings()) == 0
}

// keepValidGrants drops those that were for another plan, or that an install has used up.
func (p *Plan) keepValidGrants() {
	if id := p.id(); p.consent.Plan != id {
		if !p.consent.Requested {
			p.consent.Grants = nil
		}
		p.consent.Plan = id
	}
	p.consent.Grants = slices.DeleteFunc(p.consent.Grants, func(grant anywherev1.Grant) bool {
		stored := p.HardwareNamed(grant.Machine)
		return stored == nil || provider.TargetOf(stored) != grant.Target
	})
}

func (p *Plan) findNeeds(ctx context.Context) {
	for _, g := range slices.Concat(p.groups, p.gone) {
		for _, n := range filter(slices.Concat(g.leavers, g.replaced), (*Node).Chosen) {
			p.needRemoval(ctx, n, slices.Contains(g.replaced, n))
		}
	}
	for _, name := range p.Erased() {
		p.needErasing(name)
	}
}

func (p *Plan) needRemoval(ctx context.Context, n *Node, isReplaced bool) {
	name := n.Hardware.Name
	grant := p.grantFor(name)
	removal := need{Grant: anywherev1.Grant{Target: provider.TargetOf(&n.Hardware), Erase: isReplaced}, removes: true}
	isGranted := !p.isAsking && grant.Machine != "" && (grant.Erase || !isReplaced)
	nodes, _ := p.LiveNodes(ctx)
	// To an old copy of the state, a working node may look like an install that has yet to finish.
	if !isGranted && (n.Installed() || n.Joined() || provider.NodeOf(&n.Hardware, nodes) != nil) {
		removal.loss = "remove the node " + name
		if volumes := p.volumesOf(ctx, name); len(volumes) > 0 {
			removal.loss += ", and lose its local volumes " + strings.Join(volumes, ", ")
		}
		if isReplaced {
			removal.loss += "; erase it if it is needed again"
		}
	}
	p.needs = append(p.needs, removal)
}

// volumesOf counts a cluster that cannot tell as one that does not answer.
func (p *Plan) volumesOf(ctx context.Context, name string) []string {
	if p.live.volumes == nil && p.live.err == nil {
		p.live.volumes, p.live.err = p.Workload.localVolumes(ctx, p.live.nodes)
	}
	return p.live.volumes[name]
}

func (p *Plan) needErasing(name string) {
	machine, n := p.machineNamed(name), p.NodeNamed(name)
	target, stored := p.targetOf(machine)
	erasing := need{Grant: anywherev1.Grant{Target: target, Erase: true}}
	switch {
	case p.grantFor(name).AdoptInto != "":
		erasing.Grant = p.grantFor(name)
	case n != nil && !p.consent.Requested && provider.WasRefused(&n.Workflow) && !p.grantFor(name).Reimage:
		erasing.Reimage = true
		erasing.loss = "erase " + name + " whatever it holds, which its install has refused: " + provider.FailureOf(&n.Workflow)
	case p.mayTake(machine):
	case n != nil && !p.isAsking && !n.installFailed() && provider.HasBegunWriting(&n.Hardware, &n.Workflow) && !n.Installed():
		// There is nothing left to save, and nothing to permit either.
		return
	case stored != nil && phase.HoldsInstall(stored):
		erasing.loss = "erase " + name + ", which holds " + phase.DescribeInstalls(stored)
	default:
		erasing.loss = "erase " + name + ", since the consent that listed it no longer stands"
	}
	p.needs = append(p.needs, erasing)
}

// Losses returns what waits for a yes.
func (p *Plan) Losses() (losses []anywherev1.Loss) {
	for _, n := range p.needs {
		if n.loss != "" {
			losses = append(losses, anywherev1.Loss{Machine: n.Machine, Description: n.loss})
		}
	}
	return losses
}

// RemovesNodes tells whether a node waits for a yes to be taken out of the cluster.
func (p *Plan) RemovesNodes() bool {
	return slices.ContainsFunc(p.needs, func(n need) bool { return n.removes && n.loss != "" })
}

// waits tells whether one of these nodes may not be taken out of the cluster yet.
func (p *Plan) waits(nodes []*Node) bool {
	return slices.ContainsFunc(p.needs, func(n need) bool {
		return n.removes && n.loss != "" && slices.ContainsFunc(nodes, func(node *Node) bool { return node.Hardware.Name == n.Machine })
	})
}

// Grants returns what a yes to the whole plan gives.
func (p *Plan) Grants() (grants []anywherev1.Grant) {
	for _, n := range p.needs {
		n.Reimage, n.Replace = n.Erase && p.grantFor(n.Machine).Reimage, p.grantFor(n.Machine).Replace
		grants = withGrant(grants, n.Grant)
	}
	return grants
}

// withGrant keeps one grant for each machine.
func withGrant(grants []anywherev1.Grant, grant anywherev1.Grant) []anywherev1.Grant {
	for i, other := range grants {
		if other.Machine == grant.Machine {
			grant.Erase, grant.Reimage = grant.Erase || other.Erase, grant.Reimage || other.Reimage
			grants[i] = grant
			return grants
		}
	}
	return append(grants, grant)
}

// permits returns the machines that the group may install now, with the consent that stands.
func (p *Plan) permits(g *group) (permits []anywherev1.Permit) {
	for _, n := range p.needs {
		if !n.removes && n.loss == "" && slices.Contains(g.erased, n.Machine) {
			permit := anywherev1.Permit{Target: n.Target, Group: g.OwnerName(p.Name), Reimage: p.grantFor(n.Machine).Reimage, Adopt: n.AdoptInto != ""}
			permits = append(permits, permit)
		}
	}
	return permits
}

// CheckLiveNodes refuses to erase a machine that the state takes for free, and the cluster has as a node.
func (p *Plan) CheckLiveNodes(nodes []corev1.Node) (findings finding.List) {
	unknown := slices.DeleteFunc(slices.Clone(nodes), func(live corev1.Node) bool {
		return slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.Hardware.Name == live.Name || n.Owner.Status.NodeRef.Name == live.Name })
	})
	for _, name := range p.Erased() {
		machine := p.machineNamed(name).Hardware()
		if live := provider.NodeOf(machine, unknown); live != nil {
			findings.Add(finding.Place{}.Error(provider.DescribeNode(machine, live), ""))
		}
	}
	for _, live := range unknown {
		problem, fix := "the cluster has the node "+live.Name+", which this state does not know", "if the state is an old copy, use the newer one"
		switch {
		case !strings.HasPrefix(live.Spec.ProviderID, "tinkerbell://") || findings.HasErrors():
		case metav1.HasLabel(live.ObjectMeta, ControlPlaneLabel) && ReadinessOf(&live).Status == corev1.ConditionTrue:
			findings.Add(finding.Place{}.Error(problem+", in its control plane", fix+", or `ingot recover cluster`"))
		default:
			findings.Add(finding.Place{}.Warning(problem, fix))
		}
	}
	return findings
}
