package addons

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/image/nodeimage"
)

const (
	dnsService = "kube-dns"
	probeName  = "ingot-dns-probe"
	// probeScript is given the Service's address, since the kubelet may point pods at a cache that an add-on has yet to bring.
	probeScript = `until nslookup -type=a -timeout=2 kubernetes.default.svc.cluster.local "$1"; do sleep 1; done`
)

// Needs are what a new cluster must serve before its first pod is started.
type Needs struct{ DNS, LocalStorage bool }

// AwaitUsable returns once a pod that is made now would find a Service by name, and get its volume.
// say is told what that waits for.
func AwaitUsable(ctx context.Context, kubeconfig []byte, needs Needs, say func(format string, args ...any)) error {
	t, err := newTarget(kubeconfig, say)
	if err == nil && needs.DNS {
		err = t.await(ctx, "cluster DNS", (&dnsCheck{target: t}).check)
		// The next run would take a probe that is left behind for its own, so it is no fault.
		_ = t.deleteProbe(context.WithoutCancel(ctx))
	}
	if err == nil && needs.LocalStorage {
		err = t.await(ctx, "the default StorageClass", t.checkStorage)
	}
	return err
}

// await repeats a check until it returns nil.
func (t *target) await(ctx context.Context, what string, check func(context.Context) error) error {
	var obstacle error
	err := wait.PollUntilContextTimeout(ctx, time.Second, outagePatience, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if err != nil && ctx.Err() == nil {
			if obstacle == nil {
				t.say("waiting for %s", what)
			}
			obstacle = err
		}
		return err == nil, nil
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s is not served after %s: %w", what, outagePatience, obstacle)
	}
	return err
}

// dnsCheck keeps its probe, so that an API server that is busy starting gets one request a turn.
type dnsCheck struct {
	*target
	probe *corev1.Pod
}

func (t *dnsCheck) check(ctx context.Context) error {
	if t.probe != nil {
		return t.checkProbe(ctx, t.probe)
	}
	core := t.clients.CoreV1()
	service, err := core.Services(metav1.NamespaceSystem).Get(ctx, dnsService, metav1.GetOptions{})
	if err != nil {
		// kubeadm has made it by now, so the user's own commands have taken it away.
		return client.IgnoreNotFound(err)
	}
	// No pod is admitted without it.
	if _, err := core.ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{}); err != nil {
		return err
	}
	nodes, err := t.controlPlaneNodes(ctx)
	if err != nil {
		return err
	}
	hasToolbox := func(node corev1.Node) bool { return slices.Contains(imagesOf(node), nodeimage.ToolboxImage) }
	if i := slices.IndexFunc(nodes, hasToolbox); i >= 0 {
		t.probe = dnsProbe(nodes[i].Name, service.Spec.ClusterIP)
		return t.checkProbe(ctx, t.probe)
	}
	// An image of another maker's has nothing that a pod could ask with.
	return t.checkDNSEndpoints(ctx)
}

// checkProbe goes the way of any pod: through the pod network, its firewall and kube-proxy's rules.
func (t *target) checkProbe(ctx context.Context, probe *corev1.Pod) error {
	pods := t.clients.CoreV1().Pods(metav1.NamespaceSystem)
	pod, err := pods.Get(ctx, probeName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		pod, err = pods.Create(ctx, probe, metav1.CreateOptions{})
	}
	switch {
	case err != nil:
		return err
	case pod.Status.Phase == corev1.PodSucceeded:
		return nil
	case pod.Status.Phase == corev1.PodFailed:
		err = t.deleteProbe(ctx)
	}
	return errors.Join(err, fmt.Errorf("a pod that asks it is %s, and has had no answer; `kubectl -n kube-system get pods` shows how CoreDNS is", pod.Status.Phase))
}

func (t *target) deleteProbe(ctx context.Context) error {
	return t.clients.CoreV1().Pods(metav1.NamespaceSystem).Delete(ctx, probeName, *metav1.NewDeleteOptions(0))
}

func dnsProbe(node, server string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: probeName}, Spec: corev1.PodSpec{
		NodeName:                     node,
		RestartPolicy:                corev1.RestartPolicyNever,
		ActiveDeadlineSeconds:        new(int64(outagePatience.Seconds())),
		Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{
			Name: "probe", Image: nodeimage.ToolboxImage, ImagePullPolicy: corev1.PullNever,
			Command:         []string{"sh", "-c", probeScript, "sh", server},
			SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(65534)), AllowPrivilegeEscalation: new(false)},
		}},
	}}
}

func (t *target) checkDNSEndpoints(ctx context.Context) error {
	ofService := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + dnsService}
	found, err := t.clients.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem).List(ctx, ofService)
	if err != nil {
		return err
	}
	for _, slice := range found.Items {
		if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }) {
			return nil
		}
	}
	return errors.New("none of CoreDNS's pods is ready; `kubectl -n kube-system get pods` shows how they are")
}

// checkStorage asks for the last right that ingot-node is granted. A trial claim would leave its folder on the node for good.
func (t *target) checkStorage(ctx context.Context) error {
	nodes, err := t.controlPlaneNodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		review, err := t.clients.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:node:" + node.Name,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "persistentvolumes"},
			},
		}, metav1.CreateOptions{})
		if err != nil || review.Status.Allowed {
			return err
		}
	}
	return errors.New("no control plane node may make volumes; `journalctl -u 'ingot-node*'` on one tells why")
}
