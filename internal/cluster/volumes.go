package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// localVolumes names, for each node, the volumes that only it can reach. A volume that is claimed goes by its claim.
func (w *Workload) localVolumes(ctx context.Context, nodes []corev1.Node) (map[string][]string, error) {
	volumes, err := w.core.PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	local := map[string][]string{}
	for _, volume := range volumes.Items {
		name := volume.Name
		if claim := volume.Spec.ClaimRef; claim != nil {
			name = claim.Namespace + "/" + claim.Name
		}
		places := placesOf(&volume)
		for _, node := range nodes {
			if slices.Contains(places, node.Name) || slices.Contains(places, node.Labels[corev1.LabelHostname]) {
				local[node.Name] = append(local[node.Name], name)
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
