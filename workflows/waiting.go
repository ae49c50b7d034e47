package workflows

import (
	"context"
	"fmt"
	"slices"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// The reasons of the condition Waiting that are no hold on a machine.
const (
	reasonDisabled       = "Disabled"
	reasonQueued         = "OtherWorkflowFirst"
	reasonNoHardware     = "NoHardware"
	reasonFaultyHardware = "FaultyHardware"
	reasonNoNetboot      = "NetbootNotAllowed"
)

// delay is why switching a machine on would not start its task. The zero delay is none.
type delay struct{ reason, message string }

// noteDelay keeps the condition Waiting of an open Workflow up to date.
func (r *reconciler) noteDelay(ctx context.Context, workflow *tinkv1.Workflow) error {
	found, err := r.findDelay(ctx, r.client, workflow)
	// The cache may not have seen yet that allowPXE was turned on.
	if found.reason == reasonNoNetboot || found.reason == reasonNoHardware {
		found, err = r.findDelay(ctx, r.live, workflow)
	}
	if err != nil {
		return err
	}
	stored := workflow.Status.DeepCopy()
	if found.reason == "" {
		endWaiting(&workflow.Status)
	} else {
		setCondition(&workflow.Status, tinkv1.Waiting, metav1.ConditionTrue, found.reason, found.message)
	}
	return r.storeChanges(ctx, workflow, stored)
}

// noteDisabled explains the empty status of a Workflow that was made disabled. Rendering it replaces that status.
func (r *reconciler) noteDisabled(ctx context.Context, workflow *tinkv1.Workflow) error {
	if !isDisabled(workflow) || workflow.Status.State != "" || len(workflow.Status.Conditions) > 0 {
		return nil
	}
	setCondition(&workflow.Status, tinkv1.Waiting, metav1.ConditionTrue, reasonDisabled, "it starts when spec.disabled is false")
	return client.IgnoreNotFound(r.client.Status().Update(ctx, workflow))
}

func endWaiting(status *tinkv1.WorkflowStatus) {
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c tinkv1.WorkflowCondition) bool { return c.Type == tinkv1.Waiting })
}

func (r *reconciler) findDelay(ctx context.Context, from client.Reader, workflow *tinkv1.Workflow) (delay, error) {
	task, _ := current(&workflow.Status)
	if task == nil || task.TokenDigest != "" {
		return delay{}, nil
	}
	mac := task.AgentID
	first, err := r.firstInLine(ctx, mac)
	if err != nil {
		return delay{}, err
	}
	if first != nil && first.UID != workflow.UID {
		const text = "the Workflow %s comes first on the machine %s, and this one starts when that has ended or is deleted"
		return delay{reasonQueued, fmt.Sprintf(text, client.ObjectKeyFromObject(first), mac)}, nil
	}
	own, err := hardwareOf(ctx, from, workflow)
	if client.IgnoreNotFound(err) != nil {
		return delay{}, err
	}
	listed, err := r.hardwareWithMAC(ctx, from, mac, own)
	if err != nil {
		return delay{}, err
	}
	if len(listed) == 0 {
		const text = "no Hardware has the MAC %s, on which task %q is to run, so that machine cannot netboot: " +
			"apply its Hardware, or correct the MAC and make the Workflow again"
		return delay{reasonNoHardware, fmt.Sprintf(text, mac, task.Name)}, nil
	}
	return delayOf(listed[0], mac), nil
}

func delayOf(hardware *tinkv1.Hardware, mac string) delay {
	name := client.ObjectKeyFromObject(hardware)
	if valid := apimeta.FindStatusCondition(hardware.Status.Conditions, tinkv1.HardwareValid); valid != nil && valid.Status == metav1.ConditionFalse {
		return delay{reasonFaultyHardware, fmt.Sprintf("Hardware %s has faults that may keep it from netbooting: %s", name, valid.Message)}
	}
	netboots := func(nic tinkv1.Interface) bool { return nic.DHCP != nil && nic.DHCP.MAC == mac && allowsNetboot(nic) }
	if !slices.ContainsFunc(hardware.Spec.Interfaces, netboots) {
		const text = "Hardware %s may not netboot from %s. Unless the machine is in HookOS already, " +
			"set its allowPXE, or make the Workflow again with a hardwareRef and toggleAllowNetboot"
		return delay{reasonNoNetboot, fmt.Sprintf(text, name, mac)}
	}
	return delay{}
}
