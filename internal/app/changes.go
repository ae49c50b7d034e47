package app

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/base/finding"
)

// change is what an upgrade does to one node group.
type change struct {
	// wanted is nil for a group that goes, and stored is zero for one that is new.
	wanted *group
	stored storedGroup
	// settings are those for which the group's nodes are installed anew.
	settings []string
	relabels bool
	// leavers are the nodes that a smaller count removes.
	leavers []*node
	// spares are the machines that the group may take, the likeliest first.
	spares []string
}

// changes compares the cluster file with the store.
func (p *Plan) changes(f *fleet) (changes []change, refusals finding.List) {
	stored := f.groups()
	for _, g := range p.groups {
		c := change{wanted: g}
		if i := slices.IndexFunc(stored, func(s storedGroup) bool { return s.object.GetName() == p.objectName(g) }); i >= 0 {
			c.stored = stored[i]
			stored = slices.Delete(stored, i, i+1)
			c.settings = g.settings.changedSince(c.stored.object)
			if len(c.settings) == 0 {
				g.imageArch = c.stored.imageArch
			}
			c.relabels = cmp.Or(c.stored.object.GetAnnotations()[nodeLabelsAnnotation], "null") != jsonOf(g.Labels)
		}
		if g.controlPlane {
			refusals = p.refuse(c)
		}
		if c.isNew() || len(c.settings) > 0 || c.relabels || g.Count != c.stored.count || slices.ContainsFunc(c.stored.nodes, c.stored.isOutdated) {
			changes = append(changes, c)
		}
	}
	for _, group := range stored {
		changes = append(changes, change{stored: group})
	}
	return changes, refusals
}

func (c change) isNew() bool { return c.stored.object == nil }

// installs tells whether the group needs objects that say how to install its nodes.
func (c change) installs() bool { return c.wanted != nil && (c.isNew() || len(c.settings) > 0) }

func (c change) count() int {
	if c.wanted == nil {
		return 0
	}
	return c.wanted.Count
}

// refuse reports the changes to the control plane, of which only those to its labels can be made.
func (p *Plan) refuse(c change) (findings finding.List) {
	if c.count() != c.stored.count {
		why := "Ingot does not change the number of control plane nodes"
		if c.stored.count == 1 && !p.Cluster.ControlPlane.SkipLoadBalancer {
			why = "its only control plane node holds the endpoint's address for good, and others could not take it over"
		}
		findings.Add(c.wanted.At.Count.Error(fmt.Sprintf("is %d in the running cluster: %s", c.stored.count, why), "put the count back, or make a new cluster"))
	}
	for _, name := range c.settings {
		why := "the control plane nodes would have to be installed anew, which Ingot does not do"
		if c.stored.count == 1 {
			why = "the only control plane node would have to be erased, and all of the cluster's data with it"
		}
		fix := "put it back; or make a new cluster, after `ingot delete cluster " + p.Cluster.Name + "`"
		switch name {
		case "cniConfig":
			fix = "pass the same --cni as at its creation, or " + fix
		case imageSetting, "templateRef", "users", "files", "hostOSConfiguration", "preKubeadmCommands", "postKubeadmCommands", "hardwareSelector":
			fix = "to change the workers alone, set it in a machine config of their own. Otherwise " + fix
		}
		findings.Add(finding.Place{File: p.ClusterFile, Field: name}.Error("has changed since the cluster was made: "+why, fix))
	}
	return findings
}

// chooseLeavers takes the nodes that the user named, then those that never joined, then the last by name.
func (c *change) chooseLeavers(named []string) {
	nodes := slices.DeleteFunc(slices.Clone(c.stored.nodes), (*node).leaving)
	rank := func(n *node) int {
		switch {
		case slices.Contains(named, n.hardware.Name):
			return 0
		case !n.joined():
			return 1
		}
		return 2
	}
	slices.Reverse(nodes)
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(rank(a), rank(b)) })
	c.leavers = nodes[:max(0, len(nodes)-c.count())]
}

// unchanged returns the change that leaves a group as it was last ordered.
func (f *fleet) unchanged(g *group, objectName string) *change {
	c := &change{wanted: g}
	for _, stored := range f.groups() {
		if stored.object.GetName() == objectName {
			c.stored = stored
		}
	}
	return c
}

// erases returns the machines that the group may erase, besides the nodes that it replaces:
// those that it has chosen and not yet installed, and as many spares as it may take.
func (c change) erases(f *fleet) (names []string) {
	lacking := c.count()
	for _, n := range c.stored.nodes {
		// A replacement may prefer any spare to the machine that it has just released.
		if n.chosen() && len(c.settings) == 0 && !n.leaving() && !f.isToGo(n) && !slices.Contains(c.leavers, n) {
			if lacking--; !n.installed() && !n.joined() {
				names = append(names, n.hardware.Name)
			}
		}
	}
	return append(names, c.spares[:min(max(lacking, 0), len(c.spares))]...)
}

// replaced returns the nodes that Cluster API will replace, from this run or one that was cut short.
func (c change) replaced() []*node {
	return slices.DeleteFunc(slices.Clone(c.stored.nodes), func(n *node) bool {
		isCurrent := len(c.settings) == 0 && !c.stored.isOutdated(n)
		return isCurrent || !n.chosen() || slices.Contains(c.leavers, n)
	})
}

// describe returns the lines of the plan.
func (c change) describe() (lines []string) {
	name := c.stored.name
	if c.wanted != nil {
		name = c.wanted.Name
	}
	say := func(format string, args ...any) { lines = append(lines, name+": "+fmt.Sprintf(format, args...)) }
	switch {
	case c.wanted == nil:
		say("remove the group")
	case c.isNew():
		say("add the group, with %s", finding.Plural(c.count(), "node"))
	case c.count() > c.stored.count:
		say("grow from %d to %d", c.stored.count, c.count())
	case c.count() < c.stored.count:
		say("shrink from %d to %d", c.stored.count, c.count())
	}
	if names := hostnames(c.leavers); names != "" {
		say("drain and release %s", names)
	}
	if len(c.settings) > 0 {
		say("install with a new %s from now on", strings.Join(c.settings, ", "))
	}
	switch names := hostnames(c.replaced()); {
	case names == "":
	case len(c.settings) > 0:
		say("drain and replace %s in turn; what is on their disks, local volumes too, is lost", names)
	default:
		say("go on replacing %s", names)
	}
	if c.relabels {
		say("change the nodes' labels")
	}
	return lines
}

func hostnames(nodes []*node) string {
	var names []string
	for _, n := range nodes {
		if n.chosen() {
			names = append(names, n.hardware.Name)
		}
	}
	return strings.Join(names, ", ")
}
