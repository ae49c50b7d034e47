// Package provider is Ingot's Cluster API infrastructure provider. It claims
// Hardware for each TinkerbellMachine, and has a Workflow install it.
package provider

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

type provider struct {
	// client reads from the manager's cache. Whatever leads to an install is
	// read through live instead, since a stale answer there can erase a disk.
	client client.Client
	live   client.Reader
	dial   Dial
	events timeline.Recorder
}

// Setup adds the provider's controllers to mgr. Through dial they see whether a machine is up.
func Setup(mgr manager.Manager, dial Dial, events timeline.Recorder) error {
	p := &provider{client: mgr.GetClient(), live: mgr.GetAPIReader(), dial: dial, events: events}
	return errors.Join(
		builder.ControllerManagedBy(mgr).
			For(&infrav1.TinkerbellCluster{}).
			Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(infrastructureOfCluster)).
			Complete(reconcile.AsReconciler(p.client, clusterReconciler{p})),
		builder.ControllerManagedBy(mgr).
			For(&infrav1.TinkerbellMachine{}).
			Owns(&tinkv1.Workflow{}).
			Owns(&bmcv1.Job{}).
			Watches(&tinkv1.Workflow{}, handler.Funcs{DeleteFunc: wakeNamesake}).
			Watches(&tinkv1.Template{}, handler.Funcs{DeleteFunc: wakeNamesake}).
			Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(
				util.MachineToInfrastructureMapFunc(infrav1.GroupVersion.WithKind("TinkerbellMachine")))).
			Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(p.peersAwaitingTheirTurn)).
			Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(p.machinesOfCluster)).
			Watches(&tinkv1.Hardware{}, handler.EnqueueRequestsFromMapFunc(p.machinesAwaiting)).
			Watches(&anywherev1.Cluster{}, handler.EnqueueRequestsFromMapFunc(p.machinesAwaitingPermits)).
			Complete(reconcile.Func(p.reconcileMachine)),
	)
}

func infrastructureOfCluster(_ context.Context, object client.Object) []reconcile.Request {
	ref := object.(*clusterv1.Cluster).Spec.InfrastructureRef
	if ref.Kind != "TinkerbellCluster" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: ref.Name}}}
}

func (p *provider) machinesOfCluster(ctx context.Context, cluster client.Object) []reconcile.Request {
	return p.machinesWhere(ctx, cluster.GetNamespace(), func(machine *infrav1.TinkerbellMachine) bool {
		return machine.Labels[clusterv1.ClusterNameLabel] == cluster.GetName()
	})
}

func (p *provider) peersAwaitingTheirTurn(ctx context.Context, owner client.Object) []reconcile.Request {
	if _, isControlPlane := owner.GetLabels()[clusterv1.MachineControlPlaneLabel]; !isControlPlane {
		return nil
	}
	return p.machinesWhere(ctx, owner.GetNamespace(), func(machine *infrav1.TinkerbellMachine) bool {
		return metav1.HasLabel(machine.ObjectMeta, clusterv1.MachineControlPlaneLabel) && !machine.Status.Initialization.Provisioned
	})
}

func (p *provider) machinesAwaitingPermits(ctx context.Context, cluster client.Object) []reconcile.Request {
	return p.machinesWhere(ctx, metav1.NamespaceAll, func(machine *infrav1.TinkerbellMachine) bool {
		return machine.Labels[clusterv1.ClusterNameLabel] == cluster.GetName() && !machine.Status.Initialization.Provisioned
	})
}

// machinesAwaiting returns the machines that a change to hardware may concern:
// its owner, and those that have none yet.
func (p *provider) machinesAwaiting(ctx context.Context, hardware client.Object) []reconcile.Request {
	return p.machinesWhere(ctx, hardware.GetNamespace(), func(machine *infrav1.TinkerbellMachine) bool {
		return machine.Spec.HardwareName == "" || machine.Spec.HardwareName == hardware.GetName() ||
			machine.Name == hardware.GetLabels()[tinkv1.OwnerNameLabel]
	})
}

// wakeNamesake is for a machine that waits for the name of someone else's Template or Workflow.
func wakeNamesake(_ context.Context, deleted event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(deleted.Object)})
}

func (p *provider) machinesWhere(ctx context.Context, namespace string, wanted func(*infrav1.TinkerbellMachine) bool) []reconcile.Request {
	var machines infrav1.TinkerbellMachineList
	if err := p.client.List(ctx, &machines, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil // The cache fails only while the manager stops.
	}
	var requests []reconcile.Request
	for i := range machines.Items {
		if machine := &machines.Items[i]; wanted(machine) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(machine)})
		}
	}
	return requests
}

// progress is where an object stands, as its Ready condition will tell.
type progress struct{ reason, message string }

var provisioned = progress{reason: "Provisioned"}

func (p progress) applyTo(status *infrav1.InfrastructureStatus, generation int64) {
	if p == provisioned {
		// The contract has these stay true for good.
		status.Ready, status.Initialization.Provisioned = true, true
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: clusterv1.ReadyCondition, Status: conditionStatus(p == provisioned),
		// The store refuses a status whose message is very long.
		Reason: p.reason, Message: fmt.Sprintf("%.4096s", p.message), ObservedGeneration: generation,
	})
}

// notePause sets the Paused condition, and tells whether object is paused.
func notePause(cluster *clusterv1.Cluster, object client.Object, status *infrav1.InfrastructureStatus) bool {
	paused, reason := annotations.IsPaused(cluster, object), clusterv1.NotPausedReason
	if paused {
		reason = clusterv1.PausedReason
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: clusterv1.PausedCondition, Status: conditionStatus(paused), Reason: reason, ObservedGeneration: object.GetGeneration(),
	})
	return paused
}

func conditionStatus(holds bool) metav1.ConditionStatus {
	if holds {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}
