package cluster

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/base/conflict"
)

// delete lets the Cluster go once its keys are gone. The machines are released, and their disks stay as they are.
func (r *round) delete(ctx context.Context) error {
	r.stopTasks()
	r.noteDepartures()
	r.next = shortestPause
	if !controllerutil.ContainsFinalizer(&r.Object, finalizer) {
		return nil
	}
	if !r.IsForeign() {
		r.halt(standing{})
		r.conclude(inProgress("the cluster is being deleted"))
		if err := r.save(ctx); err != nil {
			return err
		}
		if isGone, err := Remove(ctx, r.store, r.live, r.Name); !isGone || len(r.Nodes) > 0 {
			return err
		}
	}
	if err := errors.Join(DeleteAttachments(ctx, r.store, r.Name, 0), client.IgnoreNotFound(r.store.Delete(ctx, KeysSecret(r.Name, nil))), r.AfterDeletion()); err != nil {
		return err
	}
	return conflict.Change(ctx, r.store, &r.Object, func() { controllerutil.RemoveFinalizer(&r.Object, finalizer) })
}

// Remove takes the next step in deleting Cluster API's objects of a cluster, with
// whatever was left of them, and tells whether they are gone. It is safe to repeat.
func Remove(ctx context.Context, store client.Client, live client.Reader, name string) (isGone bool, err error) {
	cluster := &clusterv1.Cluster{}
	err = live.Get(ctx, Key(name), cluster)
	switch {
	case client.IgnoreNotFound(err) != nil:
		return false, err
	case err == nil && cluster.DeletionTimestamp.IsZero():
		return false, client.IgnoreNotFound(store.Delete(ctx, cluster))
	case err == nil:
		return false, hurry(ctx, store, live, name)
	}
	for _, list := range []client.ObjectList{
		&clusterv1.MachineDeploymentList{}, &controlplanev1.KubeadmControlPlaneList{}, &infrav1.TinkerbellClusterList{},
		&infrav1.TinkerbellMachineTemplateList{}, &bootstrapv1.KubeadmConfigTemplateList{}, &corev1.SecretList{},
	} {
		if err := live.List(ctx, list, ofCluster(name)...); err != nil {
			return false, err
		}
		if meta.LenList(list) > 0 {
			return false, meta.EachListItem(list, func(object runtime.Object) error {
				return client.IgnoreNotFound(store.Delete(ctx, object.(client.Object)))
			})
		}
	}
	return true, nil
}

// deleteWorkers ends a pause first, since a paused MachineDeployment never goes.
func deleteWorkers(ctx context.Context, store client.Client, workers *clusterv1.MachineDeployment) error {
	err := conflict.Change(ctx, store, workers, func() { endPause(workers) })
	if err == nil && workers.DeletionTimestamp.IsZero() {
		err = store.Delete(ctx, workers)
	}
	return client.IgnoreNotFound(err)
}

// hurry spares a deletion the half minute for which the control plane's
// controller sleeps whenever it finds that a worker has yet to go.
func hurry(ctx context.Context, store client.Client, live client.Reader, name string) error {
	var groups clusterv1.MachineDeploymentList
	controlPlane := &controlplanev1.KubeadmControlPlane{}
	if err := cmp.Or(live.List(ctx, &groups, ofCluster(name)...), client.IgnoreNotFound(live.Get(ctx, Key(name), controlPlane))); err != nil {
		return err
	}
	for i := range groups.Items {
		if err := deleteWorkers(ctx, store, &groups.Items[i]); err != nil {
			return err
		}
	}
	if err := conflict.Change(ctx, store, controlPlane, func() { endPause(controlPlane) }); err != nil {
		return client.IgnoreNotFound(err)
	}
	reason := conditionOf(controlPlane.Status.Conditions, clusterv1.DeletingCondition).Reason
	if len(groups.Items) > 0 || reason != controlplanev1.KubeadmControlPlaneDeletingWaitingForWorkersDeletionReason {
		return nil
	}
	// Any change wakes it, and this annotation has no bearing on a deletion.
	return client.IgnoreNotFound(conflict.Change(ctx, store, controlPlane, func() {
		metav1.SetMetaDataAnnotation(&controlPlane.ObjectMeta, controlplanev1.SkipCoreDNSAnnotation, controlPlane.ResourceVersion)
	}))
}
