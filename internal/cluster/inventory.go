package cluster

import (
	"cmp"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/store/inventory"
)

// Inventory is what a cluster shares its store with.
type Inventory struct {
	// Hardware is all that is in Ingot's namespace, by name. It must not be changed.
	Hardware []*tinkv1.Hardware
	// Listed are all machines as the checks of a row need them.
	Listed []input.Stored
	// usable are the machines that the cluster has or could have.
	usable []hardware.Machine
	others []clusterv1.Cluster
}

func (s *State) takeInventory(all []tinkv1.Hardware, others []clusterv1.Cluster) {
	s.others = others
	given, owned := sets.New(s.Choices().Machines...), sets.New[string]()
	fresh := map[types.UID]*tinkv1.Hardware{}
	for _, n := range s.Nodes {
		owned.Insert(n.Machine.Name)
		fresh[n.Hardware.UID] = &n.Hardware
	}
	for i := range all {
		object := cmp.Or(fresh[all[i].UID], &all[i])
		machine, isUsable := inventory.MachineOf(object)
		listed := input.Stored{Machine: machine, Owner: object.Labels[tinkv1.OwnerNameLabel]}
		switch {
		case object.Namespace != anywherev1.SystemNamespace:
			listed.Hostname = object.Namespace + "/" + object.Name
			s.Listed = append(s.Listed, listed)
			continue
		case listed.Owner == "":
			listed.Ours = given.Has(object.Name)
			isUsable = isUsable && provider.MayClaim(object)
		case owned.Has(listed.Owner):
			listed.Ours, listed.Owner = true, ""
		}
		s.Hardware, s.Listed = append(s.Hardware, object), append(s.Listed, listed)
		if isUsable && listed.Owner == "" {
			s.usable = append(s.usable, machine)
		}
	}
	slices.SortFunc(s.Hardware, func(a, b *tinkv1.Hardware) int { return cmp.Compare(a.Name, b.Name) })
}

// HardwareNamed returns nil if there is none.
func (i *Inventory) HardwareNamed(name string) *tinkv1.Hardware {
	at, found := slices.BinarySearchFunc(i.Hardware, name, func(machine *tinkv1.Hardware, name string) int {
		return cmp.Compare(machine.Name, name)
	})
	if !found {
		return nil
	}
	return i.Hardware[at]
}

// Given returns the machines that the cluster has or lists. A store may hold those of other clusters, past or to come.
func (s *State) Given() []hardware.Machine {
	listed := sets.New(s.Choices().Machines...)
	return slices.DeleteFunc(slices.Clone(s.usable), func(m hardware.Machine) bool {
		return listed.Len() > 0 && !listed.Has(m.Hostname) && s.NodeNamed(m.Hostname) == nil
	})
}

// checkEndpoint finds what no probe would: a cluster that is off, has yet to start, or is on another network than this host.
func (s *State) checkEndpoint(file *clusterfile.Cluster) (findings finding.List) {
	for _, other := range s.others {
		endpoint, err := netip.ParseAddr(other.Spec.ControlPlaneEndpoint.Host)
		if err == nil && endpoint == file.ControlPlane.Endpoint && client.ObjectKeyFromObject(&other) != Key(file.Name) {
			findings.Add(file.At.Endpoint.Error("is the endpoint of the cluster "+other.Name, "choose a free address"))
		}
	}
	return findings
}
