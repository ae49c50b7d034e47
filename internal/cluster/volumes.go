package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ingot/ingot/internal/cluster/backup"
)

// localVolumes names, for each node, the volumes that only it can reach.
func (w *Workload) localVolumes(ctx context.Context, nodes []corev1.Node) (map[string][]string, error) {
	volumes, err := w.core.PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	local := map[string][]string{}
	for _, volume := range volumes.Items {
		places := placesOf(&volume)
		for _, node := range nodes {
			if slices.Contains(places, node.Name) || slices.Contains(places, node.Labels[corev1.LabelHostname]) {
				local[node.Name] = append(local[node.Name], nameOf(&volume))
			}
		}
	}
	return local, nil
}

// placesOf returns the values of a volume's node affinity. Storage drivers each have a key
// of their own for it, and all give the node's name as its value.
func placesOf(volume *corev1.PersistentVolume) (places []string) {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return nil
	}
	for _, term := range affinity.Required.NodeSelectorTerms {
		for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if requirement.Operator == corev1.NodeSelectorOpIn {
				places = append(places, requirement.Values...)
			}
		}
	}
	return places
}

// UnsavedVolumes names those that lie on a node, and are in no backup.
func (w *Workload) UnsavedVolumes(ctx context.Context) (names []string, err error) {
	volumes, err := w.core.PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, volume := range volumes.Items {
		if backup.LeavesOut(&volume) {
			names = append(names, nameOf(&volume))
		}
	}
	return names, nil
}

// nameOf goes by the claim, if there is one.
func nameOf(volume *corev1.PersistentVolume) string {
	if claim := volume.Spec.ClaimRef; claim != nil {
		return claim.Namespace + "/" + claim.Name
	}
	return volume.Name
}
