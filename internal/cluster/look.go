package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/clusterfile"
	"github.com/ingot/ingot/internal/finding"
	"github.com/ingot/ingot/internal/inputs"
	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/reservation"
	"github.com/ingot/ingot/internal/stack"
	"github.com/ingot/ingot/internal/state"
)

// sight is a cluster, and what it shares its store with.
type sight struct {
	*fleet
	// machines are those that it has or could have.
	machines []hardware.Machine
	// stored are those with which its rows must agree.
	stored   []inputs.Stored
	clusters []clusterv1.Cluster
	// server is the host of the `ingot serve` that leads in a management cluster.
	server string
}

// look starts no controller. It fails for a management cluster in which Ingot does not run.
func look(ctx context.Context, at state.Location, name string) (s *sight, err error) {
	store, release, err := at.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, release()) }()
	s = &sight{}
	if at.Remote() {
		if s.server, err = stack.Leader(ctx, store, at); err != nil {
			return nil, err
		}
	}
	// The Hardware is read first, so that the fleet has the owner of each of its own claims.
	var all tinkv1.HardwareList
	var clusters clusterv1.ClusterList
	if err = errors.Join(listWidely(ctx, store, &all), listWidely(ctx, store, &clusters)); err == nil {
		s.fleet, err = readFleet(ctx, store, name)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", at.Describe(), err)
	}
	bypassProxy(s.endpoint())
	s.clusters = clusters.Items
	s.sort(all.Items, at.Remote() || stack.Served(at.StateDir))
	return s, refuseForeign(s.fleet, at)
}

// listWidely looks in every namespace if it may, since `serve` answers the machines of all.
func listWidely(ctx context.Context, store client.Reader, list client.ObjectList) error {
	if err := store.List(ctx, list); !apierrors.IsForbidden(err) {
		return err
	}
	return store.List(ctx, list, client.InNamespace(stack.Namespace))
}

// sort lets rows replace any free Hardware of a store that is not served, where kubectl could not delete it.
func (s *sight) sort(all []tinkv1.Hardware, served bool) {
	listed := s.listed()
	for i := range all {
		object := &all[i]
		machine, usable := machineOf(object)
		m := inputs.Stored{Machine: machine, Owner: object.Labels[tinkv1.OwnerNameLabel]}
		switch {
		case object.Namespace != stack.Namespace:
			m.Hostname, usable = object.Namespace+"/"+object.Name, false
		case m.Owner == "":
			m.Ours = slices.Contains(listed, object.Name)
		case slices.ContainsFunc(s.nodes, func(n *node) bool { return n.machine.Name == m.Owner }):
			m.Ours, m.Owner = true, ""
		}
		if usable && m.Owner == "" {
			s.machines = append(s.machines, machine)
		}
		if served || m.Ours || m.Owner != "" {
			s.stored = append(s.stored, m)
		}
	}
}

// given returns the machines that the cluster has or lists. A store may hold those of other clusters, past or to come.
func (s *sight) given() []hardware.Machine {
	listed, limited := s.listed(), metav1.HasAnnotation(s.cluster.ObjectMeta, provider.ListedAnnotation)
	return slices.DeleteFunc(slices.Clone(s.machines), func(m hardware.Machine) bool {
		return limited && !slices.Contains(listed, m.Hostname) && s.nodeNamed(m.Hostname) == nil
	})
}

// checkEndpoint finds what no probe would: a cluster that is off, has yet to start, or is on another network than this host.
func (s *sight) checkEndpoint(file *clusterfile.Cluster) (findings finding.List) {
	for _, other := range s.clusters {
		endpoint, err := netip.ParseAddr(other.Spec.ControlPlaneEndpoint.Host)
		if err == nil && endpoint == file.ControlPlane.Endpoint && client.ObjectKeyFromObject(&other) != key(file.Name) {
			findings.Add(file.At.Endpoint.Error("is the endpoint of the cluster "+other.Name, "choose a free address"))
		}
	}
	return findings
}

// machineOf returns what the checks need of a stored row.
func machineOf(object *tinkv1.Hardware) (machine hardware.Machine, usable bool) {
	if len(object.Spec.Interfaces) == 0 || object.Spec.Interfaces[0].DHCP == nil {
		return hardware.Machine{Hostname: object.Name}, false
	}
	dhcp := object.Spec.Interfaces[0].DHCP
	nic, err := reservation.Parse(dhcp)
	return hardware.Machine{
		Hostname: object.Name, MAC: nic.MAC, Address: nic.Address, Gateway: nic.Gateway, Nameservers: nic.Nameservers,
		Labels: object.Labels, VLAN: nic.VLAN, Arch: dhcp.Arch,
	}, err == nil && nic.Address.IsValid()
}
