package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/internal/timeline"
)

// verdictPatience is how long the first boot's report and the API server may
// disagree before the API server is believed. The reporter may have given up, or
// the machine restarted, while Ingot was stopped.
const verdictPatience = 3 * time.Minute

// finish is the last stretch, from an installed machine to a cluster in use.
type finish struct {
	*creation
	*workload
	// doubtSince is when that disagreement began.
	doubtSince time.Time
	// obstacle is the last one that the user was told of.
	obstacle string
}

// try writes the kubeconfig if the cluster is ready, and otherwise says what is missing.
func (f *finish) try(ctx context.Context, n *node) (done bool, err error) {
	var controlPlane controlplanev1.KubeadmControlPlane
	if err := f.stack.Client.Get(ctx, key(f.Cluster.Name), &controlPlane); err != nil {
		return false, err
	}
	answers := ptr.Deref(controlPlane.Status.Initialization.ControlPlaneInitialized, false)
	if over, err := f.firstBootIsOver(n, answers, time.Now()); !over {
		return false, err
	}
	if f.workload == nil {
		if f.workload, err = f.connect(ctx); err != nil {
			return false, err
		}
	}
	obstacle := f.nodeObstacle(ctx, n.hardware.Name)
	if obstacle == "" {
		if obstacle, err = f.clusterAPIObstacle(ctx, &controlPlane); err != nil {
			return false, err
		}
	}
	if obstacle != "" {
		if obstacle != f.obstacle {
			f.stack.Tracker.Record(n.event(timeline.Ready, timeline.Progress, obstacle))
		}
		f.obstacle = obstacle
		return false, nil
	}
	if err := f.writeKubeconfig(f.Kubeconfig()); err != nil {
		return false, fmt.Errorf("writing the kubeconfig: %w", err)
	}
	f.stack.Tracker.Record(n.event(timeline.Ready, timeline.Reached, "the node is Ready, its Machine is Running and the control plane is Available"))
	return true, nil
}

// firstBootIsOver prefers the machine's own report, because the commands after
// kubeadm still mend add-ons and flush the disk when the API server answers.
func (f *finish) firstBootIsOver(n *node, apiAnswers bool, now time.Time) (bool, error) {
	switch {
	case n.firstBootIs(metav1.ConditionTrue):
		return true, nil
	case n.firstBoot() == nil:
		// An OS that never calls is known only by its API server.
		return apiAnswers, nil
	case n.firstBootRuns() && !apiAnswers:
		return false, nil
	case !n.firstBootRuns() && apiAnswers:
		// The machine restarted too late to matter.
		return true, nil
	case f.doubtSince.IsZero():
		f.doubtSince = now
	}
	if now.Sub(f.doubtSince) < verdictPatience {
		return false, nil
	}
	if !apiAnswers {
		return false, fmt.Errorf("%s restarted during its first boot, and has no cluster. To install it again, run the same command with --reimage", n.hardware.Name)
	}
	return true, nil
}

// nodeObstacle asks the cluster itself, since the store may remember better days.
// The labels are set from here because a kubelet may not give itself every label.
func (f *finish) nodeObstacle(ctx context.Context, name string) string {
	node, err := f.nodes.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "waiting for the API server: " + err.Error()
	}
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return "waiting for the node to report"
	}
	if ready := node.Status.Conditions[i]; ready.Status != corev1.ConditionTrue {
		return "waiting for the node: " + ready.Message
	}
	if labels := f.Cluster.ControlPlane.Labels; len(labels) > 0 {
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: labels}})
		if err == nil {
			_, err = f.nodes.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		if err != nil {
			return "labelling the node: " + err.Error()
		}
	}
	return ""
}

func (f *finish) clusterAPIObstacle(ctx context.Context, controlPlane *controlplanev1.KubeadmControlPlane) (string, error) {
	var machines clusterv1.MachineList
	if err := f.stack.Client.List(ctx, &machines, f.ofCluster()...); err != nil {
		return "", err
	}
	if !slices.ContainsFunc(machines.Items, func(m clusterv1.Machine) bool { return m.Status.GetTypedPhase() == clusterv1.MachinePhaseRunning }) {
		return "waiting for Cluster API to find the node", nil
	}
	available := ptr.Deref(meta.FindStatusCondition(controlPlane.Status.Conditions, clusterv1.AvailableCondition), metav1.Condition{})
	if available.Status != metav1.ConditionTrue {
		return fmt.Sprintf("waiting for the control plane to be Available: %s", oneLine(available.Message)), nil
	}
	return "", nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
