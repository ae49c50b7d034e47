package bmc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// A virtual CD that is inserted for a Workflow is recorded in its Machine first. The record
// outlasts the Workflow and this process, so the CD is ejected however either ends.

const (
	// mediumFor indexes Machines by the UID of the Workflow whose CD they hold.
	mediumFor = "bmc.mediumFor"
	// ejectLimit keeps a dead BMC from holding up the Jobs of others.
	ejectLimit = 30 * time.Second
)

func holdsMedium(machine client.Object) bool { return machine.(*bmcv1.Machine).Status.MediumFor != nil }

func mediumsWorkflow(machine client.Object) []string {
	if !holdsMedium(machine) {
		return nil
	}
	return []string{string(machine.(*bmcv1.Machine).Status.MediumFor.UID)}
}

func (r *jobRunner) holdersFor(ctx context.Context, workflow client.Object) (requests []reconcile.Request) {
	var holders bmcv1.MachineList
	// The cache fails only while the manager stops.
	_ = r.client.List(ctx, &holders, client.MatchingFields{mediumFor: string(workflow.GetUID())})
	for i := range holders.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&holders.Items[i])})
	}
	return requests
}

// noteInsertion comes before the action. A CD of the user's own takes the place of a Workflow's, and stays in.
func (r *jobRunner) noteInsertion(ctx context.Context, job *bmcv1.Job, action bmcv1.Action, machine *bmcv1.Machine) error {
	medium, owner := action.VirtualMediaAction, metav1.GetControllerOf(job)
	switch {
	case medium == nil || medium.MediaURL == "":
		return nil
	case !medium.ForWorkflow || owner == nil:
		return noteMedium(ctx, r.client, machine, nil)
	}
	return noteMedium(ctx, r.client, machine, &corev1.ObjectReference{Namespace: job.Namespace, Name: owner.Name, UID: owner.UID})
}

func noteMedium(ctx context.Context, store client.Client, machine *bmcv1.Machine, workflow *corev1.ObjectReference) error {
	before := machine.DeepCopy()
	machine.Status.MediumFor = workflow
	return client.IgnoreNotFound(store.Status().Patch(ctx, machine, client.MergeFrom(before)))
}

// ejectLeftover runs between a machine's Jobs, so it cannot take out the CD of the next.
func (r *jobRunner) ejectLeftover(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	machine := &bmcv1.Machine{}
	// The store is asked only to confirm what the cache says.
	for _, from := range []client.Reader{r.client, r.store} {
		if isOver, err := isMediumLeftOver(ctx, from, key, machine); err != nil || !isOver {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	err := eject(ctx, r.client, machine)
	if reason := reasonOf(err); reason.isFinal() {
		return reconcile.Result{}, reconcile.TerminalError(err)
	} else if reason != "" {
		return reconcile.Result{RequeueAfter: pollInterval}, nil
	}
	return reconcile.Result{}, err
}

// isMediumLeftOver reads machine.
func isMediumLeftOver(ctx context.Context, from client.Reader, key client.ObjectKey, machine *bmcv1.Machine) (bool, error) {
	*machine = bmcv1.Machine{}
	if err := from.Get(ctx, key, machine); err != nil || !holdsMedium(machine) {
		return false, err
	}
	owner, workflow := machine.Status.MediumFor, &tinkv1.Workflow{}
	err := from.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}, workflow)
	ended := []tinkv1.WorkflowState{tinkv1.WorkflowStateSuccess, tinkv1.WorkflowStateFailed, tinkv1.WorkflowStateTimeout}
	return workflow.UID != owner.UID || slices.Contains(ended, workflow.Status.State), client.IgnoreNotFound(err)
}

func eject(ctx context.Context, store client.Client, machine *bmcv1.Machine) error {
	b, err := OfMachine(ctx, store, machine)
	if err != nil {
		return err
	}
	ejecting, cancel := context.WithTimeout(ctx, ejectLimit)
	defer cancel()
	// A BMC that cannot mount a CD holds none.
	if _, err := b.changeMedium(ejecting, ""); err != nil && reasonOf(err) != Unsupported {
		return err
	}
	return noteMedium(ctx, store, machine, nil)
}

// EjectAll is for a process that is about to stop serving the ISOs, with none to take over.
func EjectAll(ctx context.Context, store client.Client) error {
	var machines bmcv1.MachineList
	if err := store.List(ctx, &machines); err != nil {
		return err
	}
	var ejects errgroup.Group
	ejects.SetLimit(checkers)
	faults := make([]error, len(machines.Items))
	for i := range machines.Items {
		if machine := &machines.Items[i]; holdsMedium(machine) {
			ejects.Go(func() error {
				if err := eject(ctx, store, machine); err != nil {
					faults[i] = fmt.Errorf("the virtual CD of %s stays in until the next run: %w", nameOf(client.ObjectKeyFromObject(machine)), err)
				}
				return nil
			})
		}
	}
	return errors.Join(append(faults, ejects.Wait())...)
}
