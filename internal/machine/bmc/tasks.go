package bmc

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

const (
	// parallelTasks is how many machines change at once. A Task mostly waits.
	parallelTasks = 64
	// outageTries is about how often a Task tries a BMC that is out of reach.
	outageTries = 5
	recordLimit = 5 * time.Second
)

// taskRunner carries out each Task once.
type taskRunner struct {
	client client.Client
	// store is not a cache, in which a Task that has just finished may still look undone.
	store client.Reader
}

// uncached reads from the store itself, and can record a certificate there.
type uncached struct {
	client.Reader
	client.Writer
}

func setupTasks(mgr manager.Manager) error {
	undone := predicate.NewPredicateFuncs(func(object client.Object) bool { return !object.(*bmcv1.Task).Status.Finished() })
	return builder.ControllerManagedBy(mgr).Named("bmc-task").
		For(&bmcv1.Task{}, builder.WithPredicates(undone, predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: parallelTasks}).
		Complete(&taskRunner{mgr.GetClient(), mgr.GetAPIReader()})
}

func (r *taskRunner) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	task := &bmcv1.Task{}
	if err := r.store.Get(ctx, request.NamespacedName, task); err != nil || task.Status.Finished() || task.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if keepFinished(task, &task.Status) {
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Status().Update(ctx, task))
	}
	if task.Status.StartTime == nil {
		start(&task.Status)
		if err := r.client.Status().Update(ctx, task); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	var outcome string
	before := task.DeepCopy()
	var next reconcile.Result
	b, _, err := load(ctx, uncached{r.store, r.client}, task.Spec.Connection, task.Namespace)
	if err == nil {
		b.trustArguments = r.machineName(ctx, task)
		outcome, err = b.do(ctx, task.Spec.Task, &task.Status)
	}
	switch reason := reasonOf(err); {
	case errors.Is(err, errWaiting):
		next.RequeueAfter = b.patience.relogin
	case err == nil:
		finish(&task.Status, bmcv1.Completed, "", outcome)
	case (reason == Unreachable || reason == Slow) && time.Since(task.Status.StartTime.Time) < b.patience.outage:
		return reconcile.Result{RequeueAfter: b.patience.outage / outageTries}, nil
	case reason == "" && (ctx.Err() != nil || time.Since(task.Status.StartTime.Time) < actionLimit):
		// Ingot is stopping, or the store has failed.
		return reconcile.Result{}, err
	default:
		finish(&task.Status, bmcv1.Failed, string(reason), err.Error())
	}
	// What was done is recorded even if Ingot is stopping, or the next run would do it again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordLimit)
	defer cancel()
	// The UID keeps the outcome off a newer Task of the same name.
	before.UID = ""
	if err := r.client.Status().Patch(ctx, task, client.MergeFrom(before)); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return next, nil
}

// machineName returns the name, for messages, of the machine of the Job that owns the Task. It is empty if no Job does.
func (r *taskRunner) machineName(ctx context.Context, task *bmcv1.Task) string {
	job, found := jobOf(ctx, r.client, task)
	if !found {
		return ""
	}
	return nameOf(machineKey(job))
}
