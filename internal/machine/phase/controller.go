package phase

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// byMachine indexes Workflows by the NAMESPACE/NAME of their Hardware, and by the MACs of workers besides that one.
	byMachine = "phase.machine"
	// workers keeps a rack whose Workflows open at once from waiting for one write after another.
	workers = 8
)

// reconciler reads only from the manager's cache.
type reconciler struct {
	client    client.Client
	announcer *announcer
}

// Setup adds the controller that alone writes the phase of each Hardware, and that tells tracker what each
// machine is expected to do next. The manager's scheme needs Tinkerbell's, the provider's and Cluster API's kinds.
func Setup(mgr manager.Manager, tracker *timeline.Tracker) error {
	if err := mgr.GetFieldIndexer().IndexField(context.Background(), &tinkv1.Workflow{}, byMachine, machineKeysOf); err != nil {
		return err
	}
	r := &reconciler{client: mgr.GetClient(), announcer: &announcer{tracker: tracker}}
	// Most rows are idle, and are never queued. One that has a Workflow is queued by that.
	notIdle := predicate.Funcs{CreateFunc: func(created event.CreateEvent) bool {
		hardware := created.Object.(*tinkv1.Hardware)
		return hardware.Status.Phase != tinkv1.PhaseAvailable || Of(hardware) != tinkv1.PhaseAvailable
	}}
	return builder.ControllerManagedBy(mgr).Named("phase").
		For(&tinkv1.Hardware{}, builder.WithPredicates(notIdle)).
		Watches(&tinkv1.Workflow{}, handler.EnqueueRequestsFromMapFunc(r.workflowChanged)).
		Watches(&infrav1.TinkerbellMachine{}, handler.EnqueueRequestsFromMapFunc(ownerChanged)).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(r.machineChanged)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	machine := timeline.MachineID(request.Namespace, request.Name)
	// The engine announces Workflows too. Asking first ensures that the facts are no older than the answer.
	announced := r.announcer.tracker.WorkflowOf(machine)
	hardware := &tinkv1.Hardware{}
	if err := r.client.Get(ctx, request.NamespacedName, hardware); err != nil {
		r.announcer.forget(machine)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	f, err := r.factsOf(ctx, hardware)
	if err != nil {
		return reconcile.Result{}, err
	}
	// The user hears of an erasing before the phase lets the machine netboot.
	r.announcer.update(f, announced)
	phase := next(f)
	err = ChangeStatus(ctx, r.client, hardware, func(status *tinkv1.HardwareStatus) { status.Phase = phase })
	if apierrors.IsConflict(err) {
		// The newer Hardware brings a request of its own.
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func (r *reconciler) factsOf(ctx context.Context, hardware *tinkv1.Hardware) (facts, error) {
	f := facts{hardware: hardware}
	for _, key := range append(MACs(hardware), client.ObjectKeyFromObject(hardware).String()) {
		var listed tinkv1.WorkflowList
		if err := r.client.List(ctx, &listed, client.MatchingFields{byMachine: key}, client.UnsafeDisableDeepCopy); err != nil {
			return facts{}, err
		}
		for i := range listed.Items {
			f.workflows = append(f.workflows, &listed.Items[i])
		}
	}
	slices.SortFunc(f.workflows, func(a, b *tinkv1.Workflow) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	f.workflows = slices.CompactFunc(f.workflows, func(a, b *tinkv1.Workflow) bool { return a.UID == b.UID })

	machine, err := r.machineOf(ctx, hardware)
	f.joined = machine.Status.NodeRef.IsDefined()
	f.ready = meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineNodeReadyCondition)
	return f, client.IgnoreNotFound(err)
}

// machineOf returns the Cluster API Machine that has claimed hardware, or an empty one.
func (r *reconciler) machineOf(ctx context.Context, hardware *tinkv1.Hardware) (*clusterv1.Machine, error) {
	machine := &clusterv1.Machine{}
	if !IsClaimed(hardware) {
		return machine, nil
	}
	namespace := cmp.Or(hardware.Labels[tinkv1.OwnerNamespaceLabel], hardware.Namespace)
	owner := &infrav1.TinkerbellMachine{}
	err := r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: hardware.Labels[tinkv1.OwnerNameLabel]}, owner)
	for _, reference := range owner.OwnerReferences {
		if reference.Kind == "Machine" {
			err = r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: reference.Name}, machine)
		}
	}
	return machine, err
}

// otherWorkers returns the MACs by which the Workflow's machines must be found. Most Workflows
// have one worker, which the engine has checked against their hardwareRef, and so they have none.
func otherWorkers(workflow *tinkv1.Workflow) []string {
	macs := workersOf(workflow)
	if workflow.Spec.HardwareRef != "" && len(macs) <= 1 {
		return nil
	}
	return macs
}

func hardwareKeyOf(workflow *tinkv1.Workflow) client.ObjectKey {
	return client.ObjectKey{Namespace: workflow.Namespace, Name: workflow.Spec.HardwareRef}
}

func machineKeysOf(object client.Object) []string {
	workflow := object.(*tinkv1.Workflow)
	return append(otherWorkers(workflow), hardwareKeyOf(workflow).String())
}

func (r *reconciler) workflowChanged(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	workflow := object.(*tinkv1.Workflow)
	if workflow.Spec.HardwareRef != "" {
		requests = append(requests, reconcile.Request{NamespacedName: hardwareKeyOf(workflow)})
	}
	// Such Workflows are rare, so a search costs less than one more index of every row.
	if macs := otherWorkers(workflow); len(macs) > 0 {
		var all tinkv1.HardwareList
		_ = r.client.List(ctx, &all, client.UnsafeDisableDeepCopy) // The cache fails only while the manager stops.
		for i := range all.Items {
			if slices.ContainsFunc(MACs(&all.Items[i]), func(mac string) bool { return slices.Contains(macs, mac) }) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&all.Items[i])})
			}
		}
	}
	for _, request := range requests {
		r.announcer.keepSuccess(timeline.MachineID(request.Namespace, request.Name), workflow)
	}
	return requests
}

func ownerChanged(_ context.Context, owner client.Object) []reconcile.Request {
	name := owner.(*infrav1.TinkerbellMachine).Spec.HardwareName
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: owner.GetNamespace(), Name: name}}}
}

func (r *reconciler) machineChanged(ctx context.Context, machine client.Object) []reconcile.Request {
	key := client.ObjectKey{Namespace: machine.GetNamespace(), Name: machine.(*clusterv1.Machine).Spec.InfrastructureRef.Name}
	owner := &infrav1.TinkerbellMachine{}
	if r.client.Get(ctx, key, owner) != nil {
		// One that comes later brings its own event.
		return nil
	}
	return ownerChanged(ctx, owner)
}
