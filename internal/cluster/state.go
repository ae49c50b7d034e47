package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// State is what the store holds about a cluster. What does not exist yet is empty.
type State struct {
	Name string
	// Object is the user's Cluster, and Documents are its spec and those of the configs to which it refers.
	Object    anywherev1.Cluster
	Documents []clusterfile.Document
	// configGenerations is the sum of those configs' generations.
	configGenerations int64
	// attachments are packed. attachmentsVersion changes with them.
	attachments        []byte
	attachmentsVersion string

	// CAPI is Cluster API's Cluster.
	CAPI         clusterv1.Cluster
	controlPlane controlplanev1.KubeadmControlPlane
	workers      []clusterv1.MachineDeployment
	templates    []infrav1.TinkerbellMachineTemplate
	configs      []bootstrapv1.KubeadmConfigTemplate
	// Nodes has the control plane's first, and then goes by host name.
	Nodes []*Node
	// Workload is nil for a cluster that has no kubeconfig yet.
	Workload *Workload

	Inventory
}

// Key returns the key of an object in Ingot's own namespace.
func Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: anywherev1.SystemNamespace, Name: name}
}

func ofCluster(name string) []client.ListOption {
	return []client.ListOption{client.InNamespace(anywherev1.SystemNamespace), client.MatchingLabels{clusterv1.ClusterNameLabel: name}}
}

// ListWidely looks in every namespace if it may, since `serve` works in all.
func ListWidely(ctx context.Context, store client.Reader, list client.ObjectList, options ...client.ListOption) error {
	if err := store.List(ctx, list, options...); !apierrors.IsForbidden(err) {
		return err
	}
	return store.List(ctx, list, append(options, client.InNamespace(anywherev1.SystemNamespace))...)
}

// ReadState never returns what it has read in part, which would pass for a cluster without its nodes.
// The Inventory comes from inventory, which may be a cache, and is left empty if that is nil.
func ReadState(ctx context.Context, store, inventory client.Reader, name string) (*State, error) {
	var hardware tinkv1.HardwareList
	var others clusterv1.ClusterList
	// The Hardware is read first, so that the State has the owner of each of its own claims.
	if inventory != nil {
		err := errors.Join(ListWidely(ctx, inventory, &hardware, client.UnsafeDisableDeepCopy), ListWidely(ctx, inventory, &others))
		if err != nil {
			return nil, err
		}
	}
	s := &State{Name: name}
	for _, read := range []func(context.Context, client.Reader) error{s.readGroups, s.readObject, s.readAttachments, s.readNodes, s.readWorkload} {
		if err := read(ctx, store); err != nil {
			return nil, err
		}
	}
	s.takeInventory(hardware.Items, others.Items)
	return s, nil
}

func (s *State) readGroups(ctx context.Context, store client.Reader) error {
	var workers clusterv1.MachineDeploymentList
	var templates infrav1.TinkerbellMachineTemplateList
	var configs bootstrapv1.KubeadmConfigTemplateList
	err := cmp.Or(
		client.IgnoreNotFound(store.Get(ctx, Key(s.Name), &s.CAPI)),
		client.IgnoreNotFound(store.Get(ctx, Key(s.Name), &s.controlPlane)),
		store.List(ctx, &workers, ofCluster(s.Name)...),
		store.List(ctx, &templates, ofCluster(s.Name)...),
		store.List(ctx, &configs, ofCluster(s.Name)...),
	)
	s.workers, s.templates, s.configs = workers.Items, templates.Items, configs.Items
	return err
}

// readObject takes, of several Clusters of one name, the one that has made the cluster, or else the oldest.
func (s *State) readObject(ctx context.Context, store client.Reader) error {
	var named anywherev1.ClusterList
	err := ListWidely(ctx, store, &named, client.MatchingFields{metav1.ObjectNameField: s.Name})
	if err != nil || len(named.Items) == 0 {
		return err
	}
	s.Object = slices.MinFunc(named.Items, func(a, b anywherev1.Cluster) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace))
	})
	for _, object := range named.Items {
		if object.Namespace == s.CAPI.Labels[anywherev1.NamespaceLabel] {
			s.Object = object
		}
	}
	s.Documents, s.configGenerations, err = ReadDocuments(ctx, store, &s.Object)
	return err
}

func (s *State) readNodes(ctx context.Context, store client.Reader) error {
	var owners clusterv1.MachineList
	var machines infrav1.TinkerbellMachineList
	if err := cmp.Or(store.List(ctx, &owners, ofCluster(s.Name)...), store.List(ctx, &machines, ofCluster(s.Name)...)); err != nil {
		return err
	}
	byName := map[string]infrav1.TinkerbellMachine{}
	for _, machine := range machines.Items {
		byName[machine.Name] = machine
	}
	for _, owner := range owners.Items {
		n := &Node{Owner: owner, Machine: byName[owner.Spec.InfrastructureRef.Name]}
		s.Nodes = append(s.Nodes, n)
		if n.Machine.Spec.HardwareName == "" {
			continue
		}
		err := cmp.Or(
			client.IgnoreNotFound(store.Get(ctx, Key(n.Machine.Spec.HardwareName), &n.Hardware)),
			client.IgnoreNotFound(store.Get(ctx, Key(n.Machine.Name), &n.Workflow)),
		)
		if err != nil {
			return err
		}
	}
	slices.SortFunc(s.Nodes, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(a.Role(), b.Role()), cmp.Compare(a.Hardware.Name, b.Hardware.Name))
	})
	return nil
}

func (s *State) readWorkload(ctx context.Context, store client.Reader) (err error) {
	if s.First().Installed() || s.Initialized() {
		s.Workload, err = Connect(ctx, store, s.Name)
	}
	return client.IgnoreNotFound(err)
}

// Version changes whenever the stored spec does, or the cluster is made anew.
func (s *State) Version() string {
	return fmt.Sprint(s.Object.UID, " ", s.Object.Generation, " ", s.configGenerations, " ", s.attachmentsVersion)
}

// Exists tells whether Cluster API has the cluster, and is not deleting it.
func (s *State) Exists() bool { return s.CAPI.UID != "" && s.CAPI.DeletionTimestamp.IsZero() }

// IsGone tells whether nothing is left of the cluster.
func (s *State) IsGone() bool {
	return s.Object.UID == "" && s.CAPI.UID == "" && s.controlPlane.UID == ""
}

// IsForeign tells whether Cluster API has a cluster of this name that no Cluster's controller made.
func (s *State) IsForeign() bool { return s.CAPI.UID != "" && !provider.IsManaged(&s.CAPI) }

// LacksFile tells whether the cluster runs, and the store does not have its file, as after a migration.
func (s *State) LacksFile() bool {
	return s.Exists() && (len(s.Documents) == 0 || s.Documents[0].HasOnlyChoices())
}

// Choices are those that were stored last.
func (s *State) Choices() clusterfile.Choices {
	if len(s.Documents) == 0 {
		return clusterfile.Choices{}
	}
	return s.Documents[0].Choices()
}

// Endpoint is zero for a cluster that is gone.
func (s *State) Endpoint() netip.Addr {
	endpoint, _ := netip.ParseAddr(s.CAPI.Spec.ControlPlaneEndpoint.Host)
	return endpoint
}

// KubernetesVersion is that of the control plane.
func (s *State) KubernetesVersion() string { return s.controlPlane.Spec.Version }

// Initialized tells whether the cluster's API server has ever answered.
func (s *State) Initialized() bool {
	return ptr.Deref(s.controlPlane.Status.Initialization.ControlPlaneInitialized, false) ||
		ptr.Deref(s.CAPI.Status.Initialization.ControlPlaneInitialized, false)
}

// First returns the node that starts the cluster, which is empty until one is chosen.
func (s *State) First() *Node {
	first := &Node{}
	for _, n := range s.Where((*Node).IsControlPlane) {
		if n.Chosen() && (!first.Chosen() || n.Owner.CreationTimestamp.Before(&first.Owner.CreationTimestamp)) {
			first = n
		}
	}
	return first
}

// NodeNamed returns nil if the cluster does not have that machine.
func (s *State) NodeNamed(hostname string) *Node {
	if i := slices.IndexFunc(s.Nodes, func(n *Node) bool { return n.Hardware.Name == hostname }); i >= 0 {
		return s.Nodes[i]
	}
	return nil
}

// Where returns the nodes that are wanted.
func (s *State) Where(wanted func(*Node) bool) []*Node { return filter(s.Nodes, wanted) }

func filter(nodes []*Node, wanted func(*Node) bool) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !wanted(n) })
}

// isCarriedOut tells whether the cluster has become what its stored file says.
func (s *State) isCarriedOut() bool {
	status := s.Object.Status
	isSame := status.ReconciledGeneration == s.Object.Generation && status.ChildrenReconciledGeneration == s.configGenerations
	return isSame && meta.IsStatusConditionTrue(status.Conditions, anywherev1.Reconciled)
}
