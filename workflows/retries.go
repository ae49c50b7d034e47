package workflows

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// crashSilence is how long a machine that has netbooted must be silent to count as crashed.
	// It leaves a large server the time to start its kernel and its link.
	crashSilence = 5 * time.Minute
	// maxRetries is how often one Workflow has its machine netbooted again.
	maxRetries = 3
)

// retryJobName names the Job that repeats a preparing one. Retry 0 is the first Job itself.
func retryJobName(first string, retry int) string {
	if retry == 0 {
		return first
	}
	return fmt.Sprintf("retry%d-%s", retry, first)
}

// retriesOf counts in the Workflow's status, so that a restart of Ingot does not begin the count again.
func retriesOf(workflow *tinkv1.Workflow, first string) int {
	for retries := 0; ; retries++ {
		if _, planned := workflow.Status.BootOptions.Jobs[retryJobName(first, retries+1)]; !planned {
			return retries
		}
	}
}

// mayCutPower tells whether all that the machine can have done for the Workflow is safe to throw away.
// Once the action that finishes an install has begun, a silent machine may be running the installed OS.
// And a user's program may have installed one, or be writing the firmware of the NIC that has gone silent.
func mayCutPower(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) bool {
	task, _ := current(&workflow.Status)
	if task == nil || task != &workflow.Status.Tasks[0] || !slices.Contains(macsOf(hardware), task.AgentID) {
		return false
	}
	return !phase.IsProvisioned(hardware) && !slices.ContainsFunc(task.Actions, func(action tinkv1.Action) bool {
		hasBegun := action.State != tinkv1.WorkflowStatePending
		return hasBegun && (finishes(task, &action) || orderOf(task, &action).RunsProgram())
	})
}

func (j bootJob) netboots() bool {
	return slices.ContainsFunc(j.actions, func(action bmcv1.Action) bool {
		if older := action.OneTimeBootDeviceAction; older != nil {
			return slices.Index(older.Devices, bmcv1.PXE) == 0
		}
		return action.BootDevice != nil && action.BootDevice.Device == bmcv1.PXE || action.VirtualMediaAction != nil && action.VirtualMediaAction.ForWorkflow
	})
}

// retryNetboot has the BMC netboot a machine again that has gone silent in HookOS. A kernel that panics restarts the
// machine, but the BMC's order was for one boot, so it comes up from its disk or not at all.
// It returns when to look again, which is 0 if only a change to the Workflow can call for that.
func (r *reconciler) retryNetboot(ctx context.Context, workflow *tinkv1.Workflow, now time.Time) (time.Duration, error) {
	if !isOpen(workflow) || !workflow.Spec.BootOptions.StartsByBMC() || workflow.Status.Condition(tinkv1.Waiting) != nil {
		return 0, nil
	}
	hardware, err := hardwareOf(ctx, r.client, workflow)
	if err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	first := r.firstJob(workflow, hardware)
	if !first.netboots() || !mayCutPower(workflow, hardware) {
		return 0, nil
	}
	heard, hasNetbooted := r.netbooted.lastHeard(workflow)
	retries := retriesOf(workflow, first.name)
	if !hasNetbooted {
		if isGone, err := r.hasLostItsCD(ctx, workflow, hardware); err != nil {
			return 0, err
		} else if isGone && retries < maxRetries {
			return 0, r.orderRetry(ctx, workflow, hardware, retries+1, "its virtual CD was taken out when the last run ended")
		}
		// Somebody may be in its firmware's setup, and a netboot brings no request of its own.
		return crashSilence, nil
	}
	if left := heard.Add(crashSilence).Sub(now); left > 0 {
		return left, nil
	}
	if retries == maxRetries {
		return 0, r.giveUpNetboots(ctx, workflow, now)
	}
	why := fmt.Sprintf("it has been silent for %.0f minutes since it netbooted, as after a crash of HookOS", crashSilence.Minutes())
	return 0, r.orderRetry(ctx, workflow, hardware, retries+1, why)
}

// hasLostItsCD tells whether the machine is awaited in vain, because its ISO has been ejected.
func (r *reconciler) hasLostItsCD(ctx context.Context, workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) (bool, error) {
	if workflow.Status.State != tinkv1.WorkflowStatePending || !workflow.Spec.BootOptions.BootMode.MountsISO() || hardware.Spec.BMCRef == nil {
		return false, nil
	}
	var machine bmcv1.Machine
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: hardware.Spec.BMCRef.Name}, &machine); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return machine.Status.MediumFor == nil, nil
}

// orderRetry takes the Workflow back to PREPARING, where followJob asks the store for holds before it touches the machine.
func (r *reconciler) orderRetry(ctx context.Context, workflow *tinkv1.Workflow, hardware *tinkv1.Hardware, retry int, why string) error {
	status := &workflow.Status
	restartTask(status, "")
	status.State, status.CurrentState = tinkv1.WorkflowStatePreparing, nil
	setJob(status, retryJobName(r.firstJob(workflow, hardware).name, retry), tinkv1.JobStatus{})
	detail := fmt.Sprintf("%s; its BMC netboots it again (retry %d of %d)", why, retry, maxRetries)
	if err := r.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Power, Kind: timeline.Warning, Detail: detail}); err != nil {
		return err
	}
	// The new boot is held to each stage's patience from the start.
	if tracker, tracks := r.signs.next.(interface{ Restart(timeline.Event) }); tracks {
		tracker.Restart(phase.Standing(hardware, workflow))
	}
	return nil
}

func (r *reconciler) giveUpNetboots(ctx context.Context, workflow *tinkv1.Workflow, now time.Time) error {
	message := fmt.Sprintf("the machine went silent in HookOS after each of %d netboots: "+
		"look at its console for a kernel panic, or for a NIC that has no driver or no link", 1+maxRetries)
	endAction(&workflow.Status, tinkv1.WorkflowStateFailed, message, now)
	return r.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Agent, Kind: timeline.Failed, Detail: message})
}
