package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	jobWorkers = 4
	// waitingFor indexes unfinished Jobs, and byBMC Hardware, by their Machine.
	waitingFor = "bmc.waitingFor"
	byBMC      = "bmc.machine"
)

// jobRunner makes the Tasks of Jobs. Its requests name Machines, so that a
// machine's Jobs take turns: the power-off of a release cannot cut into the next install.
type jobRunner struct {
	client client.Client
	store  client.Reader
	events timeline.Recorder
}

func machineKey(job *bmcv1.Job) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(job.Spec.MachineRef.Namespace, job.Namespace), Name: job.Spec.MachineRef.Name}
}

func setupJobs(ctx context.Context, mgr manager.Manager, events timeline.Recorder) error {
	r := &jobRunner{mgr.GetClient(), mgr.GetAPIReader(), events}
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &bmcv1.Job{}, waitingFor, func(object client.Object) []string {
			if job := object.(*bmcv1.Job); !job.Status.Finished() && job.DeletionTimestamp == nil {
				return []string{machineKey(job).String()}
			}
			return nil
		}),
		mgr.GetFieldIndexer().IndexField(ctx, &tinkv1.Hardware{}, byBMC, func(object client.Object) []string {
			if ref := object.(*tinkv1.Hardware).Spec.BMCRef; ref != nil {
				return []string{ref.Name}
			}
			return nil
		}),
		mgr.GetFieldIndexer().IndexField(ctx, &bmcv1.Machine{}, mediumFor, mediumsWorkflow),
		builder.ControllerManagedBy(mgr).Named("bmc-job").
			Watches(&bmcv1.Job{}, handler.EnqueueRequestsFromMapFunc(r.machineOf)).
			Watches(&bmcv1.Task{}, handler.EnqueueRequestsFromMapFunc(r.machineOf)).
			Watches(&bmcv1.Machine{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.NewPredicateFuncs(holdsMedium))).
			Watches(&tinkv1.Workflow{}, handler.EnqueueRequestsFromMapFunc(r.holdersFor)).
			WithOptions(controller.Options{MaxConcurrentReconciles: jobWorkers}).
			Complete(r),
	)
}

// machineOf takes a Job or one of its Tasks.
func (r *jobRunner) machineOf(ctx context.Context, object client.Object) []reconcile.Request {
	job, found := object.(*bmcv1.Job)
	if !found {
		job, found = jobOf(ctx, r.client, object)
	}
	if !found {
		return nil
	}
	return []reconcile.Request{{NamespacedName: machineKey(job)}}
}

// jobOf returns the Job that made a Task.
func jobOf(ctx context.Context, store client.Reader, task client.Object) (job *bmcv1.Job, found bool) {
	owner := metav1.GetControllerOf(task)
	if owner == nil {
		return nil, false
	}
	job = &bmcv1.Job{}
	return job, store.Get(ctx, client.ObjectKey{Namespace: task.GetNamespace(), Name: owner.Name}, job) == nil
}

// turn puts a Job that has started first, and the others in the order of their making.
func turn(a, b bmcv1.Job) int {
	if started := a.Status.StartTime != nil; started != (b.Status.StartTime != nil) {
		if started {
			return -1
		}
		return 1
	}
	// Times are whole seconds. Versions are decimal numbers that grow.
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
}

func (r *jobRunner) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var waiting bmcv1.JobList
	if err := r.client.List(ctx, &waiting, client.MatchingFields{waitingFor: request.String()}); err != nil {
		return reconcile.Result{}, err
	}
	if len(waiting.Items) == 0 {
		return r.ejectLeftover(ctx, request.NamespacedName)
	}
	job := new(slices.MinFunc(waiting.Items, turn))
	// If the cache is behind, its catching up brings the next request.
	if err := r.store.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil || job.Status.Finished() {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if keepFinished(job, &job.Status) {
		return reconcile.Result{}, r.client.Status().Update(ctx, job)
	}
	machine := &bmcv1.Machine{}
	err := r.store.Get(ctx, request.NamespacedName, machine)
	switch {
	case apierrors.IsNotFound(err) && time.Since(job.CreationTimestamp.Time) < usualPatience.outage:
		// Manifests are applied in any order.
		return reconcile.Result{RequeueAfter: usualPatience.poll}, nil
	case apierrors.IsNotFound(err):
		err = r.end(ctx, job, bmcv1.Failed, "NoMachine", fmt.Sprintf("the BMC Machine %s does not exist; create it, or correct the name in the Job or in the Hardware's bmcRef", request))
	case err == nil:
		err = r.advance(ctx, job, machine)
	}
	return reconcile.Result{}, err
}

// advance makes the Job's next Task if the last one has completed, or ends the Job.
func (r *jobRunner) advance(ctx context.Context, job *bmcv1.Job, machine *bmcv1.Machine) error {
	if job.Status.StartTime == nil {
		start(&job.Status)
		job.Status.Conditions.Set(bmcv1.Condition{Type: bmcv1.Running, Status: metav1.ConditionTrue})
		if err := r.client.Status().Update(ctx, job); err != nil {
			return err
		}
	}
	var lastOutcome string
	for i, action := range job.Spec.Tasks {
		key, task := client.ObjectKey{Namespace: job.Namespace, Name: fmt.Sprintf("%s-task-%d", job.Name, i)}, &bmcv1.Task{}
		switch err := r.store.Get(ctx, key, task); {
		case apierrors.IsNotFound(err):
			if lastOutcome != "" {
				r.tell(ctx, job, timeline.Offered, lastOutcome)
			}
			return r.createTask(ctx, job, key, action, machine)
		case err != nil:
			return err
		case metav1.GetControllerOf(task) == nil:
			return r.end(ctx, job, bmcv1.Failed, "TaskExists", fmt.Sprintf("the Task %s is not this Job's; delete it, or give the Job another name", key))
		case !metav1.IsControlledBy(task, job):
			// It is left from a deleted Job of the same name. Its going brings the next request.
			return client.IgnoreNotFound(r.client.Delete(ctx, task, client.Preconditions{UID: &task.UID}))
		case task.Status.Conditions.IsTrue(bmcv1.Failed):
			failure := task.Status.Conditions.Get(bmcv1.Failed)
			return r.end(ctx, job, bmcv1.Failed, failure.Reason, failure.Message)
		case !task.Status.Finished():
			return nil
		}
		lastOutcome = task.Status.Conditions.Get(bmcv1.Completed).Message
	}
	if last := job.Spec.Tasks[len(job.Spec.Tasks)-1].VirtualMediaAction; last != nil && last.MediaURL == "" {
		if err := noteMedium(ctx, r.client, machine, nil); err != nil {
			return err
		}
	}
	return r.end(ctx, job, bmcv1.Completed, "", lastOutcome)
}

func (r *jobRunner) createTask(ctx context.Context, job *bmcv1.Job, key client.ObjectKey, action bmcv1.Action, machine *bmcv1.Machine) error {
	if err := r.noteInsertion(ctx, job, action, machine); err != nil {
		return err
	}
	connection := machine.Spec.Connection
	connection.AuthSecretRef.Namespace = secretKey(connection, machine.Namespace).Namespace
	err := r.client.Create(ctx, &bmcv1.Task{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, bmcv1.GroupVersion.WithKind("Job"))},
		},
		Spec: bmcv1.TaskSpec{Task: action, Connection: connection},
	})
	if apierrors.IsInvalid(err) {
		return r.end(ctx, job, bmcv1.Failed, "InvalidTask", err.Error())
	}
	return err
}

func (r *jobRunner) end(ctx context.Context, job *bmcv1.Job, outcome bmcv1.ConditionType, reason, message string) error {
	finish(&job.Status, outcome, reason, message)
	job.Status.Conditions.Set(bmcv1.Condition{Type: bmcv1.Running, Status: metav1.ConditionFalse})
	// The news goes first, since whoever waits for the Job may end Ingot. A
	// Workflow tells of its own Job's failure.
	if outcome == bmcv1.Completed {
		r.tell(ctx, job, timeline.Offered, message)
	} else if owner := metav1.GetControllerOf(job); owner == nil || owner.Kind != "Workflow" {
		r.tell(ctx, job, timeline.Warning, message)
	}
	return r.client.Status().Update(ctx, job)
}

// tell puts news on the timeline of the Hardware that has the Job's BMC.
func (r *jobRunner) tell(ctx context.Context, job *bmcv1.Job, kind timeline.Kind, detail string) {
	key := machineKey(job)
	event := timeline.Event{Namespace: key.Namespace, Machine: key.Name, Stage: timeline.Power, Kind: kind, Detail: detail}
	var owners tinkv1.HardwareList
	if r.client.List(ctx, &owners, client.InNamespace(key.Namespace), client.MatchingFields{byBMC: key.Name}) == nil && len(owners.Items) > 0 {
		event.Machine = owners.Items[0].Name
		for _, nic := range owners.Items[0].Spec.Interfaces {
			if nic.DHCP != nil && event.MAC == nil {
				event.MAC, _ = net.ParseMAC(nic.DHCP.MAC) // The store has checked it.
			}
		}
	}
	r.events.Record(event)
}
