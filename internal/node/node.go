// Package node is the service ingot-node. It follows the cluster with the kubelet's own
// credential, and has the packages below it keep the node as the cluster says.
package node

import (
	"context"
	"net/netip"
	"path/filepath"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ingot/ingot/internal/base/ipv4"
	"github.com/ingot/ingot/internal/node/podnetwork"
)

// Serving is the status that systemd shows once the service has caught up with the cluster.
const Serving = "serving"

// Config is what the cluster file asks of a node.
type Config struct {
	Name, Root string
	// Pods is the range of all pods. It is zero if the pod network is another's, and IPv6Pods also if they have only IPv4.
	Pods, IPv6Pods              netip.Prefix
	LocalStorage, LoadBalancers bool
	// Addresses are for Services of type LoadBalancer. With none, those share a node's own.
	Addresses []ipv4.Range
}

func (c Config) connect(kubeconfig string) (kubernetes.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(c.Root, "etc/kubernetes", kubeconfig))
	if err != nil {
		return nil, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	return kubernetes.NewForConfig(config)
}

// service is what the duties share.
type service struct {
	Config
	cluster  kubernetes.Interface
	watches  informers.SharedInformerFactory
	firewall *podnetwork.Firewall
	running  *errgroup.Group
}

// Run serves the node until ctx ends. It leaves the routes and the firewall as they are, so that a restart opens nothing.
func Run(ctx context.Context, config Config) (err error) {
	s := &service{Config: config, firewall: podnetwork.NewFirewall(config.Pods, config.IPv6Pods)}
	if config.Pods.IsValid() {
		if err := s.firewall.Start(); err != nil {
			return err
		}
	}
	// The kubelet starts once systemd has heard this.
	notify(daemon.SdNotifyReady)
	if s.cluster, err = config.connect("kubelet.conf"); err != nil {
		return err
	}
	// A watch that has failed a few times waits up to a minute, and pods would wait with it.
	err = insist(ctx, "asking the cluster", func(ctx context.Context) error {
		_, err := s.cluster.NetworkingV1().NetworkPolicies("").List(ctx, metav1.ListOptions{Limit: 1})
		return err
	})
	if err != nil {
		return err
	}
	s.running, ctx = errgroup.WithContext(ctx)
	s.watches = informers.NewSharedInformerFactoryWithOptions(s.cluster, 0, informers.WithTransform(trim))
	duties := s.duties(ctx)
	s.watches.Start(ctx.Done())
	s.watches.WaitForCacheSync(ctx.Done())
	for _, d := range duties {
		s.running.Go(func() error { return d.keep(ctx) })
	}
	if !config.Pods.IsValid() {
		notify("STATUS=" + Serving)
	}
	return s.running.Wait()
}

// notify does nothing outside systemd.
func notify(state string) { _, _ = daemon.SdNotify(false, state) }

// trim keeps the watches small.
func trim(object any) (any, error) {
	if named, isObject := object.(metav1.Object); isObject {
		named.SetManagedFields(nil)
	}
	if node, isNode := object.(*corev1.Node); isNode {
		node.Status.Images = nil
	}
	return object, nil
}
