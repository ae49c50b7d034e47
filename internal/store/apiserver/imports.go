package apiserver

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/exported"
)

// imports keeps objects that were exported from another store from doing harm in this one.
// Admission is the last place that sees the status with which an object arrives.
type imports struct {
	*admission.Handler
	owners *ownerCheck
}

func newImports(owners *ownerCheck) imports {
	return imports{admission.NewHandler(admission.Create, admission.Update), owners}
}

func (i imports) Admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	object, ok := a.GetObject().(metav1.Object)
	if !ok || a.GetSubresource() != "" {
		return nil
	}
	stored, _ := a.GetOldObject().(metav1.Object)
	hadForeignOwner, err := i.owners.translate(ctx, a.GetNamespace(), object, stored)
	custom, isCustom := object.(*unstructured.Unstructured)
	if err != nil || !isCustom {
		return err
	}
	orders := []string{
		tinkv1.GroupVersion.WithKind("Workflow").String(),
		bmcv1.GroupVersion.WithKind("Job").String(),
		bmcv1.GroupVersion.WithKind("Task").String(),
	}
	// A Cluster may come in either of Cluster API's versions.
	isCluster := a.GetKind().GroupKind() == clusterv1.GroupVersion.WithKind("Cluster").GroupKind()
	switch {
	case isCluster && isPaused(a.GetOldObject()) && !isPaused(custom):
		return i.owners.awaitOwners(ctx, custom)
	case a.GetOperation() != admission.Create:
	case slices.Contains(orders, a.GetKind().String()):
		return keepFinished(custom, hadForeignOwner)
	case isCluster:
		return pauseCopiedCluster(ctx, custom)
	}
	return nil
}

func removeAnnotation(object metav1.Object, key string) {
	annotations := object.GetAnnotations()
	if _, isSet := annotations[key]; isSet {
		delete(annotations, key)
		object.SetAnnotations(annotations)
	}
}

// keepFinished notes the outcome with which an order arrives, for its controller to put back into the status.
// What an owner in another store ordered is not carried out here, even if it has not begun.
func keepFinished(order *unstructured.Unstructured, hadForeignOwner bool) error {
	manifest, err := order.MarshalJSON()
	if err != nil {
		return err
	}
	outcome := exported.OutcomeIn(manifest)
	if outcome == "" && hadForeignOwner {
		outcome = exported.Failed
	}
	if outcome == "" {
		removeAnnotation(order, exported.Annotation)
		return nil
	}
	order.SetAnnotations(labels.Merge(order.GetAnnotations(), labels.Set{exported.Annotation: string(outcome)}))
	return nil
}

func isPaused(cluster runtime.Object) bool {
	custom, exists := cluster.(*unstructured.Unstructured)
	if !exists {
		return false
	}
	paused, _, _ := unstructured.NestedBool(custom.Object, "spec", "paused")
	return paused
}

// pauseCopiedCluster pauses a Cluster on which controllers have worked before. While only a part of its objects is
// here, Cluster API would make new keys and new Machines in place of the rest, and later delete those that are too many.
func pauseCopiedCluster(ctx context.Context, cluster *unstructured.Unstructured) error {
	status, _ := cluster.Object["status"].(map[string]any)
	if len(status) == 0 && !slices.Contains(cluster.GetFinalizers(), clusterv1.ClusterFinalizer) {
		return nil
	}
	warning.AddWarning(ctx, "", fmt.Sprintf("the Cluster %s comes from another store, and is paused. Once all its objects "+
		`are applied, run: kubectl patch -n %s clusters.cluster.x-k8s.io %[1]s --type merge -p '{"spec":{"paused":false}}'`,
		cluster.GetName(), cluster.GetNamespace()))
	return unstructured.SetNestedField(cluster.Object, true, "spec", "paused")
}
