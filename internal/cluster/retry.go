package cluster

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/cluster/provider"
)

// ReimageFlag is what the user adds to have a machine erased whatever it holds.
func ReimageFlag(name string) string { return "--reimage=" + name }

// mayStartAgain tells whether the store knows of no sign that the first node has made a cluster.
func (s *State) mayStartAgain() bool {
	first := s.First()
	switch {
	case !s.Exists() || len(s.Where((*Node).Installed)) > 1:
		return false
	case first.Installed() && first.firstBootIs(metav1.ConditionFalse):
		return true
	}
	// A cluster whose Machine was deleted still has its data on that disk.
	return !s.Initialized() && !first.firstBootIs(metav1.ConditionTrue)
}

// HasStarted tells whether the cluster is past the point from which `create cluster` would make it anew.
func (s *State) HasStarted() bool { return s.Exists() && !s.mayStartAgain() }

// HasStartedUnseen asks the first node, which may have made its cluster while Ingot was stopped.
func (p *Plan) HasStartedUnseen(ctx context.Context) bool {
	first := p.First()
	if !first.Installed() || first.firstBootIs(metav1.ConditionFalse) {
		return false
	}
	nodes, _ := p.LiveNodes(ctx)
	return provider.NodeOf(&first.Hardware, nodes) != nil
}

// BrokenFirstNode returns the only installed machine if its first boot has failed, and otherwise nil.
func (s *State) BrokenFirstNode() *Node {
	if first := s.First(); s.mayStartAgain() && first.firstBoot() != nil && !first.firstBootRuns() {
		return first
	}
	return nil
}

// startsAgain erases an installed machine only when a command has just been told to.
func (p *Plan) startsAgain(ctx context.Context) bool {
	first := p.First()
	switch {
	case !p.mayStartAgain():
		return false
	case !first.Installed():
		isListed := slices.ContainsFunc(p.Candidates(0), func(m hardware.Machine) bool { return m.Hostname == first.Hardware.Name })
		return p.StartsAgain || p.groups[0].differs() || first.Chosen() && !isListed
	}
	return p.reimages(first) && !p.HasStartedUnseen(ctx)
}

// reimages tells whether the command that has just run names the node with --reimage.
func (p *Plan) reimages(n *Node) bool {
	return p.consent.Requested && n.Chosen() && p.grantFor(n.Hardware.Name).Reimage
}

// findStranded takes only the cluster's own word that a machine is no node, since it may have joined while Ingot was stopped.
func (p *Plan) findStranded(ctx context.Context) {
	for _, n := range p.Nodes {
		if !p.reimages(n) || !n.Installed() || n.Joined() || n.Leaving() || n == p.First() || n.mayBeStarting() {
			continue
		}
		if nodes, err := p.LiveNodes(ctx); err == nil && provider.NodeOf(&n.Hardware, nodes) == nil {
			p.stranded = append(p.stranded, n)
		}
	}
}

// retry gives the machines that have not joined another chance.
func (r *round) retry(ctx context.Context, p *Plan) error {
	for _, n := range p.stranded {
		r.say("%s did not join the cluster, and is installed again", n.Hardware.Name)
		if err := r.store.Delete(ctx, &n.Owner); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	for _, n := range p.Nodes {
		if n.Installed() || !n.installFailed() && !r.missedItsBoot(ctx, p, n) {
			continue
		}
		// The provider makes another. One that has got further meanwhile stays, or its machine could be installed twice.
		err := r.store.Delete(ctx, &n.Workflow, client.Preconditions{ResourceVersion: &n.Workflow.ResourceVersion})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

// missedItsBoot tells whether the BMC has used up its one netboot while no Ingot answered.
// To an old copy of the state a working node looks the same, so the cluster is asked.
func (r *round) missedItsBoot(ctx context.Context, p *Plan, n *Node) bool {
	if !n.UsesBMC() || n.Workflow.Status.State != tinkv1.WorkflowStatePending || n.Workflow.CreationTimestamp.After(r.started) {
		return false
	}
	nodes, _ := p.LiveNodes(ctx)
	return provider.NodeOf(&n.Hardware, nodes) == nil
}
