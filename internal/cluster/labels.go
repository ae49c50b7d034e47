package cluster

import (
	"context"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// keepLabels gives the nodes their groups' labels, since a kubelet may not give itself every label.
// It also takes off those that Ingot set before, and the group has no more.
func (r *round) keepLabels(ctx context.Context, seen *observation) {
	if r.plan == nil || seen.liveErr != nil {
		return
	}
	given := map[string]map[string]string{}
	for _, g := range r.plan.groups {
		hasChanged := !maps.Equal(g.Labels, r.status.NodeLabels[g.Name])
		for _, n := range g.stored.nodes {
			live := seen.nodeOf(n)
			if live == nil || !hasChanged && labels.SelectorFromSet(g.Labels).Matches(labels.Set(live.Labels)) {
				continue
			}
			// The UID keeps this from making a Node that has just been deleted.
			wanted := applyv1.Node(live.Name).WithUID(live.UID).WithLabels(g.Labels)
			_, err := r.Workload.core.Nodes().Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: "ingot", Force: true})
			if client.IgnoreNotFound(err) != nil {
				seen.waitFor(fmt.Sprintf("the labels of %s (%v)", live.Name, err))
				return
			}
		}
		if len(g.Labels) > 0 {
			given[g.Name] = g.Labels
		}
	}
	r.status.NodeLabels = given
}
