package inplace

import (
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/kubectl/pkg/drain"

	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/cluster/nodeshell"
)

// shutDownScript lifts the pause only once no pod can start, so that the node is as it was if it is ever switched on again.
const shutDownScript = `systemd-run --quiet --setenv=PATH --on-active=2 sh -c '
systemctl stop kubelet
kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout=1m taint node "$0" ` + drainingTaint + `-
systemctl poweroff' "$1"
`

// Pause keeps a node's volumes from changing, until it is shut down or the pause is lifted.
type Pause struct {
	Cluster *nodeshell.Cluster
	Node    string
}

// Begin returns once every pod with a claim has ended. No PodDisruptionBudget can be kept on an only node.
func (p Pause) Begin(ctx context.Context) error {
	if err := p.changeTaints(ctx, nil, upgrading()); err != nil {
		return err
	}
	onlyWriters := func(pod corev1.Pod) drain.PodDeleteStatus {
		if mayWrite(pod) {
			return drain.MakePodDeleteStatusOkay()
		}
		return drain.MakePodDeleteStatusSkip()
	}
	err := drain.RunNodeDrain(&drain.Helper{
		Ctx: ctx, Client: p.Cluster, Out: io.Discard, ErrOut: io.Discard,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, GracePeriodSeconds: -1, DisableEviction: true,
		AdditionalFilters: []drain.PodFilter{onlyWriters},
	}, p.Node)
	if err != nil {
		return err
	}
	return p.Check(ctx)
}

// Check finds a pod that a drain leaves, or that has come back since it tolerates every taint.
func (p Pause) Check(ctx context.Context) error {
	pods, err := p.Cluster.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + p.Node})
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(pods.Items, mayWrite); i >= 0 {
		return fmt.Errorf("the pod %s/%s has a volume, and cannot be kept from running: delete what makes it, for now", pods.Items[i].Namespace, pods.Items[i].Name)
	}
	return nil
}

func mayWrite(pod corev1.Pod) bool {
	hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return !hasEnded && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
}

// Lift works after Ctrl-C too.
func (p Pause) Lift(ctx context.Context) error {
	return p.changeTaints(context.WithoutCancel(ctx), upgrading(), nil)
}

// ShutDown returns before the machine is off.
func (p Pause) ShutDown(ctx context.Context) error {
	_, err := p.Cluster.Ask(ctx, p.Node, shutDownScript, p.Node)
	return err
}

func (p Pause) changeTaints(ctx context.Context, former, wanted []corev1.Taint) error {
	return conflict.Retry(retry.DefaultBackoff, func() error { return changeTaints(ctx, p.Cluster, p.Node, former, wanted) })
}
