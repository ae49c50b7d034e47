package provider

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/noderefutil"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/nodeshell"
)

//go:embed remove-credentials.sh
var removalScript string

var (
	errPodRuns   = errors.New("the pod that removes them has not finished")
	errNameTaken = errors.New("the node of its name is another machine")
)

// joinToken finds the id of the bootstrap token in kubeadm's configuration.
var joinToken = regexp.MustCompile(`token: ([a-z0-9]{6})\.[a-z0-9]{16}`)

// worker is a machine, and the way into its cluster.
type worker struct {
	cluster  kubernetes.Interface
	machine  *infrav1.TinkerbellMachine
	hardware *tinkv1.Hardware
}

func (p *provider) connect(ctx context.Context, cluster *clusterv1.Cluster) (kubernetes.Interface, error) {
	text, err := kubeconfig.FromSecret(ctx, p.live, client.ObjectKeyFromObject(cluster))
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig of %s: %w", cluster.Name, err)
	}
	return newClientset(text)
}

func (w worker) nodeName() string {
	return cmp.Or(ptr.Deref(bootNIC(w.hardware), tinkv1.DHCP{}).Hostname, w.hardware.Name)
}

func (w worker) podName() string { return "ingot-release-" + string(w.machine.UID) }

// removeCredentials starts the pod that does so, and returns errPodRuns until that has ended.
func (w worker) removeCredentials(ctx context.Context) error {
	pods := w.cluster.CoreV1().Pods(metav1.NamespaceSystem)
	pod, err := pods.Get(ctx, w.podName(), metav1.GetOptions{})
	started := err == nil
	switch {
	case client.IgnoreNotFound(err) != nil:
		return err
	case started && pod.Status.Phase == corev1.PodSucceeded:
		return nil
	case started && pod.Status.Phase == corev1.PodFailed:
		return errors.New("the pod that removes them has failed")
	}
	node, err := w.readyNode(ctx)
	if err != nil || started {
		return cmp.Or(err, errPodRuns)
	}
	pod, err = nodeshell.Pod(ctx, w.cluster, node, w.podName(), removalScript, node.Status.NodeInfo.BootID)
	if err != nil {
		return err
	}
	_, err = pods.Create(ctx, pod, metav1.CreateOptions{})
	return cmp.Or(client.IgnoreAlreadyExists(err), errPodRuns)
}

func (w worker) readyNode(ctx context.Context) (*corev1.Node, error) {
	node, err := w.cluster.CoreV1().Nodes().Get(ctx, w.nodeName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errors.New("it is no node of the cluster")
	}
	if err != nil {
		return nil, err
	}
	if node.Spec.ProviderID != w.machine.Spec.ProviderID {
		return nil, errNameTaken
	}
	if !noderefutil.IsNodeReady(node) {
		return nil, errors.New("its node is not Ready")
	}
	return node, nil
}

func (w worker) deletePod(ctx context.Context) error {
	pods := w.cluster.CoreV1().Pods(metav1.NamespaceSystem)
	return client.IgnoreNotFound(pods.Delete(ctx, w.podName(), *metav1.NewDeleteOptions(0)))
}

// revokeToken deletes the token that Cluster API made for this machine, which lasts
// for minutes. One that lasts longer is the user's, and other machines may need it.
func (w worker) revokeToken(ctx context.Context) error {
	match := joinToken.FindStringSubmatch(ptr.Deref(w.hardware.Spec.UserData, ""))
	if match == nil {
		return nil
	}
	secrets := w.cluster.CoreV1().Secrets(metav1.NamespaceSystem)
	token, err := secrets.Get(ctx, "bootstrap-token-"+match[1], metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	expiry, _ := time.Parse(time.RFC3339, string(token.Data["expiration"])) // A token need not expire.
	if expiry.IsZero() || time.Until(expiry) > time.Hour {
		return nil
	}
	return client.IgnoreNotFound(secrets.Delete(ctx, token.Name, metav1.DeleteOptions{}))
}
