package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/node/systemdisk"
	"github.com/ingot/ingot/internal/store/inventory"
	"github.com/ingot/ingot/internal/store/state"
)

const (
	// askingPatience bounds all of the questions to clusters and BMCs together.
	askingPatience = 8 * time.Second
	askedAtOnce    = 64
	// unknown stands for an answer that could not be had.
	unknown = "unknown"
)

// ClusterReport is a cluster as it is now.
type ClusterReport struct {
	Name string `json:"name"`
	// Ready is nil if the cluster could not be asked.
	Ready             *bool  `json:"ready"`
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	Endpoint          string `json:"endpoint,omitempty"`
	Nodes             int    `json:"nodes"`
	ReadyNodes        int    `json:"readyNodes"`
	// Message says why it is not ready, or what it waits for.
	Message            string           `json:"message,omitempty"`
	Plan               *anywherev1.Plan `json:"plan,omitempty"`
	CertificatesExpire *metav1.Time     `json:"certificatesExpire,omitempty"`
}

// MachineReport is a machine as the store has it, and as its cluster and its BMC do if they were asked.
type MachineReport struct {
	Name      string       `json:"name"`
	Namespace string       `json:"namespace"`
	Phase     tinkv1.Phase `json:"phase"`
	MAC       string       `json:"mac,omitempty"`
	Address   string       `json:"address,omitempty"`
	Disk      string       `json:"disk,omitempty"`
	Cluster   string       `json:"cluster,omitempty"`
	Role      cluster.Role `json:"role,omitempty"`
	Endpoint  string       `json:"endpoint,omitempty"`
	// Power is on, off or unknown, and empty for a machine with no BMC.
	Power string `json:"power,omitempty"`
	// Node is Ready, NotReady or unknown, and empty for a machine that has not joined.
	Node              string `json:"node,omitempty"`
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// Problem says why a node does not work or is at risk, or who could not be asked.
	Problem string `json:"problem,omitempty"`

	bmc *corev1.TypedLocalObjectReference
}

// Report is what a store holds.
type Report struct {
	Clusters []ClusterReport
	Machines []MachineReport
}

// Depth says who is asked for a Report, besides the store.
type Depth int

// Each depth includes those before it.
const (
	StoreOnly Depth = iota
	AskClusters
	AskBMCs
)

// ReadReport needs no Ingot to be running, and serves no machine.
func ReadReport(ctx context.Context, at state.Location, depth Depth) (report Report, err error) {
	store, release, err := at.Open(ctx)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, release()) }()
	states, statesErr := readStates(ctx, store)
	var all tinkv1.HardwareList
	if err := errors.Join(statesErr, cluster.ListWidely(ctx, store, &all)); err != nil {
		return report, fmt.Errorf("reading %s: %w", at.Describe(), err)
	}
	report = Report{Clusters: make([]ClusterReport, len(states)), Machines: make([]MachineReport, len(all.Items))}
	byUID := map[types.UID]*MachineReport{}
	for i := range all.Items {
		report.Machines[i] = describeMachine(&all.Items[i])
		byUID[all.Items[i].UID] = &report.Machines[i]
	}
	for _, s := range states {
		bypassProxy(s.Endpoint())
	}

	asking, cancel := context.WithTimeout(ctx, askingPatience)
	defer cancel()
	var questions errgroup.Group
	questions.SetLimit(askedAtOnce)
	answers, powerErrs := make([]clusterAnswer, len(states)), make([]error, len(report.Machines))
	for i, s := range states {
		if depth >= AskClusters && s.Initialized() {
			questions.Go(func() error {
				answers[i].nodes, answers[i].err = s.Workload.Nodes(asking)
				return nil
			})
		}
	}
	for i := range report.Machines {
		if machine := &report.Machines[i]; depth >= AskBMCs && machine.bmc != nil {
			questions.Go(func() error {
				powerErrs[i] = machine.askPower(asking, store)
				return nil
			})
		}
	}
	// Each question has kept its own error.
	_ = questions.Wait()

	for i, s := range states {
		report.Clusters[i] = describeCluster(s, answers[i], byUID, depth)
	}
	for i, err := range powerErrs {
		if machine := &report.Machines[i]; err != nil {
			machine.Problem = strings.TrimPrefix(machine.Problem+"; could not ask its BMC: "+err.Error(), "; ")
		}
	}
	return report, ctx.Err()
}

// readStates includes the clusters whose Cluster API objects were applied by hand.
func readStates(ctx context.Context, store client.Reader) (states []*cluster.State, err error) {
	var wanted anywherev1.ClusterList
	var made clusterv1.ClusterList
	if err := errors.Join(cluster.ListWidely(ctx, store, &wanted), store.List(ctx, &made, client.InNamespace(stack.Namespace))); err != nil {
		return nil, err
	}
	names := sets.New[string]()
	for _, object := range wanted.Items {
		names.Insert(object.Name)
	}
	for _, object := range made.Items {
		names.Insert(object.Name)
	}
	for _, name := range sets.List(names) {
		s, err := cluster.ReadState(ctx, store, nil, name)
		if err != nil {
			return nil, err
		}
		states = append(states, s)
	}
	return states, nil
}

func describeMachine(object *tinkv1.Hardware) MachineReport {
	machine, _ := inventory.MachineOf(object)
	report := MachineReport{
		Name: object.Name, Namespace: object.Namespace, Phase: phase.Of(object),
		MAC: machine.MAC.String(), Disk: machine.Disk, bmc: object.Spec.BMCRef,
	}
	if machine.Address.IsValid() {
		report.Address = machine.Address.Addr().String()
	}
	return report
}

func (m *MachineReport) askPower(ctx context.Context, store client.Reader) error {
	power, err := readPower(ctx, store, client.ObjectKey{Namespace: m.Namespace, Name: m.bmc.Name})
	m.Power = unknown
	if err == nil {
		m.Power = string(power)
	}
	return err
}

func readPower(ctx context.Context, store client.Reader, key client.ObjectKey) (bmcv1.PowerState, error) {
	machine := &bmcv1.Machine{}
	if err := store.Get(ctx, key, machine); err != nil {
		return bmcv1.Unknown, err
	}
	controller, err := bmc.OfMachine(ctx, store, machine)
	if err != nil {
		return bmcv1.Unknown, err
	}
	return controller.SetPower(ctx, bmcv1.PowerStatus)
}

// clusterAnswer is what a cluster has said of its nodes.
type clusterAnswer struct {
	nodes []corev1.Node
	err   error
}

// describeCluster also tells the reports of the cluster's machines what they are in it.
func describeCluster(s *cluster.State, answer clusterAnswer, machines map[types.UID]*MachineReport, depth Depth) ClusterReport {
	report := ClusterReport{
		Name: s.Name, KubernetesVersion: s.KubernetesVersion(), Endpoint: s.CAPI.Spec.ControlPlaneEndpoint.Host,
		Nodes: len(s.Nodes), Plan: s.Object.Status.Plan, CertificatesExpire: s.Object.Status.CertificatesExpire,
	}
	var down []string
	for _, n := range s.Nodes {
		machine := machines[n.Hardware.UID]
		if machine == nil {
			continue
		}
		machine.Cluster, machine.Role, machine.Endpoint = s.Name, n.Role(), report.Endpoint
		if depth >= AskClusters {
			machine.describeNode(n, answer)
		}
		if machine.Node == string(corev1.NodeReady) {
			report.ReadyNodes++
		} else {
			down = append(down, machine.Name)
		}
	}
	// What the controller last wrote of the nodes is history, but what it waits for still stands.
	reconciled := meta.FindStatusCondition(s.Object.Status.Conditions, anywherev1.Reconciled)
	switch report.Ready = new(false); {
	case answer.err != nil:
		report.Ready, report.Message = nil, "could not ask the cluster: "+answer.err.Error()
	case reconciled != nil && reconciled.Status != metav1.ConditionTrue:
		report.Message = reconciled.Message
	case len(down) > 0:
		report.Message = "not Ready: " + strings.Join(down, ", ")
	case !s.HasItsShape() && !s.IsForeign() || report.ReadyNodes < max(report.Nodes, 1):
		report.Message = "it does not have all its nodes"
	default:
		report.Ready = new(true)
	}
	return report
}

// describeNode believes the BMC over the cluster, which takes a while to miss a node.
func (m *MachineReport) describeNode(n *cluster.Node, answer clusterAnswer) {
	const notReady = "NotReady"
	live := provider.NodeOf(&n.Hardware, answer.nodes)
	if live != nil {
		m.KubernetesVersion = live.Status.NodeInfo.KubeletVersion
	}
	switch {
	case live == nil && !n.Joined():
	case m.Power == string(bmcv1.Off):
		m.Node, m.Problem = notReady, "its BMC says that it is switched off"
	case answer.err != nil:
		m.Node, m.Problem = unknown, "could not ask its cluster: "+answer.err.Error()
	case live == nil:
		m.Node, m.Problem = notReady, "its cluster has no such node"
	case cluster.ReadinessOf(live).Status != corev1.ConditionTrue:
		m.Node, m.Problem = notReady, "its cluster says: "+cmp.Or(cluster.ReadinessOf(live).Message, "it has yet to report")
	case cluster.AwaitsClusterAPI(live):
		m.Node, m.Problem = string(corev1.NodeReady), "it takes no pods until Ingot has finished its join: if no Ingot is running, run `ingot upgrade cluster`"
	default:
		m.Node = string(corev1.NodeReady)
		// A Node that was restored onto one disk still has the condition of its former mirror.
		if disk.IsMirror(m.Disk) {
			m.Problem = systemdisk.Problem(live)
		}
	}
}
