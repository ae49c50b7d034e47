package workflows

import (
	"context"
	"path"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

const (
	// workflowByConcern indexes the Workflows that have not ended by each object and MAC whose change they must
	// hear of. Nothing is polled, so a Workflow that waits costs nothing.
	workflowByConcern = "workflowByConcern"
	// workers is how many Workflows are served at once, so that a slow render holds up no other.
	workers = 16
)

func concern(kind, namespace, name string) string { return path.Join(kind, namespace, name) }

func concernsOf(object client.Object) []string {
	workflow := object.(*tinkv1.Workflow)
	if hasEnded(workflow) {
		return nil
	}
	concerns := append(machinesAhead(workflow), workflow.Status.AgentID, concern("Hardware", workflow.Namespace, workflow.Spec.HardwareRef))
	if workflow.Status.State == "" {
		concerns = append(concerns, concern("Template", workflow.Namespace, workflow.Spec.TemplateRef))
	}
	for name := range workflow.Status.BootOptions.Jobs {
		concerns = append(concerns, concern("Job", workflow.Namespace, name))
	}
	return concerns
}

func (r *reconciler) addController(mgr manager.Manager) error {
	hasWork := predicate.NewPredicateFuncs(func(object client.Object) bool {
		workflow := object.(*tinkv1.Workflow)
		return needsController(workflow) || isDisabled(workflow)
	})
	specOrClaim := predicate.Or[client.Object](
		predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	findings := predicate.Funcs{UpdateFunc: func(update event.UpdateEvent) bool {
		return !slices.Equal(update.ObjectOld.(*tinkv1.Hardware).Status.Conditions, update.ObjectNew.(*tinkv1.Hardware).Status.Conditions)
	}}
	workflows := builder.ControllerManagedBy(mgr).For(&tinkv1.Workflow{}, builder.WithPredicates(hasWork)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Watches(&tinkv1.Workflow{}, handler.EnqueueRequestsFromMapFunc(r.inLineWith)).
		Watches(&tinkv1.Template{}, r.wakeByName("Template")).
		Watches(&tinkv1.Hardware{}, handler.EnqueueRequestsFromMapFunc(r.concernedByHardware), builder.WithPredicates(predicate.Or(specOrClaim, findings))).
		Watches(&infrav1.TinkerbellMachine{}, handler.EnqueueRequestsFromMapFunc(r.concernedByMachine), builder.WithPredicates(specOrClaim))
	// Only bootMode needs the BMC kinds, so a manager may come without them.
	if _, err := r.client.IsObjectNamespaced(&bmcv1.Job{}); err == nil {
		r.hasJobs = true
		workflows = workflows.Watches(&bmcv1.Job{}, r.wakeByName("Job"))
	}
	return workflows.Complete(reconcile.Func(r.reconcile))
}

func (r *reconciler) wakeByName(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return r.concernedBy(ctx, concern(kind, object.GetNamespace(), object.GetName()))
	})
}

// inLineWith returns the Workflows that want the same machine as an open one. It is asked of that before and after each change.
func (r *reconciler) inLineWith(ctx context.Context, workflow client.Object) []reconcile.Request {
	return r.concernedBy(ctx, agentOfOpen(workflow)...)
}

func (r *reconciler) concernedByHardware(ctx context.Context, hardware client.Object) []reconcile.Request {
	return r.concernedBy(ctx, append(macsOf(hardware), concern("Hardware", hardware.GetNamespace(), hardware.GetName()))...)
}

func (r *reconciler) concernedByMachine(ctx context.Context, machine client.Object) []reconcile.Request {
	key := client.ObjectKey{Namespace: machine.GetNamespace(), Name: machine.(*infrav1.TinkerbellMachine).Spec.HardwareName}
	hardware := &tinkv1.Hardware{}
	if r.client.Get(ctx, key, hardware) != nil {
		// Hardware that comes later brings its own event.
		return nil
	}
	return r.concernedByHardware(ctx, hardware)
}

func (r *reconciler) concernedBy(ctx context.Context, concerns ...string) (requests []reconcile.Request) {
	for _, concern := range concerns {
		var workflows tinkv1.WorkflowList
		// The cache fails only while the manager stops.
		_ = r.client.List(ctx, &workflows, client.MatchingFields{workflowByConcern: concern}, client.UnsafeDisableDeepCopy)
		for i := range workflows.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&workflows.Items[i])})
		}
	}
	return requests
}
