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
func (r *reconciler) preparingJob(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) bootJob {
	job := r.firstJob(workflow, hardware)
	job.name = retryJobName(job.name, retriesOf(workflow, job.name))
	return job
}

func (r *reconciler) firstJob(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) bootJob {
	efi := slices.ContainsFunc(hardware.Spec.Interfaces, func(nic tinkv1.Interface) bool { return nic.DHCP != nil && nic.DHCP.UEFI })
	switch options := workflow.Spec.BootOptions; options.BootMode {
	case tinkv1.BootModeCustomboot:
		return bootJob{"customboot-preparing-" + workflow.Name, options.CustombootConfig.PreparingActions}
	case tinkv1.BootModeIsoboot, tinkv1.BootModeISO:
		return bootJob{"iso-mount-" + workflow.Name, []bmcv1.Action{
			{PowerAction: new(bmcv1.PowerHardOff)},
			{VirtualMediaAction: &bmcv1.VirtualMediaAction{Kind: virtualCD, MediaURL: r.isoURLOf(workflow, hardware), ForWorkflow: true}},
			{BootDevice: &bmcv1.BootDeviceConfig{Device: bmcv1.CDROM, EFIBoot: efi}},
			{PowerAction: new(bmcv1.PowerOn)},
		}}
	case tinkv1.BootModeNetboot:
		return bootJob{"netboot-" + workflow.Name, []bmcv1.Action{
			{PowerAction: new(bmcv1.PowerHardOff)},
			{BootDevice: &bmcv1.BootDeviceConfig{Device: bmcv1.PXE, EFIBoot: efi}},
			{PowerAction: new(bmcv1.PowerOn)},
		}}
	}
	return bootJob{}
}

const virtualCD = "CD"

// isoURLOf returns "" if there is no ISO for the machine.
func (r *reconciler) isoURLOf(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) string {
	mac := bootMAC(hardware)
	if given := workflow.Spec.BootOptions.ISOURL; given != "" || mac == nil || r.isoURL == nil {
		return given
	}
	return r.isoURL(mac)
}

func postJob(workflow *tinkv1.Workflow) bootJob {
	switch options := workflow.Spec.BootOptions; {
	case options.BootMode == tinkv1.BootModeCustomboot:
		return bootJob{"customboot-post-" + workflow.Name, options.CustombootConfig.PostActions}
	case options.BootMode.MountsISO():
		return bootJob{"iso-eject-" + workflow.Name, []bmcv1.Action{{VirtualMediaAction: &bmcv1.VirtualMediaAction{Kind: virtualCD}}}}
	}
	return bootJob{}
}

// checkBootMode tells why a Workflow's bootMode cannot work.
func (r *reconciler) checkBootMode(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) error {
	switch mode := workflow.Spec.BootOptions.BootMode; {
	case mode == "" || mode == tinkv1.BootModeStick:
		return nil
	case workflow.Spec.HardwareRef == "":
		return fmt.Errorf("bootMode %s needs a hardwareRef, to find the BMC", mode)
	case hardware.Spec.BMCRef == nil:
		return fmt.Errorf("bootMode %s needs a BMC, and Hardware %s has no bmcRef: add one, or leave bootMode out and power the machine on by hand", mode, hardware.Name)
	case mode.MountsISO() && r.isoURLOf(workflow, hardware) == "":
		return fmt.Errorf("bootMode %s needs an isoURL, since this Ingot serves no ISO for Hardware %s", mode, hardware.Name)
	case !r.hasJobs:
		return errors.New("bootMode needs the bmc.tinkerbell.org kinds, which this store lacks: install their CRDs and start Ingot again")
	}
	return nil
}

// planJobs lists the Workflow's Jobs in its status, where endAction sees that one is still to come.
func (r *reconciler) planJobs(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) {
	before := r.preparingJob(workflow, hardware)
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
	plan, next := r.preparingJob(workflow, hardware), tinkv1.WorkflowStatePending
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
		message := "Job " + plan.name + ": " + job.Status.Conditions.Get(bmcv1.Failed).Message
		if next != tinkv1.WorkflowStateSuccess || !workflow.Spec.BootOptions.BootMode.MountsISO() {
			return r.failBoot(ctx, workflow, tinkv1.BootJobFailed, message)
		}
		// The machine is installed all the same, and the eject is tried again.
		status.State = next
		return r.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Power, Kind: timeline.Warning, Detail: message})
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

// errNotServedYet has the Workflow looked at again, since a BMC reads its ISO as it mounts that.
var errNotServedYet = errors.New("the machine's ISO is not served yet")

// startJob makes the Job. Its owner reference, and not the status, tells a later
// run of Ingot that it was made.
func (r *reconciler) startJob(ctx context.Context, workflow *tinkv1.Workflow, hardware *tinkv1.Hardware, plan bootJob) error {
	options := workflow.Spec.BootOptions
	bootsHookOS := workflow.Status.State == tinkv1.WorkflowStatePreparing && options.BootMode != tinkv1.BootModeCustomboot
	if bootsHookOS && !slices.ContainsFunc(hardware.Spec.Interfaces, allowsNetboot) {
		if workflow.Status.Condition(tinkv1.BootJobSetupFailed) != nil {
			return nil
		}
		message := fmt.Sprintf("Hardware %s may not netboot, so its power is left alone: set its allowPXE, or make the Workflow again with toggleAllowNetboot", hardware.Name)
		setCondition(&workflow.Status, tinkv1.BootJobSetupFailed, metav1.ConditionTrue, "NetbootNotAllowed", message)
		return r.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Power, Kind: timeline.Warning, Detail: message})
	}
	if bootsHookOS && options.BootMode.MountsISO() && r.servesISO != nil && !r.servesISO(bootMAC(hardware)) {
		return errNotServedYet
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
