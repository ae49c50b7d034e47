package cluster

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/inventory"
)

// restartTime is how long an installed machine may take until its OS calls.
const restartTime = 5 * time.Minute

// ControlPlaneLabel is kubeadm's, on a Node. Its taint has the same key.
const ControlPlaneLabel = "node-role.kubernetes.io/control-plane"

// Role is what a node is in its cluster. The control plane's sorts first.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Node is what the store holds about one of a cluster's machines. What does not exist yet is empty.
type Node struct {
	Owner    clusterv1.Machine
	Machine  infrav1.TinkerbellMachine
	Hardware tinkv1.Hardware
	Workflow tinkv1.Workflow
}

// Role tells what the node is in its cluster.
func (n *Node) Role() Role {
	if metav1.HasLabel(n.Owner.ObjectMeta, clusterv1.MachineControlPlaneLabel) {
		return ControlPlane
	}
	return Worker
}

// IsControlPlane tells whether the node runs the API server.
func (n *Node) IsControlPlane() bool { return n.Role() == ControlPlane }

// Chosen tells whether the node has its Hardware.
func (n *Node) Chosen() bool { return n.Hardware.Name != "" }

// Installed tells whether its install has finished.
func (n *Node) Installed() bool {
	return phase.IsProvisioned(&n.Hardware) || n.Workflow.Status.State == tinkv1.WorkflowStateSuccess
}

// Joined tells whether Cluster API has found its Node.
func (n *Node) Joined() bool { return n.Owner.Status.NodeRef.IsDefined() }

// Leaving tells whether its Machine is being deleted.
func (n *Node) Leaving() bool { return !n.Owner.DeletionTimestamp.IsZero() }

// UsesBMC tells whether it is switched on and off for the user.
func (n *Node) UsesBMC() bool { return provider.UsesBMC(&n.Hardware, n.Machine.Spec.BootOptions) }

// Address is that of its first NIC.
func (n *Node) Address() netip.Addr {
	machine, _ := inventory.MachineOf(&n.Hardware)
	return machine.Address.Addr()
}

// HadReimage tells whether its install was ordered with leave to erase anything.
func (n *Node) HadReimage() bool {
	return n.Chosen() && n.Workflow.Annotations[tinkv1.ReimageAnnotation] == string(n.Hardware.UID)
}

// readiness is the provider's word on the machine.
func (n *Node) readiness() metav1.Condition {
	return conditionOf(n.Machine.Status.Conditions, clusterv1.ReadyCondition)
}

// conditionOf returns the zero value for a condition that is absent.
func conditionOf(conditions []metav1.Condition, name string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(conditions, name), metav1.Condition{})
}

// waitsForUser tells whether the provider cannot order the install as things are.
func (n *Node) waitsForUser() bool {
	return slices.Contains([]string{
		provider.ReasonNoHardware, provider.ReasonNoTemplate, provider.ReasonBadBootstrapData,
		provider.ReasonAwaitingApproval, provider.ReasonInUse,
	}, n.readiness().Reason)
}

// Obstacle tells what a node waits for that has no machine yet, or that is leaving. It is empty for the others.
func (n *Node) Obstacle() string {
	switch {
	case n.Leaving():
		return oneLine(conditionOf(n.Owner.Status.Conditions, clusterv1.DeletingCondition).Message)
	case !n.Chosen():
		return oneLine(n.readiness().Reason + " " + n.readiness().Message)
	}
	return ""
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (n *Node) installFailed() bool { return provider.HasFailed(&n.Workflow) }

// firstBoot returns nil until the installed OS has called.
func (n *Node) firstBoot() *tinkv1.WorkflowCondition {
	return n.Workflow.Status.Condition(tinkv1.FirstBootSucceeded)
}

func (n *Node) firstBootIs(status metav1.ConditionStatus) bool {
	return n.firstBoot() != nil && n.firstBoot().Status == status
}

func (n *Node) firstBootRuns() bool { return n.firstBoot() != nil && n.firstBoot().Time == nil }

// mayBeStarting tells whether an installed machine is in its first boot, or on its way there.
func (n *Node) mayBeStarting() bool {
	if tasks := n.Workflow.Status.Tasks; n.firstBoot() == nil && len(tasks) > 0 {
		actions := tasks[len(tasks)-1].Actions
		installed := actions[len(actions)-1].ExecutionStop
		return installed != nil && time.Since(installed.Time) < restartTime
	}
	return n.firstBootRuns()
}

func (n *Node) event(stage timeline.Stage, kind timeline.Kind, detail string) timeline.Event {
	machine, _ := inventory.MachineOf(&n.Hardware)
	return timeline.Event{Machine: machine.Hostname, MAC: machine.MAC, Stage: stage, Kind: kind, Detail: detail}
}

func (n *Node) isReadyIn(live []corev1.Node) bool {
	node := provider.NodeOf(&n.Hardware, live)
	return node != nil && ReadinessOf(node).Status == corev1.ConditionTrue
}
