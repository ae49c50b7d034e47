// Package member reads from a cluster's Nodes what the service on each needs to know of the others.
package member

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Node is one of the cluster's. Address and Pods are zero until Kubernetes has them.
type Node struct {
	Name                    string
	Address                 netip.Addr
	Pods                    netip.Prefix
	IsControlPlane, IsReady bool
}

// All returns the nodes, the oldest first.
func All(objects []*corev1.Node) (nodes []Node) {
	for _, object := range OldestFirst(objects) {
		n := Node{Name: object.Name, IsControlPlane: metav1.HasLabel(object.ObjectMeta, "node-role.kubernetes.io/control-plane")}
		n.Pods, _ = netip.ParsePrefix(object.Spec.PodCIDR)
		for _, entry := range slices.Backward(object.Status.Addresses) {
			if address, _ := netip.ParseAddr(entry.Address); entry.Type == corev1.NodeInternalIP && address.Is4() {
				n.Address = address
			}
		}
		n.IsReady = slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		nodes = append(nodes, n)
	}
	return nodes
}

// OldestFirst returns objects in an order on which all nodes agree.
func OldestFirst[T metav1.Object](objects []T) []T {
	return slices.SortedFunc(slices.Values(objects), func(a, b T) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
			cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
}
