package app

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/installer/installtemplate"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// node is what the store holds about one of a cluster's machines. What does not
// exist yet is empty.
type node struct {
	owner    clusterv1.Machine
	machine  infrav1.TinkerbellMachine
	hardware tinkv1.Hardware
	workflow tinkv1.Workflow
	// outdatedOrder is set once the run has changed what the Workflow was made from.
	outdatedOrder bool
}

func (n *node) isControlPlane() bool {
	return metav1.HasLabel(n.owner.ObjectMeta, clusterv1.MachineControlPlaneLabel)
}

func (n *node) chosen() bool  { return n.hardware.Name != "" }
func (n *node) joined() bool  { return n.owner.Status.NodeRef.IsDefined() }
func (n *node) leaving() bool { return !n.owner.DeletionTimestamp.IsZero() }
func (n *node) usesBMC() bool { return provider.UsesBMC(&n.hardware, n.machine.Spec.BootOptions) }

func (n *node) address() netip.Addr {
	machine, _ := machineOf(&n.hardware)
	return machine.Address.Addr()
}

// readiness is the provider's word on the machine.
func (n *node) readiness() metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(n.machine.Status.Conditions, clusterv1.ReadyCondition), metav1.Condition{})
}

// waitsForUser tells whether the provider cannot order the install as things are.
func (n *node) waitsForUser() bool {
	return slices.Contains([]string{
		provider.ReasonNoHardware, provider.ReasonNoTemplate, provider.ReasonBadBootstrapData, provider.ReasonAwaitingApproval, provider.ReasonInUse,
	}, n.readiness().Reason)
}

// departure tells what a leaving node waits for, such as the pods that are yet to be evicted.
func (n *node) departure() string {
	return oneLine(ptr.Deref(meta.FindStatusCondition(n.owner.Status.Conditions, clusterv1.DeletingCondition), metav1.Condition{}).Message)
}

func (n *node) installed() bool {
	return phase.IsProvisioned(&n.hardware) || n.workflow.Status.State == tinkv1.WorkflowStateSuccess
}

func (n *node) installFailed() bool { return hasFailed(&n.workflow) }

func hasFailed(workflow *tinkv1.Workflow) bool {
	return workflow.Status.State == tinkv1.WorkflowStateFailed || workflow.Status.State == tinkv1.WorkflowStateTimeout
}

// wasRefused tells whether the Workflow failed because a disk holds what nobody agreed to erase.
func wasRefused(workflow *tinkv1.Workflow) bool {
	refusal := workflow.Status.Condition(tinkv1.DiskRefused)
	return refusal != nil && refusal.Status == metav1.ConditionTrue
}

// firstBoot returns nil until the installed OS has called.
func (n *node) firstBoot() *tinkv1.WorkflowCondition {
	return n.workflow.Status.Condition(tinkv1.FirstBootSucceeded)
}

func (n *node) firstBootIs(status metav1.ConditionStatus) bool {
	return n.firstBoot() != nil && n.firstBoot().Status == status
}

func (n *node) firstBootRuns() bool { return n.firstBoot() != nil && n.firstBoot().Time == nil }

// mayBeStarting tells whether an installed machine is in its first boot, or on its way there.
func (n *node) mayBeStarting() bool {
	const restartTime = 5 * time.Minute
	if tasks := n.workflow.Status.Tasks; n.firstBoot() == nil && len(tasks) > 0 {
		actions := tasks[len(tasks)-1].Actions
		installed := actions[len(actions)-1].ExecutionStop
		return installed != nil && time.Since(installed.Time) < restartTime
	}
	return n.firstBootRuns()
}

func (n *node) hadReimage() bool {
	return n.chosen() && n.workflow.Annotations[tinkv1.ReimageAnnotation] == string(n.hardware.UID)
}

func (n *node) event(stage timeline.Stage, kind timeline.Kind, detail string) timeline.Event {
	return eventOf(&n.hardware, stage, kind, detail)
}

func eventOf(machine *tinkv1.Hardware, stage timeline.Stage, kind timeline.Kind, detail string) timeline.Event {
	event := timeline.Event{Machine: machine.Name, Stage: stage, Kind: kind, Detail: detail}
	for _, nic := range machine.Spec.Interfaces {
		if nic.DHCP != nil && event.MAC == nil {
			event.MAC, _ = net.ParseMAC(nic.DHCP.MAC) // The store has checked it.
		}
	}
	return event
}

// standing is the event from which this run's timeline starts.
func (n *node) standing() timeline.Event {
	switch {
	case n.firstBootIs(metav1.ConditionTrue):
		return n.event(timeline.Kubeadm, timeline.Reached, n.firstBoot().Message)
	case n.firstBoot() != nil:
		return n.event(timeline.OS, timeline.Reached, "the installed OS has started")
	case n.installed():
		return n.event(timeline.Reboot, timeline.Reached, "already installed; waiting for its OS")
	}
	return summons(&n.hardware, n.usesBMC(), &n.workflow, installtemplate.ErasedDisks(n.workflow.Status.Tasks))
}

// summons asks for the machine to be started, and says which disks it stands to lose by workflow.
// Those are the ones that the template names, which need not be the row's.
func summons(machine *tinkv1.Hardware, byBMC bool, workflow *tinkv1.Workflow, disks []string) timeline.Event {
	event := eventOf(machine, timeline.Power, timeline.Offered, "")
	if workflow.Status.State == tinkv1.WorkflowStateRunning {
		event.Detail = fmt.Sprintf("its workflow was under way, and goes on by itself if the machine is still running. "+
			"If not, power on %s (%s) now, and have it boot from the network", machine.Name, event.MAC)
		return event
	}
	event.Detail = fmt.Sprintf("power on %s (%s) now, or restart it, and have it boot from the network", machine.Name, event.MAC)
	if byBMC {
		event.Detail = fmt.Sprintf("its BMC starts %s (%s) from the network", machine.Name, event.MAC)
	}
	if len(disks) == 0 {
		event.Detail += "; its template's own programs may erase any of its disks"
	} else {
		event.Detail += "; its " + describeDisks(disks) + " will be erased"
	}
	return event
}
