package podnetwork

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	networkinginformers "k8s.io/client-go/informers/networking/v1"
	networkinglisters "k8s.io/client-go/listers/networking/v1"
	"k8s.io/client-go/tools/cache"
)

// quarantine is a namespace that no cluster can have. The Judge finds there the pods of which it has yet to hear.
const quarantine = "-"

// withQuarantine gives that namespace a policy which allows nothing.
type withQuarantine struct {
	networkinginformers.NetworkPolicyInformer
}

func (w withQuarantine) Lister() networkinglisters.NetworkPolicyLister {
	own := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	// This fails only for what is no object.
	_ = own.Add(&networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: quarantine, Name: "deny-all"},
		Spec:       networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress}},
	})
	return quarantineLister{w.NetworkPolicyInformer.Lister(), networkinglisters.NewNetworkPolicyLister(own)}
}

type quarantineLister struct {
	networkinglisters.NetworkPolicyLister
	own networkinglisters.NetworkPolicyLister
}

func (l quarantineLister) NetworkPolicies(namespace string) networkinglisters.NetworkPolicyNamespaceLister {
	if namespace == quarantine {
		return l.own.NetworkPolicies(namespace)
	}
	return l.NetworkPolicyLister.NetworkPolicies(namespace)
}
