package bmc

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

const (
	pollInterval = 3 * time.Minute
	// pollsPerSecond is for all BMCs together. Past 900, each is asked less often.
	pollsPerSecond = 5
	pollers        = 16
	bySecret       = "bmc.secret"
)

// poller keeps each Machine's status equal to what its BMC answers.
type poller struct {
	client client.Client
	pace   *rate.Limiter
	// refused holds, by Machine, the versions of a login that must not be tried again.
	refused sync.Map
}

func setupMachines(ctx context.Context, mgr manager.Manager, secrets Secrets) error {
	p := &poller{client: mgr.GetClient(), pace: rate.NewLimiter(pollsPerSecond, pollers)}
	err := mgr.GetFieldIndexer().IndexField(ctx, &bmcv1.Machine{}, bySecret, func(object client.Object) []string {
		connection := object.(*bmcv1.Machine).Spec.Connection
		login := secretKey(connection, object.GetNamespace())
		pinned := pinSecrets{namespace: login.Namespace}.key(BMC{connection: connection}.pinAddress())
		return []string{login.String(), pinned.String()}
	})
	if err != nil {
		return err
	}
	changed := builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})
	machines := builder.ControllerManagedBy(mgr).Named("bmc-machine")
	if secrets == WatchSecrets {
		machines.Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(p.usersOf), changed)
	}
	return machines.
		For(&bmcv1.Machine{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&bmcv1.Job{}, handler.EnqueueRequestsFromMapFunc(p.changedBy), changed).
		WithOptions(controller.Options{MaxConcurrentReconciles: pollers}).
		Complete(p)
}

func (p *poller) usersOf(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
	var machines bmcv1.MachineList
	// If the cache fails, the next poll finds the change.
	_ = p.client.List(ctx, &machines, client.MatchingFields{bySecret: client.ObjectKeyFromObject(secret).String()})
	for i := range machines.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&machines.Items[i])})
	}
	return requests
}

// changedBy returns the Machine of a completed Job, which also shows that its login works.
func (p *poller) changedBy(_ context.Context, object client.Object) []reconcile.Request {
	job := object.(*bmcv1.Job)
	if !job.Status.Conditions.IsTrue(bmcv1.Completed) {
		return nil
	}
	p.refused.Delete(machineKey(job))
	return []reconcile.Request{{NamespacedName: machineKey(job)}}
}

func (p *poller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	machine := &bmcv1.Machine{}
	if err := p.client.Get(ctx, request.NamespacedName, machine); err != nil {
		p.refused.Delete(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	b, secretVersion, err := loadMachine(ctx, p.client, machine)
	login := fmt.Sprint(machine.UID, "/", machine.Generation, "/", secretVersion)
	if last, _ := p.refused.Load(request.NamespacedName); last == login {
		return reconcile.Result{RequeueAfter: pollInterval}, nil
	}
	var power bmcv1.PowerState
	if err == nil {
		err = p.pace.Wait(ctx)
	}
	if err == nil {
		power, err = b.once().SetPower(ctx, bmcv1.PowerStatus)
	}
	contact := bmcv1.Condition{Type: bmcv1.Contactable, Status: metav1.ConditionTrue}
	if reason := reasonOf(err); reason != "" {
		power, contact.Status, contact.Reason, contact.Message = bmcv1.Unknown, metav1.ConditionFalse, string(reason), err.Error()
		if reason == LoginRefused {
			p.refused.Store(request.NamespacedName, login)
		}
	} else if err != nil {
		return reconcile.Result{}, err
	}
	next := reconcile.Result{RequeueAfter: wait.Jitter(pollInterval, 0.1)}
	before := machine.DeepCopy()
	machine.Status.Power = power
	if machine.Status.Conditions.Set(contact); equality.Semantic.DeepEqual(before.Status, machine.Status) {
		return next, nil
	}
	if err := p.client.Status().Patch(ctx, machine, client.MergeFrom(before)); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return next, nil
}
