package app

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
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/internal/machine/timeline"
)

// verdictPatience is how long the first boot's report and the API server may
// disagree before the API server is believed. The reporter may have given up, or
// the machine restarted, while Ingot was stopped.
const verdictPatience = 3 * time.Minute

// finish is the last stretch, from an installed machine to a node in use.
func (w *watch) finish(ctx context.Context, f *fleet, n *node, m *watched) (err error) {
	var over bool
	if over, m.failure = m.firstBootIsOver(n, f.initialized() && (n.joined() || n == f.first()), time.Now()); !over {
		if m.failure != nil {
			m.failure = w.leaveAlone(ctx, &n.hardware, m.failure)
		}
		return nil
	}
	if !w.served {
		if err := w.serve(ctx); err != nil {
			return err
		}
	}
	obstacle := w.nodeObstacle(ctx, f, n)
	if obstacle == "" {
		obstacle = clusterAPIObstacle(f, n)
	}
	if w.tell(n, m, obstacle); obstacle != "" {
		return nil
	}
	state := "Ready"
	if !w.plan.hasPodNetwork() {
		state = "registered"
	}
	news := "the node is " + state + ", and its Machine is Running"
	if n.isControlPlane() {
		news = "the node is " + state + ", its Machine is Running and the control plane is Available"
	}
	w.stack.Tracker.Record(n.event(timeline.Ready, timeline.Reached, news))
	m.done = true
	return nil
}

// serve hands the cluster to the user as soon as it has an API server, so that
// there is a way in if a later step fails.
func (w *watch) serve(ctx context.Context) (err error) {
	if w.workload, err = connect(ctx, w.stack.Client, w.name); err != nil {
		return err
	}
	if err := w.writeKubeconfig(KubeconfigOf(w.name)); err != nil {
		return fmt.Errorf("writing the kubeconfig: %w", err)
	}
	w.served = true
	return nil
}

// firstBootIsOver prefers the machine's own report, because the commands after
// kubeadm still mend add-ons and flush the disk when the cluster knows the node.
func (m *watched) firstBootIsOver(n *node, known bool, now time.Time) (bool, error) {
	switch {
	case n.firstBootIs(metav1.ConditionTrue):
		return true, nil
	case n.firstBoot() == nil:
		// An OS that never calls is known only through the cluster.
		return known, nil
	case n.firstBootRuns() && !known:
		return false, nil
	case !n.firstBootRuns() && known:
		// The machine restarted too late to matter.
		return true, nil
	case m.doubtSince.IsZero():
		m.doubtSince = now
	}
	if now.Sub(m.doubtSince) < verdictPatience {
		return false, nil
	}
	if !known {
		return false, fmt.Errorf("%s restarted during its first boot, and is not a node. To install it again, run the same command with %s",
			n.hardware.Name, reimageFlag(n.hardware.Name))
	}
	return true, nil
}

// nodeObstacle asks the cluster itself, since the store may remember better days.
func (w *watch) nodeObstacle(ctx context.Context, f *fleet, n *node) string {
	node, err := w.nodes.Get(ctx, n.hardware.Name, metav1.GetOptions{})
	if err != nil {
		return "waiting for the API server: " + err.Error()
	}
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return "waiting for the node to report"
	}
	// A node is not Ready before it has a pod network, which may be the user's to install.
	if ready := node.Status.Conditions[i]; ready.Status != corev1.ConditionTrue && (w.plan.hasPodNetwork() || ready.Status == corev1.ConditionUnknown) {
		return "waiting for the node: " + ready.Message
	}
	if err := w.label(ctx, f, n, node.UID); err != nil {
		return "labelling the node: " + err.Error()
	}
	return ""
}

// label also takes off the labels that Ingot set before and the group has no more.
func (w *workload) label(ctx context.Context, f *fleet, n *node, uid types.UID) error {
	var labels map[string]string
	for _, group := range f.groups() {
		if text := group.object.GetAnnotations()[nodeLabelsAnnotation]; text != "" && slices.Contains(group.nodes, n) {
			if err := json.Unmarshal([]byte(text), &labels); err != nil {
				return err
			}
		}
	}
	// The UID keeps this from making a Node that has just been deleted.
	_, err := w.nodes.Apply(ctx, applyv1.Node(n.hardware.Name).WithUID(uid).WithLabels(labels), metav1.ApplyOptions{FieldManager: "ingot", Force: true})
	return err
}

func clusterAPIObstacle(f *fleet, n *node) string {
	if n.owner.Status.GetTypedPhase() != clusterv1.MachinePhaseRunning {
		return "waiting for Cluster API to find the node"
	}
	available := ptr.Deref(meta.FindStatusCondition(f.controlPlane.Status.Conditions, clusterv1.AvailableCondition), metav1.Condition{})
	if n.isControlPlane() && available.Status != metav1.ConditionTrue {
		return fmt.Sprintf("waiting for the control plane to be Available: %s", oneLine(available.Message))
	}
	return ""
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
