package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/netboot/reservation"
	"github.com/ingot/ingot/internal/store/state"
)

// sight is a cluster, and what it shares its store with.
type sight struct {
	*fleet
	// machines are those that it has or could have.
	machines []hardware.Machine
	// stored are those with which its rows must agree.
	stored   []input.Stored
	clusters []clusterv1.Cluster
	// hardware is all that is in Ingot's namespace, by name.
	hardware []*tinkv1.Hardware
	// templates has the text of each of the cluster's TinkerbellMachineTemplates.
	templates map[string]string
	// workload is nil for a cluster that has no kubeconfig yet.
	workload *workload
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
	var server string
	if at.Remote() {
		if server, err = stack.Leader(ctx, store, at); err != nil {
			return nil, err
		}
	}
	if s, err = readSight(ctx, store, at, name); err != nil {
		return nil, fmt.Errorf("reading %s: %w", at.Describe(), err)
	}
	s.server = server
	bypassProxy(s.endpoint())
	return s, cmp.Or(refuseForeign(s.fleet, at), refusePaused(s.fleet))
}

func readSight(ctx context.Context, store client.Reader, at state.Location, name string) (*sight, error) {
	var (
		all       tinkv1.HardwareList
		clusters  clusterv1.ClusterList
		templates infrav1.TinkerbellMachineTemplateList
	)
	// The Hardware is read first, so that the fleet has the owner of each of its own claims.
	err := errors.Join(listWidely(ctx, store, &all), listWidely(ctx, store, &clusters), store.List(ctx, &templates, ofCluster(name)...))
	if err != nil {
		return nil, err
	}
	s := &sight{clusters: clusters.Items, templates: map[string]string{}}
	if s.fleet, err = readFleet(ctx, store, name); err != nil {
		return nil, err
	}
	if s.initialized() {
		if s.workload, err = connect(ctx, store, name); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	for _, template := range templates.Items {
		s.templates[template.Name] = template.Spec.Template.Spec.TemplateOverride
	}
	s.sort(all.Items, at.Remote() || stack.Served(at.StateDir))
	return s, nil
}

// findHardware prefers Ingot's own namespace, and otherwise takes the only Hardware of that name.
func findHardware(ctx context.Context, at state.Location, name string) (_ *tinkv1.Hardware, err error) {
	store, release, err := at.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, release()) }()
	var all tinkv1.HardwareList
	if err := listWidely(ctx, store, &all); err != nil {
		return nil, fmt.Errorf("reading %s: %w", at.Describe(), err)
	}
	named := slices.DeleteFunc(all.Items, func(machine tinkv1.Hardware) bool { return machine.Name != name })
	if i := slices.IndexFunc(named, func(machine tinkv1.Hardware) bool { return machine.Namespace == stack.Namespace }); i >= 0 {
		return &named[i], nil
	}
	switch len(named) {
	case 0:
		return nil, fmt.Errorf("%s has no machine %.80q: `ingot status` shows those that it knows", at.Describe(), name)
	case 1:
		return &named[0], nil
	}
	return nil, fmt.Errorf("%s has a Hardware %s in %s and in %s: rename one", at.Describe(), name, named[0].Namespace, named[1].Namespace)
}

// hardwareNamed returns nil if there is none.
func (s *sight) hardwareNamed(name string) *tinkv1.Hardware {
	i, found := slices.BinarySearchFunc(s.hardware, name, func(machine *tinkv1.Hardware, name string) int { return cmp.Compare(machine.Name, name) })
	if !found {
		return nil
	}
	return s.hardware[i]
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
		m := input.Stored{Machine: machine, Owner: object.Labels[tinkv1.OwnerNameLabel]}
		switch {
		case object.Namespace != stack.Namespace:
			m.Hostname, usable = object.Namespace+"/"+object.Name, false
		case m.Owner == "":
			m.Ours = slices.Contains(listed, object.Name)
		case slices.ContainsFunc(s.nodes, func(n *node) bool { return n.machine.Name == m.Owner }):
			m.Ours, m.Owner = true, ""
		}
		if object.Namespace == stack.Namespace {
			s.hardware = append(s.hardware, object)
		}
		if usable && m.Owner == "" {
			s.machines = append(s.machines, machine)
		}
		if served || m.Ours || m.Owner != "" {
			s.stored = append(s.stored, m)
		}
	}
	slices.SortFunc(s.hardware, func(a, b *tinkv1.Hardware) int { return cmp.Compare(a.Name, b.Name) })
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
	if len(object.Spec.Disks) > 0 {
		machine.Disk = object.Spec.Disks[0].Device
	}
	return hardware.Machine{
		Disk: machine.Disk, Hostname: object.Name, MAC: nic.MAC, Address: nic.Address, Gateway: nic.Gateway, Nameservers: nic.Nameservers,
		Labels: object.Labels, VLAN: nic.VLAN, Arch: dhcp.Arch,
	}, err == nil && nic.Address.IsValid()
}
