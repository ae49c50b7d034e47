package cluster

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
)

// serviceSetting stands among the changed settings while a group's objects have another ingot-node than the file and this Ingot give.
const serviceSetting = nodeprogram.Name

func (g *group) servicesToChange() []string {
	if g.changesInPlace && nodesettings.ServiceIn(g.stored.config) != g.service {
		return []string{serviceSetting}
	}
	return nil
}

// onlyGainsService tells whether all that changes is that the first release's scripts give way to ingot-node, for which no file was edited.
func (g *group) onlyGainsService() bool {
	return slices.Equal(g.changedInPlace, []string{serviceSetting}) && nodesettings.ServiceIn(g.stored.config) == ""
}

// firstService returns what a machine has that is new to this store.
func (r *round) firstService(g storedGroup, n *Node) string {
	takeover := r.status.Consent.Takeover
	if takeover == nil || takeover.Data != "" && n.IsControlPlane() {
		return nodesettings.ServiceIn(g.config)
	}
	return takeover.NodeService
}

// commonService returns "" unless all nodes have the same.
func (s *State) commonService() string {
	services := sets.New[string]()
	for _, record := range s.Object.Status.Nodes {
		services.Insert(record.Service)
	}
	if services.Len() != 1 {
		return ""
	}
	return services.UnsortedList()[0]
}

// checkNodeProgram finds that this host lacks the program before a machine is erased for it.
func (p *Plan) checkNodeProgram(from Sources, g *group) finding.List {
	isInstalled := g.image.checked != nil && !g.image.checked.Bottlerocket && !g.isBottlerocket()
	if g.service == "" || from.NodeProgram == nil || !isInstalled && len(g.servicesToChange()) == 0 {
		return nil
	}
	kind, _ := arch.Parse(g.Origin.Architecture) // Not every image tells.
	if _, err := from.NodeProgram(cmp.Or(kind, g.image.machineArch)); err != nil {
		return finding.List{finding.Place{}.Error(err.Error(), "")}
	}
	return nil
}
