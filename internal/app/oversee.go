package app

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// Oversee holds Workflows to each stage's patience until ctx ends, so that a stall is explained
// even where no command follows. usersOnly leaves out the provider's installs. It reads store often.
func Oversee(ctx context.Context, store client.Reader, tracker *timeline.Tracker, usersOnly bool) {
	o := &overseer{store: store, tracker: tracker, usersOnly: usersOnly}
	wait.UntilWithContext(ctx, o.round, 2*time.Second)
}

type overseer struct {
	store     client.Reader
	tracker   *timeline.Tracker
	usersOnly bool
	// expected has the Workflow of each machine that is on its way.
	expected map[string]types.UID
	// succeeded has the users' Workflows that have. It is nil before the first round.
	succeeded map[types.UID]bool
}

// round leaves what it cannot read to the next one.
func (o *overseer) round(ctx context.Context) {
	var workflows tinkv1.WorkflowList
	if o.store.List(ctx, &workflows, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	expected := map[string]types.UID{}
	for _, workflow := range workflows.Items {
		if start, due := o.usersTurn(ctx, workflow); due && expected[start.Machine] == "" {
			// The Workflows that queue for one machine count as one.
			if expected[start.Machine] = anyOfUsers; o.expected[start.Machine] != anyOfUsers {
				o.tracker.ExpectQuietly(start)
			}
		}
		if o.usersOnly {
			continue
		}
		n, isNew := o.underWay(ctx, workflow), o.expected[workflow.Spec.HardwareRef] != workflow.UID
		// A machine that was installed before this process began may have been switched off for good.
		if n == nil || isNew && n.installed() {
			continue
		}
		if expected[n.hardware.Name] = workflow.UID; isNew {
			o.tracker.Expect(n.standing())
		}
	}
	for name := range o.expected {
		if expected[name] == "" {
			o.tracker.Forget(name)
		}
	}
	o.expected = expected
	o.tellSuccesses(workflows.Items)
}

// tellSuccesses ends the timeline of a machine that has done all that its user asked, since no node will.
func (o *overseer) tellSuccesses(workflows []tinkv1.Workflow) {
	succeeded := map[types.UID]bool{}
	for _, workflow := range workflows {
		machine := workflow.Spec.HardwareRef
		if isOrdered(workflow) || workflow.Status.State != tinkv1.WorkflowStateSuccess || machine == "" {
			continue
		}
		if succeeded[workflow.UID] = true; o.succeeded != nil && !o.succeeded[workflow.UID] && o.expected[machine] == "" {
			o.tracker.Record(timeline.Event{Machine: machine, Stage: timeline.Ready, Detail: "the workflow " + workflow.Name + " has succeeded"})
		}
	}
	o.succeeded = succeeded
}

// isOrdered tells whether the provider made the Workflow.
func isOrdered(workflow tinkv1.Workflow) bool {
	return slices.ContainsFunc(workflow.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "TinkerbellMachine" })
}

const anyOfUsers types.UID = "a user's Workflow"

// usersTurn tells where its Hardware stands, if a Workflow that Ingot did not order waits for that machine.
// What such a Workflow installs need not call, so its end is the end of the machine's journey.
func (o *overseer) usersTurn(ctx context.Context, workflow tinkv1.Workflow) (start timeline.Event, due bool) {
	n, state := &node{}, workflow.Status.State
	if isOrdered(workflow) || ptr.Deref(workflow.Spec.Disabled, false) || state != tinkv1.WorkflowStatePending && state != tinkv1.WorkflowStateRunning ||
		o.store.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: workflow.Spec.HardwareRef}, &n.hardware, client.UnsafeDisableDeepCopy) != nil {
		return start, false
	}
	if start = n.event(timeline.Power, timeline.Offered, ""); state == tinkv1.WorkflowStateRunning {
		start.Stage, start.Kind = timeline.Action, timeline.Reached
	}
	return start, start.MAC.String() == workflow.Status.AgentID
}

// underWay returns nil unless the Workflow is an install whose machine has yet to end its first boot.
func (o *overseer) underWay(ctx context.Context, workflow tinkv1.Workflow) *node {
	n, orderer := &node{workflow: workflow}, metav1.GetControllerOf(&workflow)
	if orderer == nil || orderer.Kind != "TinkerbellMachine" || workflow.Status.State == "" || n.installFailed() || n.firstBoot() != nil && !n.firstBootRuns() {
		return nil
	}
	get := func(name string, into client.Object) error {
		return o.store.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: name}, into)
	}
	if cmp.Or(get(orderer.Name, &n.machine), get(workflow.Spec.HardwareRef, &n.hardware)) != nil {
		return nil
	}
	// An OS that never calls is known only through the cluster.
	for _, owner := range n.machine.OwnerReferences {
		if owner.Kind == "Machine" && get(owner.Name, &n.owner) == nil && n.joined() {
			return nil
		}
	}
	return n
}
