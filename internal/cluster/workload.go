package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/cluster/render"
)

// Workload is the way into a cluster.
type Workload struct {
	Kubeconfig []byte
	core       typedcorev1.CoreV1Interface
}

// Connect reads the cluster's kubeconfig, and calls nothing.
func Connect(ctx context.Context, store client.Reader, name string) (*Workload, error) {
	text, err := kubeconfig.FromSecret(ctx, store, Key(name))
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's kubeconfig from the store: %w", err)
	}
	core, err := provider.Connect(text)
	if err != nil {
		return nil, err
	}
	return &Workload{text, core}, nil
}

// Nodes asks the cluster itself, since the store may be an old copy, or remember better days. w may be nil.
func (w *Workload) Nodes(ctx context.Context) ([]corev1.Node, error) {
	if w == nil {
		return nil, errors.New("the state has no kubeconfig for it")
	}
	nodes, err := w.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return nodes.Items, nil
}

// ReadinessOf returns the zero value for a node that has yet to report.
func ReadinessOf(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// CertificatesExpire returns the first expiry among the control plane nodes that answer, or nil if none does.
func (s *State) CertificatesExpire(ctx context.Context) *metav1.Time {
	const patience = 10 * time.Second
	var first *metav1.Time
	for _, n := range s.Where((*Node).IsControlPlane) {
		asking, cancel := context.WithTimeout(ctx, patience)
		expiry, err := certificates.Expiry(asking, netip.AddrPortFrom(n.Address(), render.APIPort))
		cancel()
		if err == nil && (first == nil || expiry.Before(first.Time)) {
			first = &metav1.Time{Time: expiry}
		}
	}
	return first
}
