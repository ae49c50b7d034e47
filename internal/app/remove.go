package app

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/app/stack"
)

// remove deletes the cluster with its keys, and whatever a run that was cut short
// left of it. The machines are released, and their disks stay as they are.
func (o *operation) remove(ctx context.Context) error {
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: stack.Namespace, Name: o.name}}
	if err := o.stack.Client.Delete(ctx, cluster); client.IgnoreNotFound(err) != nil {
		return err
	}
	return o.awaitControllers(ctx, "remove the cluster", func(ctx context.Context) (bool, error) {
		if err := o.stack.Client.Get(ctx, key(o.name), cluster); !apierrors.IsNotFound(err) {
			return false, errors.Join(err, o.wakeControlPlane(ctx))
		}
		for _, list := range []client.ObjectList{
			&clusterv1.MachineDeploymentList{}, &controlplanev1.KubeadmControlPlaneList{}, &infrav1.TinkerbellClusterList{},
			&infrav1.TinkerbellMachineTemplateList{}, &bootstrapv1.KubeadmConfigTemplateList{}, &corev1.SecretList{},
		} {
			if err := o.stack.Client.List(ctx, list, ofCluster(o.name)...); err != nil || meta.LenList(list) > 0 {
				return false, errors.Join(err, meta.EachListItem(list, func(object runtime.Object) error {
					return client.IgnoreNotFound(o.stack.Client.Delete(ctx, object.(client.Object)))
				}))
			}
		}
		return true, nil
	})
}

// wakeControlPlane spares a deletion the half minute for which the control plane's
// controller sleeps whenever it finds that a worker has yet to go.
func (o *operation) wakeControlPlane(ctx context.Context) error {
	controlPlane := &controlplanev1.KubeadmControlPlane{}
	if err := o.stack.Client.Get(ctx, key(o.name), controlPlane); err != nil {
		return client.IgnoreNotFound(err)
	}
	deleting := meta.FindStatusCondition(controlPlane.Status.Conditions, clusterv1.DeletingCondition)
	if deleting == nil || deleting.Reason != controlplanev1.KubeadmControlPlaneDeletingWaitingForWorkersDeletionReason {
		return nil
	}
	before := controlPlane.DeepCopy()
	// Any change wakes it, and this one comes once a second.
	metav1.SetMetaDataAnnotation(&controlPlane.ObjectMeta, "ingot/woken", time.Now().UTC().Format(time.RFC3339))
	if maps.Equal(before.Annotations, controlPlane.Annotations) {
		return nil
	}
	return client.IgnoreNotFound(o.stack.Client.Patch(ctx, controlPlane, client.MergeFrom(before)))
}
