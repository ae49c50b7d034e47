package cluster

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/cluster/render"
)

// These stand among the changed settings while a control plane of one node gets ready for more.
const (
	holderSetting = "what holds the endpoint"
	joinSetting   = "how further nodes join"
)

// chooseHolder keeps the one that a running control plane has, since two kinds would both take the address.
func (p *Plan) chooseHolder(g *group) nodesettings.Holder {
	stored := nodesettings.HolderOf(g.stored.config)
	switch {
	case !g.IsControlPlane || p.File.ControlPlane.SkipLoadBalancer:
		return ""
	case stored != "" && p.HasStarted():
		return stored
	case g.Count == 1:
		return ""
	case p.consent.Takeover != nil && p.consent.Takeover.Holder != "":
		return nodesettings.Holder(p.consent.Takeover.Holder)
	case g.Image.Manifest.HasKeepalived && p.File.Choices.KubeVIPImage == "" && !nodesettings.BringsKubeVIP(g.NodeGroup):
		return nodesettings.ByKeepalived
	}
	return nodesettings.ByKubeVIP
}

// settingsToGrow returns what has to change before the only node can be joined.
func (g *group) settingsToGrow() []string {
	switch {
	case g.beginsToShare():
		return []string{holderSetting}
	case g.IsControlPlane && g.changesInPlace && g.stored.count == 1 && g.Count > 1 && !nodesettings.JoinsPatiently(g.stored.config):
		return []string{joinSetting}
	}
	return nil
}

// beginsToShare tells whether the only node has to give up its own hold of the endpoint.
func (g *group) beginsToShare() bool {
	return !g.isNew() && g.Holder != "" && nodesettings.HolderOf(g.stored.config) == ""
}

// checkControlPlane reports the changes to the control plane that cannot be made.
func (p *Plan) checkControlPlane(ctx context.Context) (findings finding.List) {
	g := p.groups[0]
	if first := p.First(); g.differs() && !p.Initialized() && p.mayStartAgain() && first.Installed() {
		name := first.Hardware.Name
		fix := "put them back to resume; or, to erase it and install it again, run `ingot create cluster` with " + ReimageFlag(name)
		return finding.List{finding.Place{}.Error(name+" was installed from other files than these", fix)}
	}
	if g.Count < g.stored.count {
		problem := fmt.Sprintf("is %d in the running cluster, and Ingot does not shrink a control plane", g.stored.count)
		findings.Add(g.At.Count.Error(problem, "put the count back, or make a new cluster"))
	}
	why := "the control plane nodes would have to be installed anew, which Ingot does not do"
	if g.stored.count == 1 {
		why = "the only control plane node would have to be erased, and all of the cluster's data with it"
	}
	for _, name := range g.changed {
		fix := "put it back; or make a new cluster, after `ingot delete cluster " + p.Name + "`"
		switch name {
		case render.ImageSetting:
			fix = "to keep the nodes' OS and use it for later installs only, give the control plane upgradeRolloutStrategy: {type: InPlace}. " +
				"A new kubernetesVersion needs no new image. For a cluster of one node, and with the same kubernetesVersion, " +
				"`ingot upgrade cluster` carries the data over. Otherwise " + fix
		case "templateRef", "preKubeadmCommands", "postKubeadmCommands", "hardwareSelector":
			fix = "to change the workers alone, set it in a machine config of their own. Otherwise " + fix
		}
		findings.Add(finding.Place{File: p.File.At.Name.File, Field: name}.Error("has changed since the cluster was made: "+why, fix))
	}
	return append(findings, p.checkMajority(ctx)...)
}

// Replace is for a command that takes a control plane node out, and installs a spare or else the same machine. It comes after Ask.
func (p *Plan) Replace(name string) finding.List {
	n := p.NodeNamed(name)
	if n == nil && p.HardwareNamed(name) == nil || n != nil && !n.IsControlPlane() {
		return finding.List{replaceFlag(name).Error("is not a control plane node of "+p.Name, "`ingot get hardware` shows those that it has")}
	}
	// A run that was cut short may have taken it out already.
	if n != nil && n.Joined() {
		grant := anywherev1.Grant{Target: provider.TargetOf(&n.Hardware), Erase: true, Replace: true}
		p.consent.Grants = withGrant(p.consent.Grants, grant)
	}
	return nil
}

func replaceFlag(name string) finding.Place {
	return finding.Place{Field: "--replace-node", Value: name}
}

// isToBeReplaced no longer holds once the machine has been claimed anew.
func (p *Plan) isToBeReplaced(n *Node) bool {
	return n.Joined() && !n.Leaving() && p.grantFor(n.Hardware.Name).Replace
}

// checkMajority leaves a cluster that does not answer to its callers, which then change nothing.
func (p *Plan) checkMajority(ctx context.Context) (findings finding.List) {
	g := p.groups[0]
	for _, leaver := range filter(g.stored.nodes, p.isToBeReplaced) {
		if live, err := p.LiveNodes(ctx); err == nil && !g.hasMajorityWithout(leaver, live) {
			const problem = "would not leave more than half of the control plane Ready, as etcd needs"
			findings.Add(replaceFlag(leaver.Hardware.Name).Error(problem, "mend the others first; for the only one, use `ingot restore cluster`"))
		}
	}
	return findings
}

func (g *group) hasMajorityWithout(absent *Node, live []corev1.Node) bool {
	works := func(n *Node) bool { return n != absent && !n.Leaving() && n.isReadyIn(live) }
	return len(filter(g.stored.nodes, works)) > len(g.stored.nodes)/2
}

// changeControlPlane leaves it to Cluster API to add the members of etcd, and to remove them.
func (r *round) changeControlPlane(ctx context.Context, p *Plan, g *group) error {
	for _, n := range g.replaced {
		if _, err := p.LiveNodes(ctx); err != nil {
			return err
		}
		if err := r.store.Delete(ctx, &n.Owner); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return conflict.Change(ctx, r.store, &r.controlPlane, func() { r.controlPlane.Spec.Replicas = new(int32(g.Count)) })
}

// GetsNewOS tells whether all that keeps the file from being carried out is the image of the cluster's only node.
func (p *Plan) GetsNewOS() bool {
	g := p.groups[0]
	isAlone := len(p.Nodes) == 1 && g.Count == 1 && !render.HasWorkers(p.File)
	keepsVersion := !slices.Contains(g.changedSettings(), render.VersionSetting)
	// Only Ingot's own template can bring the data back.
	return isAlone && keepsVersion && g.changesInPlace && g.Steps == nil && slices.Equal(g.changed, []string{render.ImageSetting})
}
