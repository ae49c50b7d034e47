package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// changedSettings returns the names of the settings that differ from those that the group was rendered from.
func (g *group) changedSettings() (names []string) {
	if g.isNew() {
		return nil
	}
	wanted, stored := g.Origin.Settings, g.stored.template.Spec.Origin.Settings
	for _, name := range sets.List(sets.KeySet(wanted).Union(sets.KeySet(stored))) {
		// Only the built-in network is on the nodes' disks, so the user may take Cilium over at any time.
		if name == render.CNISetting && stored[name] == render.Digest(clusterfile.CNICilium) && wanted[name] == render.Digest(clusterfile.CNINone) {
			continue
		}
		if name == render.ImageSetting && g.image.isOther || name != render.ImageSetting && wanted[name] != stored[name] {
			names = append(names, name)
		}
	}
	return names
}

// sortChanges returns the settings for which the group's nodes are installed anew, or else those that change in place.
func (g *group) sortChanges() (reinstalled, inPlace []string) {
	names := g.changedSettings()
	if g.image.upgrade.To != "" && !slices.Contains(names, render.VersionSetting) {
		names = append(names, render.VersionSetting)
	}
	derived := slices.Concat(g.settingsToGrow(), g.servicesToChange())
	names = append(names, derived...)
	needsInstall := func(name string) bool {
		isInPlace := render.ChangesInPlace(name) || slices.Contains(derived, name) || name == render.ImageSetting && g.Rollout.InPlace
		return !g.changesInPlace || !isInPlace
	}
	switch {
	case !slices.ContainsFunc(names, needsInstall):
		return nil, names
	case g.IsControlPlane:
		// It is refused, and only for these.
		return slices.DeleteFunc(names, func(name string) bool { return !needsInstall(name) }), nil
	}
	return names, nil
}

// chooseLeavers takes the nodes that the user named, then those that never joined, then the last by name.
func (g *group) chooseLeavers(named []string) {
	g.leavers = nil
	if g.Count >= g.stored.count || g.IsControlPlane {
		return
	}
	rank := func(n *Node) int {
		switch {
		case slices.Contains(named, n.Hardware.Name):
			return 0
		case !n.Joined():
			return 1
		}
		return 2
	}
	nodes := filter(g.stored.nodes, func(n *Node) bool { return !n.Leaving() })
	slices.Reverse(nodes)
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(rank(a), rank(b)) })
	g.leavers = nodes[:max(0, len(nodes)-g.Count)]
}

// findReplaced finds the nodes that Cluster API is to replace, for this change or an earlier one.
func (p *Plan) findReplaced(g *group) {
	g.replaced = filter(g.stored.nodes, func(n *Node) bool {
		isOutdated := len(g.changed) > 0 || g.stored.isOutdated(n)
		return p.isToBeReplaced(n) || isOutdated && !g.IsControlPlane && n.Chosen() && !n.Leaving() && !slices.Contains(g.leavers, n)
	})
}

// IsLeaver tells whether a smaller count takes the machine out of the cluster.
func (p *Plan) IsLeaver(n *Node) bool {
	return slices.ContainsFunc(slices.Concat(p.groups, p.gone), func(g *group) bool { return slices.Contains(g.leavers, n) })
}

// sparesFor returns the machines that a group may take: first those that need no further yes, and then by rank.
func (p *Plan) sparesFor(g *group) []string {
	taken := sets.New(p.Erased()...)
	for _, n := range p.Nodes {
		if p.Exists() && !p.StartsAgain && !n.Leaving() && !p.IsLeaver(n) && !slices.Contains(p.stranded, n) {
			taken.Insert(n.Hardware.Name)
		}
	}
	var free, held []string
	for _, m := range input.Candidates(g.install(), p.Inputs.Machines) {
		switch {
		case taken.Has(m.Hostname) || !g.mayAdopt(p.grantFor(m.Hostname).AdoptInto):
		case p.mayTake(m):
			free = append(free, m.Hostname)
		default:
			held = append(held, m.Hostname)
		}
	}
	return append(free, held...)
}

// mayAdopt is true of a machine that nobody is to adopt.
func (g *group) mayAdopt(into string) bool {
	return into == "" || into == g.Name || into == anywherev1.AnyWorkers && !g.IsControlPlane
}

// erasedBy returns the machines that the group has chosen and not yet installed, and as many spares as it lacks.
func (p *Plan) erasedBy(g *group, spares []string) (names []string) {
	// Another machine in place of the only control plane node would have none of the cluster's data.
	if g.IsControlPlane && p.Initialized() && (g.Count == 1 || !slices.ContainsFunc(g.stored.nodes, (*Node).Joined)) && g.stored.count == 1 {
		return nil
	}
	lacking := g.Count
	for _, n := range g.stored.nodes {
		goes := len(g.changed) > 0 || g.stored.isToGo(n) || slices.Contains(slices.Concat(g.leavers, g.replaced, p.stranded), n)
		if !n.Chosen() || goes {
			continue
		}
		lacking--
		if !n.Installed() && !n.Joined() {
			names = append(names, n.Hardware.Name)
		}
	}
	return append(names, spares[:min(max(lacking, 0), len(spares))]...)
}

// checkSpares reports a replacement that would wait for a spare machine for ever.
func (g *group) checkSpares(spares int) finding.List {
	if len(g.changed)+len(g.replaced) == 0 || g.IsControlPlane {
		return nil
	}
	// Where no worker works, there is none to keep.
	if !slices.ContainsFunc(g.stored.nodes, (*Node).Joined) {
		g.Rollout.MaxUnavailable = max(g.Count, 1)
	}
	if len(g.changed) == 0 || g.Rollout.MaxUnavailable > 0 || len(g.stored.nodes)-len(g.leavers)+spares > g.Count {
		return nil
	}
	return finding.List{g.At.Count.Error("the workers of "+g.Name+" must be replaced, and there is no spare machine to start with",
		"list one; or, to do without one worker at a time, give the group upgradeRolloutStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}")}
}

// Steps returns the plan, a line for each step.
func (p *Plan) Steps() (lines []string) {
	for _, g := range p.groups {
		lines = slices.Concat(lines, g.describe(false), p.describeInPlace(g))
		if !g.isNew() && !maps.Equal(g.Labels, p.Object.Status.NodeLabels[g.Name]) {
			lines = append(lines, g.Name+": change the nodes' labels")
		}
	}
	for _, g := range p.gone {
		lines = append(lines, g.describe(true)...)
	}
	for _, g := range p.groups {
		if len(g.erased) > 0 {
			lines = append(lines, g.Name+": erase, as needed, "+strings.Join(g.erased, ", "))
		}
	}
	isTainted := p.controlPlane.Spec.KubeadmConfigSpec.InitConfiguration.NodeRegistration.Taints == nil
	if len(lines) > 0 && p.Exists() && !render.HasWorkers(p.File) && isTainted {
		lines = append(lines, "leave pods nowhere to run, until you run: kubectl taint nodes --all node-role.kubernetes.io/control-plane-")
	}
	return lines
}

func (p *Plan) describeInPlace(g *group) (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, g.Name+": "+fmt.Sprintf(format, args...)) }
	nodes := filter(g.stored.nodes, func(n *Node) bool { return n.Joined() && !slices.Contains(g.leavers, n) })
	settings := slices.DeleteFunc(slices.Clone(g.changedInPlace), func(name string) bool {
		return name == render.VersionSetting || name == render.ImageSetting
	})
	if len(settings) > 0 && len(nodes) > 0 {
		say("change %s in place, on %s in turn; only what uses them restarts", strings.Join(settings, ", "), hostnames(nodes))
	}
	if slices.Contains(g.changedInPlace, render.ImageSetting) {
		say("use the new osImageURL for later installs; the nodes keep their OS")
	}
	// A run that was cut short may have upgraded some.
	to := g.image.upgrade.To
	behind := filter(nodes, func(n *Node) bool { return p.Object.Status.Nodes[n.Owner.Name].KubernetesVersion != to })
	switch {
	case to == "" || len(g.changed) > 0:
	case len(behind) == 0:
		say("use %s for later installs", to)
	case !g.IsControlPlane:
		say("then drain and upgrade %s in turn, from %s to %s, in place; they keep their volumes", hostnames(behind), g.stored.version, to)
	case len(nodes) == 1:
		say("take a backup, and upgrade %s from %s to %s in place; the API is down for a moment, and pods run on", hostnames(nodes), g.stored.version, to)
	default:
		say("take a backup, and upgrade %s in turn, from %s to %s, in place; pods run on", hostnames(behind), g.stored.version, to)
	}
	unpatched := filter(nodes, func(n *Node) bool { return g.updatesOS(p.Object.Status.Nodes[n.Owner.Name]) })
	if len(unpatched) > 0 && len(g.changed) == 0 {
		say("update the OS's packages on %s in turn; each is drained if its pods have somewhere to go, and restarts if it must", hostnames(unpatched))
	}
	for _, n := range nodes {
		record, isKnown := p.Object.Status.Nodes[n.Owner.Name]
		switch name := n.Hardware.Name; {
		case !isKnown || !g.changesInPlace || len(g.changed) > 0:
		case !slices.Equal(record.NameServers, textsOf(p.machineNamed(name).Nameservers)):
			say("change the name servers of %s in place", name)
		case record.Service != g.service && len(g.changedInPlace) == 0:
			say("change %s of %s in place", serviceSetting, name)
		case record.Change != nil && len(g.changedInPlace) == 0:
			say("finish the last change of %s", name)
		}
	}
	return lines
}

func (g *group) describe(isGone bool) (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, g.Name+": "+fmt.Sprintf(format, args...)) }
	switch {
	case isGone:
		say("remove the group")
	case g.isNew():
		say("add the group, with %s", finding.Plural(g.Count, "node"))
	case g.Count > g.stored.count:
		say("grow from %d to %d", g.stored.count, g.Count)
	case g.Count < g.stored.count:
		say("shrink from %d to %d", g.stored.count, g.Count)
	}
	if names := hostnames(g.leavers); names != "" {
		say("drain and release %s", names)
	}
	if len(g.changed) > 0 {
		say("install with a new %s from now on", strings.Join(g.changed, ", "))
	}
	switch names := hostnames(g.replaced); {
	case names == "":
	case len(g.changed) > 0 || g.IsControlPlane:
		say("drain and replace %s in turn; what is on their disks, local volumes too, is lost", names)
	default:
		say("go on replacing %s", names)
	}
	return lines
}

func hostnames(nodes []*Node) string {
	var names []string
	for _, n := range filter(nodes, (*Node).Chosen) {
		names = append(names, n.Hardware.Name)
	}
	return strings.Join(names, ", ")
}
