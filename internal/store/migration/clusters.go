package migration

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// The annotations of format 1 on Cluster API's Cluster, on each group's object, and on its Machines.
const (
	listedAnnotation       = "ingot/listed-machines"
	expiryAnnotation       = "ingot/certificates-expire"
	settingsAnnotation     = "ingot/settings"
	nodeLabelsAnnotation   = "ingot/node-labels"
	architectureAnnotation = "ingot/image-architecture"
)

// unusedAnnotations are those of the Cluster that have no new place.
var unusedAnnotations = []string{
	"ingot/order-digest", "ingot/single-control-plane-machine", "ingot/control-plane-machine", tinkv1.ReimageAnnotation,
}

// networkOfDigest tells the pod network from its digest among the settings. It may have come from --cni.
var networkOfDigest = map[string]clusterfile.CNI{
	"5b3f874c3d": clusterfile.CNIBridge,
	"971a1eaf8a": clusterfile.CNICilium,
	"30a0924a33": clusterfile.CNINone,
}

// IsFromOldDryRun tells whether Cluster API's Cluster is of format 1.
func IsFromOldDryRun(cluster *clusterv1.Cluster) bool {
	return metav1.HasAnnotation(cluster.ObjectMeta, listedAnnotation)
}

// group is a KubeadmControlPlane or a MachineDeployment.
type group struct {
	client.Object
	name     string
	template string
	// machines is the metadata that it gives its Machines.
	machines *clusterv1.ObjectMeta
}

func moveClusters(ctx context.Context, store client.Client) error {
	var all clusterv1.ClusterList
	if err := store.List(ctx, &all, client.InNamespace(anywherev1.SystemNamespace)); err != nil {
		return err
	}
	for i := range all.Items {
		if cluster := &all.Items[i]; IsFromOldDryRun(cluster) {
			if err := moveCluster(ctx, store, cluster); err != nil {
				return fmt.Errorf("the cluster %s: %w", cluster.Name, err)
			}
		}
	}
	return nil
}

// moveCluster gives a cluster the Cluster that its controller keeps. Format 1 has only
// digests of the cluster file, so that Cluster has no more than its choices until it is given the file.
func moveCluster(ctx context.Context, store client.Client, cluster *clusterv1.Cluster) error {
	groups, err := groupsOf(ctx, store, cluster)
	if err != nil {
		return err
	}
	// From here on the provider takes no machine that the Cluster's controller has not permitted.
	err = conflict.Change(ctx, store, cluster, func() {
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, anywherev1.ManagedByLabel, anywherev1.ManagedBy)
		namespace := cmp.Or(cluster.Labels[anywherev1.NamespaceLabel], cluster.Namespace)
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, anywherev1.NamespaceLabel, namespace)
	})
	if err == nil && cluster.DeletionTimestamp.IsZero() {
		err = addCluster(ctx, store, cluster, groups)
	}
	if err != nil {
		return err
	}
	for _, g := range groups {
		if err := moveGroup(ctx, store, g); err != nil {
			return err
		}
	}
	if err := keepFromPruning(ctx, store, cluster); err != nil {
		return err
	}
	return remove(ctx, store, cluster, func() {}, append([]string{listedAnnotation, expiryAnnotation}, unusedAnnotations...)...)
}

func groupsOf(ctx context.Context, store client.Reader, cluster *clusterv1.Cluster) (groups []group, err error) {
	var controlPlanes controlplanev1.KubeadmControlPlaneList
	var workers clusterv1.MachineDeploymentList
	own := []client.ListOption{client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}}
	if err := errors.Join(store.List(ctx, &controlPlanes, own...), store.List(ctx, &workers, own...)); err != nil {
		return nil, err
	}
	for i := range controlPlanes.Items {
		object := &controlPlanes.Items[i]
		machines := &object.Spec.MachineTemplate
		groups = append(groups, group{object, clusterfile.ControlPlaneName, machines.Spec.InfrastructureRef.Name, &machines.ObjectMeta})
	}
	for i := range workers.Items {
		object := &workers.Items[i]
		machines := &object.Spec.Template
		groups = append(groups, group{object, object.Labels["pool"], machines.Spec.InfrastructureRef.Name, &machines.ObjectMeta})
	}
	return groups, nil
}

// noted returns nil for an annotation that is missing or damaged. Without its settings, a group counts as changed in all.
func (g group) noted(annotation string) (values map[string]string) {
	_ = json.Unmarshal([]byte(g.GetAnnotations()[annotation]), &values)
	return values
}

func addCluster(ctx context.Context, store client.Client, cluster *clusterv1.Cluster, groups []group) (err error) {
	choices := clusterfile.Choices{Machines: strings.Fields(cluster.Annotations[listedAnnotation])}
	labels := map[string]map[string]string{}
	for _, g := range groups {
		choices.CNI = cmp.Or(choices.CNI, networkOfDigest[g.noted(settingsAnnotation)["cniConfig"]])
		if given := g.noted(nodeLabelsAnnotation); len(given) > 0 {
			labels[g.name] = given
		}
	}
	object := &anywherev1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Labels[anywherev1.NamespaceLabel], Name: cluster.Name}}
	if object.Spec.Raw, err = json.Marshal(map[string]clusterfile.Choices{"ingot": choices}); err != nil {
		return err
	}
	if err = store.Create(ctx, object); apierrors.IsAlreadyExists(err) {
		err = store.Get(ctx, client.ObjectKeyFromObject(object), object)
	}
	if err != nil {
		return err
	}
	if object.Status.NodeLabels == nil {
		object.Status.NodeLabels = labels
	}
	object.Status.CertificatesExpire = cmp.Or(object.Status.CertificatesExpire, parseTime(cluster.Annotations[expiryAnnotation]))
	return store.Status().Update(ctx, object)
}

// parseTime returns nil for a note that is missing or damaged. The controller then asks the cluster.
func parseTime(note string) *metav1.Time {
	parsed, err := time.Parse(time.RFC3339, note)
	if err != nil {
		return nil
	}
	return &metav1.Time{Time: parsed}
}

func moveGroup(ctx context.Context, store client.Client, g group) error {
	template := &infrav1.TinkerbellMachineTemplate{}
	err := store.Get(ctx, client.ObjectKey{Namespace: g.GetNamespace(), Name: g.template}, template)
	if err == nil && template.Spec.Origin.Settings == nil {
		origin := infrav1.Origin{Settings: g.noted(settingsAnnotation), Architecture: g.machines.Annotations[architectureAnnotation]}
		err = conflict.Change(ctx, store, template, func() { template.Spec.Origin = origin })
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return remove(ctx, store, g.Object, func() {
		delete(g.machines.Annotations, architectureAnnotation)
		if len(g.machines.Annotations) == 0 {
			// Cluster API refuses metadata that is there and empty.
			g.machines.Annotations = nil
		}
	}, settingsAnnotation, nodeLabelsAnnotation)
}

// keepFromPruning is for a repository that has what --dry-run printed in format 1. The
// objects are the controller's from now on, and Flux or Argo CD would delete the cluster with them.
func keepFromPruning(ctx context.Context, store client.Client, cluster *clusterv1.Cluster) error {
	const marks = `{"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled", "argocd.argoproj.io/sync-options": "Prune=false"}}}`
	mark := func(object runtime.Object) error {
		return client.IgnoreNotFound(store.Patch(ctx, object.(client.Object), client.RawPatch(types.MergePatchType, []byte(marks))))
	}
	for _, list := range []client.ObjectList{
		&controlplanev1.KubeadmControlPlaneList{}, &clusterv1.MachineDeploymentList{}, &infrav1.TinkerbellClusterList{},
		&infrav1.TinkerbellMachineTemplateList{}, &bootstrapv1.KubeadmConfigTemplateList{}, &corev1.SecretList{},
	} {
		err := store.List(ctx, list, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name})
		if err := cmp.Or(err, meta.EachListItem(list, mark)); err != nil {
			return err
		}
	}
	return mark(cluster)
}
