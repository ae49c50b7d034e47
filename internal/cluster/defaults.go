package cluster

import (
	"slices"

	"github.com/ingot/ingot/internal/cluster/nodesettings"
)

// runsAsStored tells whether the group's nodes stay as they were installed, by this Ingot or an earlier one.
func (p *Plan) runsAsStored(g *group) bool {
	return p.HasStarted() && !g.isNew() && (g.IsControlPlane || len(g.changed) == 0)
}

// hardens leaves running nodes as they are, since a kubelet that reserves more than before may turn their pods out.
func (p *Plan) hardens(g *group) bool {
	switch takeover := p.consent.Takeover; {
	case p.runsAsStored(g):
		return nodesettings.IsHardened(g.stored.config)
	case takeover != nil && (takeover.Data == "" || !g.IsControlPlane):
		return takeover.IsHardened
	}
	return true
}

// isHardened tells whether all groups are.
func (s *State) isHardened() bool {
	return !slices.ContainsFunc(s.groups(), func(g storedGroup) bool { return !nodesettings.IsHardened(g.config) })
}
