package inplace

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubectl/pkg/drain"
	"sigs.k8s.io/cluster-api/controllers/noderefutil"
)

const (
	// drainingTaint keeps new pods off a worker. Unlike a cordon it is Ingot's own, so that a user's cordon outlasts the upgrade.
	drainingTaint = "upgrading"
	// drainPatience is for one attempt, after which the pod that holds it up is named.
	drainPatience = 2 * time.Minute
)

func upgrading() []corev1.Taint {
	return []corev1.Taint{{Key: drainingTaint, Value: "by-ingot", Effect: corev1.TaintEffectNoSchedule}}
}

// drainIfNeeded leaves the pods where they are for a setting, and for a control plane's upgrade, which they outlast.
func (r *run) drainIfNeeded(ctx context.Context) error {
	if r.Layer.Layer != "" && !r.Node.IsControlPlane {
		return r.drain(ctx)
	}
	if !r.UpdatesOS {
		return nil
	}
	nodes, err := r.cluster.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	takesPods := func(node corev1.Node) bool {
		repels := func(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
		return node.Name != r.Node.Name && noderefutil.IsNodeReady(&node) && !slices.ContainsFunc(node.Spec.Taints, repels)
	}
	if !slices.ContainsFunc(nodes.Items, takesPods) {
		return nil
	}
	return r.drain(ctx)
}

// drain respects PodDisruptionBudgets. A pod with a local volume comes back to the node afterwards.
func (r *run) drain(ctx context.Context) error {
	r.tell("draining")
	if err := changeTaints(ctx, r.cluster, r.Node.Name, nil, upgrading()); err != nil {
		return err
	}
	// A pod with no controller would be gone for good, and a kubelet that restarts leaves it running.
	stays := func(pod corev1.Pod) drain.PodDeleteStatus {
		if metav1.GetControllerOf(&pod) == nil {
			return drain.MakePodDeleteStatusSkip()
		}
		return drain.MakePodDeleteStatusOkay()
	}
	return drain.RunNodeDrain(&drain.Helper{
		Ctx: ctx, Client: r.cluster, Out: io.Discard, ErrOut: io.Discard,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, GracePeriodSeconds: -1, Timeout: drainPatience,
		AdditionalFilters: []drain.PodFilter{stays},
	}, r.Node.Name)
}

func changeTaints(ctx context.Context, cluster kubernetes.Interface, name string, former, wanted []corev1.Taint) error {
	node, err := cluster.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return slices.ContainsFunc(slices.Concat(former, wanted), func(ours corev1.Taint) bool { return ours.MatchTaint(&taint) })
	})
	if taints = append(taints, wanted...); slices.Equal(taints, node.Spec.Taints) {
		return nil
	}
	node.Spec.Taints = taints
	_, err = cluster.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}

// finish waits until the cluster has heard from the node as it is now.
func (r *run) finish(ctx context.Context) (bool, error) {
	node, err := r.cluster.CoreV1().Nodes().Get(ctx, r.Node.Name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	if version := r.Layer.Manifest.KubernetesVersion; !noderefutil.IsNodeReady(node) || version != "" && node.Status.NodeInfo.KubeletVersion != version {
		r.tell("waiting for the node to report")
		return false, nil
	}
	if !slices.Equal(r.NameServers, r.FormerNameServers) {
		// CoreDNS has the name servers that its node had when its pod started.
		here := metav1.ListOptions{LabelSelector: "k8s-app=kube-dns", FieldSelector: "spec.nodeName=" + r.Node.Name}
		err = r.cluster.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(ctx, metav1.DeleteOptions{}, here)
	}
	return true, errors.Join(err, changeTaints(ctx, r.cluster, r.Node.Name, r.FormerTaints, r.Taints), r.leave(ctx))
}

// leave takes away what was there only for the change.
func (r *run) leave(ctx context.Context) error {
	err := errors.Join(changeTaints(ctx, r.cluster, r.Node.Name, upgrading(), nil), r.cluster.Leave(ctx, r.Node.Name))
	for _, other := range r.Others {
		err = errors.Join(err, r.cluster.Leave(ctx, other.Node.Name))
	}
	return err
}
