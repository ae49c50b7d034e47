package app

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// fleet is what the store holds about a cluster. What does not exist yet is empty.
type fleet struct {
	cluster      clusterv1.Cluster
	controlPlane controlplanev1.KubeadmControlPlane
	workers      []clusterv1.MachineDeployment
	// nodes has the control plane's first, and then goes by host name.
	nodes []*node
}

func key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: stack.Namespace, Name: name}
}

func ofCluster(name string) []client.ListOption {
	return []client.ListOption{client.InNamespace(stack.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: name}}
}

func readFleet(ctx context.Context, store client.Reader, name string) (*fleet, error) {
	var (
		f        fleet
		workers  clusterv1.MachineDeploymentList
		owners   clusterv1.MachineList
		machines infrav1.TinkerbellMachineList
	)
	get := func(name string, into client.Object) error {
		return client.IgnoreNotFound(store.Get(ctx, key(name), into))
	}
	err := cmp.Or(get(name, &f.cluster), get(name, &f.controlPlane),
		store.List(ctx, &workers, ofCluster(name)...), store.List(ctx, &owners, ofCluster(name)...), store.List(ctx, &machines, ofCluster(name)...))
	f.workers = workers.Items
	for _, owner := range owners.Items {
		n := &node{owner: owner}
		if i := slices.IndexFunc(machines.Items, func(m infrav1.TinkerbellMachine) bool { return m.Name == owner.Spec.InfrastructureRef.Name }); i >= 0 {
			n.machine = machines.Items[i]
		}
		if n.machine.Spec.HardwareName != "" && err == nil {
			err = cmp.Or(get(n.machine.Spec.HardwareName, &n.hardware), get(n.machine.Name, &n.workflow))
		}
		f.nodes = append(f.nodes, n)
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(f.nodes, func(a, b *node) int {
		if a.isControlPlane() != b.isControlPlane() {
			return map[bool]int{true: -1, false: 1}[a.isControlPlane()]
		}
		return cmp.Compare(a.hardware.Name, b.hardware.Name)
	})
	return &f, nil
}

func (f *fleet) exists() bool { return f.cluster.UID != "" && f.cluster.DeletionTimestamp.IsZero() }

// wasApplied tells whether the user stored the cluster's objects, as a dry run printed them.
func (f *fleet) wasApplied() bool { return f.exists() && f.cluster.Annotations[orderAnnotation] == "" }

// endpoint is zero for a cluster that is gone.
func (f *fleet) endpoint() netip.Addr {
	endpoint, _ := netip.ParseAddr(f.cluster.Spec.ControlPlaneEndpoint.Host)
	return endpoint
}

// initialized tells whether the cluster's API server has ever answered.
func (f *fleet) initialized() bool {
	return ptr.Deref(f.controlPlane.Status.Initialization.ControlPlaneInitialized, false) ||
		ptr.Deref(f.cluster.Status.Initialization.ControlPlaneInitialized, false)
}

// first returns the node that starts the cluster, which is empty until one is chosen.
func (f *fleet) first() *node {
	first := &node{}
	for _, n := range f.nodes {
		if n.isControlPlane() && n.chosen() && (!first.chosen() || n.owner.CreationTimestamp.Before(&first.owner.CreationTimestamp)) {
			first = n
		}
	}
	return first
}

// storedGroup is a node group as it was last ordered.
type storedGroup struct {
	// object is the KubeadmControlPlane or a MachineDeployment.
	object client.Object
	name   string
	count  int
	// template is the TinkerbellMachineTemplate of its up-to-date nodes.
	template  string
	imageArch arch.Arch
	nodes     []*node
}

func (g storedGroup) isOutdated(n *node) bool {
	template, cloned := n.machine.Annotations[clusterv1.TemplateClonedFromNameAnnotation]
	return cloned && template != g.template
}

// groups returns the control plane, and then the worker groups that are not being removed.
func (f *fleet) groups() []storedGroup {
	spec := f.controlPlane.Spec
	groups := []storedGroup{{
		object: &f.controlPlane, name: clusterfile.ControlPlaneName, count: int(ptr.Deref(spec.Replicas, 1)),
		template: spec.MachineTemplate.Spec.InfrastructureRef.Name, nodes: f.where((*node).isControlPlane),
		imageArch: imageArchOf(spec.MachineTemplate.ObjectMeta),
	}}
	for i := range f.workers {
		if d := &f.workers[i]; d.DeletionTimestamp.IsZero() {
			groups = append(groups, storedGroup{
				object: d, name: d.Labels[poolLabel], count: int(ptr.Deref(d.Spec.Replicas, 1)), template: d.Spec.Template.Spec.InfrastructureRef.Name,
				nodes:     f.where(func(n *node) bool { return n.owner.Labels[clusterv1.MachineDeploymentNameLabel] == d.Name }),
				imageArch: imageArchOf(d.Spec.Template.ObjectMeta),
			})
		}
	}
	return groups
}

func imageArchOf(machines clusterv1.ObjectMeta) arch.Arch {
	parsed, _ := arch.Parse(machines.Annotations[provider.ImageArchAnnotation])
	return parsed
}

func (f *fleet) nodeNamed(hostname string) *node {
	if i := slices.IndexFunc(f.nodes, func(n *node) bool { return n.hardware.Name == hostname }); i >= 0 {
		return f.nodes[i]
	}
	return nil
}

func (f *fleet) where(wanted func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(f.nodes), func(n *node) bool { return !wanted(n) })
}

// isToGo tells whether Cluster API is yet to remove a node: it is outdated, or its group is too large or gone.
func (f *fleet) isToGo(n *node) bool {
	for _, group := range f.groups() {
		if slices.Contains(group.nodes, n) {
			return group.isOutdated(n) || len(group.nodes) > group.count && metav1.HasAnnotation(n.owner.ObjectMeta, clusterv1.DeleteMachineAnnotation)
		}
	}
	return true
}

// listed returns the machines that the cluster has been given.
func (f *fleet) listed() []string {
	return strings.Fields(f.cluster.Annotations[provider.ListedAnnotation])
}

// hasItsShape tells whether every group has its count of up-to-date nodes, and there are no others.
func (f *fleet) hasItsShape() bool {
	total := 0
	for _, group := range f.groups() {
		total += group.count
		if len(group.nodes) != group.count || slices.ContainsFunc(group.nodes, func(n *node) bool {
			return n.leaving() || group.isOutdated(n)
		}) {
			return false
		}
	}
	return len(f.nodes) == total
}
