package cluster

import (
	"context"
	"fmt"
	"net"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/disk"
	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/stack"
	"github.com/ingot/ingot/internal/timeline"
)

// node is what the store holds about the cluster's one machine. What does not
// exist yet is empty.
type node struct {
	machine  infrav1.TinkerbellMachine
	hardware tinkv1.Hardware
	workflow tinkv1.Workflow
}

func key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: stack.Namespace, Name: name}
}

func (c *creation) ofCluster() []client.ListOption {
	return []client.ListOption{client.InNamespace(stack.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: c.Cluster.Name}}
}

func (c *creation) readNode(ctx context.Context) (*node, error) {
	n := &node{}
	var machines infrav1.TinkerbellMachineList
	if err := c.stack.Client.List(ctx, &machines, c.ofCluster()...); err != nil {
		return nil, err
	}
	for _, machine := range machines.Items {
		if n.machine.Spec.HardwareName == "" {
			n.machine = machine
		}
	}
	if n.machine.Spec.HardwareName == "" {
		return n, nil
	}
	if err := c.stack.Client.Get(ctx, key(n.machine.Spec.HardwareName), &n.hardware); err != nil {
		return n, client.IgnoreNotFound(err)
	}
	return n, client.IgnoreNotFound(c.stack.Client.Get(ctx, key(n.machine.Name), &n.workflow))
}

func (n *node) installed() bool {
	return provider.Installed(&n.hardware) || n.workflow.Status.State == tinkv1.WorkflowStateSuccess
}

func (n *node) installFailed() bool {
	return n.workflow.Status.State == tinkv1.WorkflowStateFailed || n.workflow.Status.State == tinkv1.WorkflowStateTimeout
}

// firstBoot returns nil until the installed OS has called.
func (n *node) firstBoot() *tinkv1.WorkflowCondition {
	return n.workflow.Status.Condition(tinkv1.FirstBootSucceeded)
}

func (n *node) firstBootIs(status metav1.ConditionStatus) bool {
	return n.firstBoot() != nil && n.firstBoot().Status == status
}

func (n *node) firstBootRuns() bool { return n.firstBoot() != nil && n.firstBoot().Time == nil }

func (n *node) event(stage timeline.Stage, kind timeline.Kind, detail string) timeline.Event {
	event := timeline.Event{Machine: n.hardware.Name, Stage: stage, Kind: kind, Detail: detail}
	for _, nic := range n.hardware.Spec.Interfaces {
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
	event := n.event(timeline.Power, timeline.Offered, "")
	event.Detail = fmt.Sprintf("power on %s (%s) now, or restart it, and have it boot from the network", n.hardware.Name, event.MAC)
	if disks := n.hardware.Spec.Disks; len(disks) > 0 {
		which := "disk " + disks[0].Device
		if target, err := disk.ParseTarget(disks[0].Device); err == nil && target.Kind == disk.Auto {
			which = "only disk"
		}
		event.Detail += "; its " + which + " will be erased"
	}
	if n.workflow.Status.State == tinkv1.WorkflowStateRunning {
		event.Detail = "its install was under way, and goes on by itself if the machine is still running. If not, " + event.Detail
	}
	return event
}
