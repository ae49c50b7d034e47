package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/kubeconfig"

	"github.com/ingot/ingot/internal/timeline"
)

// callPatience bounds one call to the new cluster.
const callPatience = 10 * time.Second

// finish is the last stretch, from an installed machine to a cluster in use.
type finish struct {
	*creation
	kubeconfig []byte
	nodes      typedcorev1.NodeInterface
	// obstacle is the last one that the user was told of.
	obstacle string
}

// try writes the kubeconfig if the cluster is ready, and otherwise says what is missing.
func (f *finish) try(ctx context.Context, n *node) (done bool, err error) {
	var controlPlane controlplanev1.KubeadmControlPlane
	if err := f.stack.Client.Get(ctx, key(f.Cluster.Name), &controlPlane); err != nil {
		return false, err
	}
	// The commands after kubeadm still mend add-ons and flush the disk. An OS
	// that never calls is known only by its API server.
	answers := ptr.Deref(controlPlane.Status.Initialization.ControlPlaneInitialized, false)
	if n.firstBootRuns() || !answers && !n.firstBootIs(metav1.ConditionTrue) {
		return false, nil
	}
	if err := f.connect(ctx); err != nil {
		return false, err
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
	if err := os.WriteFile(f.Kubeconfig(), f.kubeconfig, 0o600); err != nil {
		return false, fmt.Errorf("writing the kubeconfig: %w", err)
	}
	f.stack.Tracker.Record(n.event(timeline.Ready, timeline.Reached, "the node is Ready, its Machine is Running and the control plane is Available"))
	return true, nil
}

func (f *finish) connect(ctx context.Context) (err error) {
	if f.nodes != nil {
		return nil
	}
	if f.kubeconfig, err = kubeconfig.FromSecret(ctx, f.stack.Client, key(f.Cluster.Name)); err != nil {
		return fmt.Errorf("reading the cluster's kubeconfig from the store: %w", err)
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(f.kubeconfig)
	if err != nil {
		return err
	}
	config.Timeout = callPatience
	core, err := typedcorev1.NewForConfig(config)
	if err == nil {
		f.nodes = core.Nodes()
	}
	return err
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
