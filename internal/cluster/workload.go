package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/cluster/nodeshell"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/cluster/render"
)

// Workload is the way into a cluster.
type Workload struct {
	Kubeconfig []byte
	Shell      *nodeshell.Cluster
	core       typedcorev1.CoreV1Interface
}

// Connect reads the cluster's kubeconfig, and calls nothing.
func Connect(ctx context.Context, store client.Reader, name string) (*Workload, error) {
	text, err := kubeconfig.FromSecret(ctx, store, Key(name))
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's kubeconfig from the store: %w", err)
	}
	core, err := provider.Connect(text)
	shell, shellErr := nodeshell.Connect(text)
	if err := cmp.Or(err, shellErr); err != nil {
		return nil, err
	}
	return &Workload{text, shell, core}, nil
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

// AwaitsClusterAPI tells whether node, which may be nil, still has the taint with which a worker joins. Cluster API may
// call its Machine Running before it has taken that off, and nothing takes it off while Ingot is stopped.
func AwaitsClusterAPI(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.MatchTaint(&clusterv1.NodeUninitializedTaint)
	})
}

// Expiries is when the certificates of each control plane node expire, by the UID of its Machine.
type Expiries map[types.UID]time.Time

// CertificatesExpire leaves out the nodes that do not answer.
func (s *State) CertificatesExpire(ctx context.Context) Expiries {
	const patience = 10 * time.Second
	expiries := Expiries{}
	for _, n := range s.Where((*Node).IsControlPlane) {
		asking, cancel := context.WithTimeout(ctx, patience)
		if expiry, err := certificates.Expiry(asking, netip.AddrPortFrom(n.Address(), render.APIPort)); err == nil {
			expiries[n.Owner.UID] = expiry
		}
		cancel()
	}
	return expiries
}

// First returns nil if there is none.
func (e Expiries) First() *metav1.Time {
	if len(e) == 0 {
		return nil
	}
	return &metav1.Time{Time: slices.MinFunc(slices.Collect(maps.Values(e)), time.Time.Compare)}
}

// ReadCA returns the keys of a cluster's own authority.
func ReadCA(ctx context.Context, store client.Reader, name string) (certs.KeyPair, error) {
	ca, err := secret.Get(ctx, store, Key(name), secret.ClusterCA)
	if err != nil {
		return certs.KeyPair{}, err
	}
	return certs.KeyPair{Cert: ca.Data[secret.TLSCrtDataName], Key: ca.Data[secret.TLSKeyDataName]}, nil
}

// AdminKubeconfig returns a new one for a user. The store's own is never handed out, since nothing can take its rights away.
func AdminKubeconfig(ctx context.Context, store client.Reader, name, group string) ([]byte, error) {
	original, originalErr := kubeconfig.FromSecret(ctx, store, Key(name))
	ca, caErr := ReadCA(ctx, store, name)
	if err := cmp.Or(originalErr, caErr); err != nil {
		return nil, err
	}
	return certificates.AdminKubeconfig(original, ca, group)
}
