package workflows

import (
	"context"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// addMigration has the installs that an earlier release noted in annotations moved into each Hardware's status.
func (e *Engine) addMigration(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("install-records").
		For(&tinkv1.Hardware{}, builder.WithPredicates(predicate.NewPredicateFuncs(hasNotedInstalls))).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			hardware := &tinkv1.Hardware{}
			if err := e.live.Get(ctx, request.NamespacedName, hardware); err != nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			return reconcile.Result{}, e.moveNotedInstalls(ctx, hardware)
		}))
}

func hasNotedInstalls(hardware client.Object) bool {
	annotations := hardware.GetAnnotations()
	return annotations[tinkv1.OldInstallsAnnotation] != "" || annotations[tinkv1.OldErasedDiskAnnotation] != ""
}

// moveNotedInstalls removes the annotations only once the status is stored, so it may be cut short anywhere.
func (e *Engine) moveNotedInstalls(ctx context.Context, hardware *tinkv1.Hardware) error {
	if !hasNotedInstalls(hardware) {
		return nil
	}
	owner, err := e.claimant(ctx, e.live, hardware)
	if err != nil {
		return err
	}
	installs := hardware.Installs()
	// The last install on a provisioned machine is the one that its owner ordered.
	for i, install := range slices.Backward(installs) {
		if owner != nil && isProvisioned(hardware) && install.Finished {
			installs[i].Cluster = owner.Labels[clusterv1.ClusterNameLabel]
			break
		}
	}
	if err := e.storeInstalls(ctx, hardware, installs); err != nil {
		return err
	}
	delete(hardware.Annotations, tinkv1.OldInstallsAnnotation)
	delete(hardware.Annotations, tinkv1.OldErasedDiskAnnotation)
	return e.client.Update(ctx, hardware)
}
