package workflows

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// bootJob is work for a BMC, before or after a Workflow's actions. It has the
// name that Tinkerbell gives it.
type bootJob struct {
	name    string
	actions []bmcv1.Action
}

// preparingJob is the firstJob, under another name for each time that the machine is netbooted again.
func preparingJob(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) bootJob {
	job := firstJob(workflow, hardware)
	job.name = retryJobName(job.name, retriesOf(workflow, job.name))
	return job
}

func firstJob(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) bootJob {
	switch options := workflow.Spec.BootOptions; options.BootMode {
	case tinkv1.BootModeCustomboot:
		return bootJob{"customboot-preparing-" + workflow.Name, options.CustombootConfig.PreparingActions}
	case tinkv1.BootModeNetboot:
		efi := slices.ContainsFunc(hardware.Spec.Interfaces, func(nic tinkv1.Interface) bool { return nic.DHCP != nil && nic.DHCP.UEFI })
		return bootJob{"netboot-" + workflow.Name, []bmcv1.Action{
			{PowerAction: new(bmcv1.PowerHardOff)},
			{BootDevice: &bmcv1.BootDeviceConfig{Device: bmcv1.PXE, EFIBoot: efi}},
			{PowerAction: new(bmcv1.PowerOn)},
		}}
	}
	return bootJob{}
}

func postJob(workflow *tinkv1.Workflow) bootJob {
	if options := workflow.Spec.BootOptions; options.BootMode == tinkv1.BootModeCustomboot {
		return bootJob{"customboot-post-" + workflow.Name, options.CustombootConfig.PostActions}
	}
	return bootJob{}
}

// checkBootMode tells why a Workflow's bootMode cannot work.
func (r *reconciler) checkBootMode(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) error {
	switch mode := workflow.Spec.BootOptions.BootMode; {
	case mode == "":
		return nil
	case mode == tinkv1.BootModeIsoboot || mode == tinkv1.BootModeISO:
		return fmt.Errorf("bootMode is %s, and Ingot boots no ISO: use netboot", mode)
	case mode == tinkv1.BootModeCustomboot && usesVirtualMedia(workflow.Spec.BootOptions.CustombootConfig):
		// The Job would fail too, but only after the actions before that one had cut the machine's power.
		return errors.New("custombootConfig has a virtualMediaAction, and Ingot mounts no virtual media: boot from the device pxe")
	case workflow.Spec.HardwareRef == "":
		return fmt.Errorf("bootMode %s needs a hardwareRef, to find the BMC", mode)
	case hardware.Spec.BMCRef == nil:
		return fmt.Errorf("bootMode %s needs a BMC, and Hardware %s has no bmcRef: add one, or leave bootMode out and power the machine on by hand", mode, hardware.Name)
	case !r.hasJobs:
		return errors.New("bootMode needs the bmc.tinkerbell.org kinds, which this store lacks: install their CRDs and start Ingot again")
	}
	return nil
}

func usesVirtualMedia(config tinkv1.CustombootConfig) bool {
	actions := slices.Concat(config.PreparingActions, config.PostActions)
	return slices.ContainsFunc(actions, func(action bmcv1.Action) bool { return action.VirtualMediaAction != nil })
}

// planJobs lists the Workflow's Jobs in its status, where endAction sees that one is still to come.
func planJobs(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) {
	before := preparingJob(workflow, hardware)
	if len(before.actions) > 0 {
		workflow.Status.State = tinkv1.WorkflowStatePreparing
	}
	for _, job := range []bootJob{before, postJob(workflow)} {
		if len(job.actions) > 0 {
			setJob(&workflow.Status, job.name, tinkv1.JobStatus{})
		}
	}
}

func setJob(status *tinkv1.WorkflowStatus, name string, job tinkv1.JobStatus) {
	if status.BootOptions.Jobs == nil {
		status.BootOptions.Jobs = map[string]tinkv1.JobStatus{}
	}
	status.BootOptions.Jobs[name] = job
}

// followJob takes a Workflow through PREPARING or POST.
func (r *reconciler) followJob(ctx context.Context, workflow *tinkv1.Workflow) error {
	found, err := r.ledger.findHold(ctx, r.live, workflow)
	if err != nil {
		return err
	}
	if found != nil {
		return r.obey(ctx, workflow, found)
	}
	hardware, err := hardwareOf(ctx, r.live, workflow)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err == nil {
		err = r.checkBootMode(workflow, hardware)
	}
	if err != nil {
		return r.failBoot(ctx, workflow, tinkv1.BootJobSetupFailed, err.Error())
	}
	plan, next := preparingJob(workflow, hardware), tinkv1.WorkflowStatePending
	if workflow.Status.State == tinkv1.WorkflowStatePost {
		plan, next = postJob(workflow), tinkv1.WorkflowStateSuccess
	}
	status, stored := &workflow.Status, workflow.Status.DeepCopy()
	if len(plan.actions) == 0 {
		// The user has taken the boot options out since.
		status.State = next
		return r.client.Status().Update(ctx, workflow)
	}

	job, known := &bmcv1.Job{}, status.BootOptions.Jobs[plan.name]
	err = r.live.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: plan.name}, job)
	switch ours := metav1.IsControlledBy(job, workflow); {
	case client.IgnoreNotFound(err) != nil:
		return err
	case !ours && known.UID != "":
		// It may have finished, and a second one would cut the machine's power again.
		return r.failBoot(ctx, workflow, tinkv1.BootJobFailed, "Job "+plan.name+" was deleted: make the Workflow again")
	case err != nil:
		return r.startJob(ctx, workflow, hardware, plan)
	case !ours:
		// An earlier Workflow of the same name left it.
		if err := r.client.Delete(ctx, job, client.Preconditions{UID: &job.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
		setJob(status, plan.name, tinkv1.JobStatus{ExistingJobDeleted: true})
		return r.storeChanges(ctx, workflow, stored)
	}

	known.UID, known.Complete = job.UID, job.Status.Conditions.IsTrue(bmcv1.Completed)
	setJob(status, plan.name, known)
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c tinkv1.WorkflowCondition) bool {
		return c.Type == tinkv1.BootJobSetupFailed || c.Type == tinkv1.BootJobComplete
	})
	setCondition(status, tinkv1.BootJobSetupComplete, metav1.ConditionTrue, "Created", "Job "+plan.name)
	if job.Status.Finished() {
		setCondition(status, tinkv1.BootJobRunning, metav1.ConditionFalse, "Ended", "Job "+plan.name)
	} else {
		setCondition(status, tinkv1.BootJobRunning, metav1.ConditionTrue, "Running", "Job "+plan.name)
	}
	if job.Status.Conditions.IsTrue(bmcv1.Failed) {
		return r.failBoot(ctx, workflow, tinkv1.BootJobFailed, "Job "+plan.name+": "+job.Status.Conditions.Get(bmcv1.Failed).Message)
	}
	if known.Complete {
		setCondition(status, tinkv1.BootJobComplete, metav1.ConditionTrue, "Complete", "Job "+plan.name)
		status.State = next
	}
	return r.storeChanges(ctx, workflow, stored)
}

func (r *reconciler) storeChanges(ctx context.Context, workflow *tinkv1.Workflow, stored *tinkv1.WorkflowStatus) error {
	if equality.Semantic.DeepEqual(&workflow.Status, stored) {
		return nil
	}
	return r.client.Status().Update(ctx, workflow)
}

// startJob makes the Job. Its owner reference, and not the status, tells a later
// run of Ingot that it was made.
func (r *reconciler) startJob(ctx context.Context, workflow *tinkv1.Workflow, hardware *tinkv1.Hardware, plan bootJob) error {
	if workflow.Spec.BootOptions.BootMode == tinkv1.BootModeNetboot && !slices.ContainsFunc(hardware.Spec.Interfaces, allowsNetboot) {
		if workflow.Status.Condition(tinkv1.BootJobSetupFailed) != nil {
			return nil
		}
		message := fmt.Sprintf("Hardware %s may not netboot, so its power is left alone: set its allowPXE, or make the Workflow again with toggleAllowNetboot", hardware.Name)
		setCondition(&workflow.Status, tinkv1.BootJobSetupFailed, metav1.ConditionTrue, "NetbootNotAllowed", message)
		return r.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Power, Kind: timeline.Warning, Detail: message})
	}
	r.netbooted.forget(workflow.Status.AgentID)
	err := r.client.Create(ctx, &bmcv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: workflow.Namespace, Name: plan.name,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(workflow, tinkv1.GroupVersion.WithKind("Workflow"))},
		},
		Spec: bmcv1.JobSpec{MachineRef: bmcv1.MachineRef{Namespace: workflow.Namespace, Name: hardware.Spec.BMCRef.Name}, Tasks: plan.actions},
	})
	if apierrors.IsInvalid(err) {
		err = r.failBoot(ctx, workflow, tinkv1.BootJobSetupFailed, err.Error())
	}
	return err
}

func (r *reconciler) failBoot(ctx context.Context, workflow *tinkv1.Workflow, condition, message string) error {
	workflow.Status.State = tinkv1.WorkflowStateFailed
	if _, action := current(&workflow.Status); action != nil {
		// Users look for a failure's reason at the first action that is not done.
		action.Message = protocol.Clip("not started: " + message)
	}
	setCondition(&workflow.Status, condition, metav1.ConditionTrue, "Error", message)
	return r.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Power, Kind: timeline.Failed, Detail: message})
}

// deleteJobs stops what a BMC has yet to do for the Workflow.
func (r *reconciler) deleteJobs(ctx context.Context, workflow *tinkv1.Workflow) error {
	for name := range workflow.Status.BootOptions.Jobs {
		job := &bmcv1.Job{}
		err := r.live.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: name}, job)
		if err == nil && metav1.IsControlledBy(job, workflow) {
			err = r.client.Delete(ctx, job, client.Preconditions{UID: &job.UID})
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
