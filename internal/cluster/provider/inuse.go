package provider

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/phase"
)

const (
	// answerPatience is what a machine that is off costs. One that is up answers from its kernel.
	answerPatience = time.Second
	// clusterPatience bounds one call to a cluster.
	clusterPatience = 10 * time.Second
	// inUseRetry is how often a machine is looked at again that is in use or lacks its template, since no event tells of the end of that.
	inUseRetry = 5 * time.Second
)

// osPorts are those of SSH and the kubelet. Neither firmware nor HookOS listens on them.
var osPorts = []string{"22", "10250"}

// Dial is the DialContext of a net.Dialer.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// IsUp tells whether an OS answers at the machine's address.
func IsUp(ctx context.Context, dial Dial, hardware *tinkv1.Hardware) (bool, error) {
	nic := bootNIC(hardware)
	if nic == nil {
		return false, nil
	}
	asking, stop := context.WithTimeout(ctx, answerPatience)
	defer stop()
	answers := make(chan bool, len(osPorts))
	for _, port := range osPorts {
		go func() {
			conn, err := dial(asking, "tcp", net.JoinHostPort(nic.IP.Address, port))
			if err == nil {
				_ = conn.Close()
			}
			answers <- err == nil
		}()
	}
	for range osPorts {
		if <-answers {
			return true, nil
		}
	}
	return false, ctx.Err()
}

// DescribeUp says why a machine that IsUp is left alone.
func DescribeUp(hardware *tinkv1.Hardware) string {
	return fmt.Sprintf("%s is up: an OS answers at %s, so it may be at work, and its power is left alone. "+
		"Shut it down first; or, to erase it whatever it holds, pass --reimage=%[1]s", hardware.Name, bootNIC(hardware).IP.Address)
}

// NodeOf returns the Node that has the machine's name or address, or nil.
func NodeOf(hardware *tinkv1.Hardware, nodes []corev1.Node) *corev1.Node {
	nic := bootNIC(hardware)
	if nic == nil {
		return nil
	}
	hasAddress := func(address corev1.NodeAddress) bool { return address.Address == nic.IP.Address }
	for i := range nodes {
		node := &nodes[i]
		if node.Name == hardware.Name || node.Name == nic.Hostname || slices.ContainsFunc(node.Status.Addresses, hasAddress) {
			return node
		}
	}
	return nil
}

// DescribeNode says why a machine that has a Node is left alone.
func DescribeNode(hardware *tinkv1.Hardware, node *corev1.Node) string {
	return fmt.Sprintf("%s is the node %s of the running cluster, which this state does not know, so the state may be an old copy. "+
		"Use the newer one; or, if that node is to go, drain it and delete it with kubectl", hardware.Name, node.Name)
}

// findUse returns what else the machine is doing, or nil. The store may be an old
// copy, so the cluster and the machine are asked too.
func (p *provider) findUse(ctx context.Context, given consent, machine *infrav1.TinkerbellMachine,
	hardware *tinkv1.Hardware,
) (*progress, error) {
	wipe := &tinkv1.Workflow{}
	err := p.live.Get(ctx, phase.WipeOrder(hardware), wipe)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if err == nil && wipe.Status.State != tinkv1.WorkflowStateSuccess {
		return &progress{ReasonInUse, fmt.Sprintf("%s is being wiped by the Workflow %s: wait for that, or delete it", hardware.Name, wipe.Name)}, nil
	}
	nodes, err := p.liveNodes(ctx, given.cluster)
	if err != nil {
		return &progress{reasonUnanswered, fmt.Sprintf("cannot ask the cluster whether %s is one of its nodes: %v", hardware.Name, err)}, nil
	}
	if node := NodeOf(hardware, nodes); node != nil {
		return &progress{ReasonInUse, DescribeNode(hardware, node)}, nil
	}
	if permit, _ := given.permit(hardware); permit.Reimage || !UsesBMC(hardware, machine.Spec.BootOptions) {
		return nil, nil
	}
	up, err := IsUp(ctx, p.dial, hardware)
	if !up {
		return nil, err
	}
	return &progress{ReasonInUse, DescribeUp(hardware)}, nil
}

// liveNodes returns none for a cluster that has yet to start, or has no kubeconfig to be asked with.
func (p *provider) liveNodes(ctx context.Context, cluster *clusterv1.Cluster) ([]corev1.Node, error) {
	if !ptr.Deref(cluster.Status.Initialization.ControlPlaneInitialized, false) {
		return nil, nil
	}
	text, err := kubeconfig.FromSecret(ctx, p.live, client.ObjectKeyFromObject(cluster))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	core, err := Connect(text)
	if err != nil {
		return nil, err
	}
	nodes, err := core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return nodes.Items, nil
}

// Connect returns a client of the cluster that a kubeconfig leads to.
func Connect(kubeconfig []byte) (typedcorev1.CoreV1Interface, error) {
	clients, err := newClientset(kubeconfig)
	if err != nil {
		return nil, err
	}
	return clients.CoreV1(), nil
}

func newClientset(kubeconfig []byte) (kubernetes.Interface, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Timeout = clusterPatience
	return kubernetes.NewForConfig(config)
}
