package provider

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
)

type clusterReconciler struct{ *provider }

// Reconcile marks a TinkerbellCluster provisioned once it has an endpoint:
// bare metal has no network or balancer for us to make.
func (r clusterReconciler) Reconcile(ctx context.Context, infra *infrav1.TinkerbellCluster) (reconcile.Result, error) {
	cluster, err := util.GetOwnerCluster(ctx, r.client, infra.ObjectMeta)
	if cluster == nil || annotations.IsExternallyManaged(infra) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	before := infra.DeepCopy()
	if !notePause(cluster, infra, &infra.Status) {
		standing := provisioned
		if infra.Spec.ControlPlaneEndpoint.Host == "" && cluster.Spec.ControlPlaneEndpoint.Host == "" {
			standing = progress{"NoEndpoint", "set spec.controlPlaneEndpoint.host to an unused address on the machines' subnet"}
		}
		standing.applyTo(&infra.Status, infra.Generation)
	}
	if equality.Semantic.DeepEqual(before.Status, infra.Status) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, r.client.Status().Patch(ctx, infra, client.MergeFrom(before))
}
