// Package member reads from a cluster's Nodes what the service on each needs to know of the others.
package member

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Node is one of the cluster's. Its addresses and ranges are zero until Kubernetes has them.
type Node struct {
	Name                    string
	Address, IPv6Address    netip.Addr
	Pods, IPv6Pods          netip.Prefix
	IsControlPlane, IsReady bool
}

// ShareOf returns the node's subnet of the pods' range, which is zero if it has none, and its own address of that family.
func (n Node) ShareOf(pods netip.Prefix) (netip.Prefix, netip.Addr) {
	switch {
	case pods.Contains(n.Pods.Addr()):
		return n.Pods, n.Address
	case pods.Contains(n.IPv6Pods.Addr()):
		return n.IPv6Pods, n.IPv6Address
	}
	return netip.Prefix{}, netip.Addr{}
}

// All returns the nodes, the oldest first.
func All(objects []*corev1.Node) (nodes []Node) {
	for _, object := range OldestFirst(objects) {
		n := Node{Name: object.Name, IsControlPlane: metav1.HasLabel(object.ObjectMeta, "node-role.kubernetes.io/control-plane")}
		n.Pods, _ = netip.ParsePrefix(object.Spec.PodCIDR)
		for _, text := range object.Spec.PodCIDRs {
			if share, _ := netip.ParsePrefix(text); share.Addr().Is6() {
				n.IPv6Pods = share
			}
		}
		for _, entry := range slices.Backward(object.Status.Addresses) {
			switch address, _ := netip.ParseAddr(entry.Address); {
			case entry.Type != corev1.NodeInternalIP:
			case address.Is4():
				n.Address = address
			case address.Is6():
				n.IPv6Address = address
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
