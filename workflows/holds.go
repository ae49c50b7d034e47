package workflows

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// The reasons of the condition Waiting.
const (
	reasonClaimed    = "HardwareClaimed"
	reasonReleased   = "HardwareJustReleased"
	reasonNotClaimed = "HardwareNotClaimed"
	reasonNotAllowed = "WorkflowNotAllowed"
	// reasonWrongHardware fails a Workflow, since no change to a machine would mend it.
	reasonWrongHardware = "WrongHardware"
)

// reclaimTime is how long a cluster has to claim again a machine that it has released, as it does to reinstall one.
const reclaimTime = 30 * time.Second

// hold is why a Workflow must leave its machines alone: their power, their allowPXE and their disks.
type hold struct {
	reason, message string
	// mac is that of the machine in question.
	mac string
}

// findHold returns nil if a rendered Workflow may go on. Every step that touches a machine asks it first.
// from reads the Hardware and its claim, and must be the store itself where a machine is about to be touched.
func (e *Engine) findHold(ctx context.Context, from client.Reader, workflow *tinkv1.Workflow) (*hold, error) {
	own, err := hardwareOf(ctx, from, workflow)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// A cluster replaces its own Workflow when a machine's MAC is corrected.
	if state := workflow.Status.State; state == tinkv1.WorkflowStatePending && !isClusters(workflow) {
		if err := e.checkHardwareRef(ctx, &workflow.Status, own); err != nil {
			return &hold{reasonWrongHardware, err.Error(), workflow.Status.AgentID}, nil //nolint:nilerr // The fault is the Workflow's.
		}
	}
	for _, mac := range machinesAhead(workflow) {
		listed, err := e.hardwareWithMAC(ctx, from, mac, own)
		if err != nil {
			return nil, err
		}
		for _, hardware := range listed {
			if found, err := e.holdOn(ctx, from, workflow, hardware, mac); found != nil || err != nil {
				return found, err
			}
		}
	}
	return nil, nil
}

// machinesAhead returns the MACs of the machines that the Workflow has yet to touch.
func machinesAhead(workflow *tinkv1.Workflow) (macs []string) {
	for _, task := range workflow.Status.Tasks {
		isDone := len(task.Actions) > 0 && task.Actions[len(task.Actions)-1].State == tinkv1.WorkflowStateSuccess
		if (!isDone || workflow.Status.State == tinkv1.WorkflowStatePost) && !slices.Contains(macs, task.AgentID) {
			macs = append(macs, task.AgentID)
		}
	}
	return macs
}

func (e *Engine) holdOn(ctx context.Context, from client.Reader, workflow *tinkv1.Workflow,
	hardware *tinkv1.Hardware, mac string,
) (*hold, error) {
	machine, err := e.claimant(ctx, from, hardware)
	name := client.ObjectKeyFromObject(hardware)
	isOwn := name == client.ObjectKey{Namespace: workflow.Namespace, Name: workflow.Spec.HardwareRef}
	switch {
	case err != nil:
		return nil, err
	case machine != nil && !isFirstInstall(workflow, hardware, machine):
		message := fmt.Sprintf("Hardware %s belongs to %s, and is left alone until it is released", name, describeClaimant(machine))
		return &hold{reasonClaimed, message, mac}, nil
	case machine == nil && isOwn && isClusters(workflow):
		message := fmt.Sprintf("the Workflow was made for a cluster's machine, which has not claimed Hardware %s: delete the Workflow", name)
		return &hold{reasonNotClaimed, message, mac}, nil
	case !hardware.AllowsWorkflow(mac):
		message := fmt.Sprintf("Hardware %s has allowWorkflow: false, and is left alone until that is true", name)
		return &hold{reasonNotAllowed, message, mac}, nil
	}
	return nil, nil
}

// findReclaim holds a Workflow that has waited behind a cluster a little longer, if that cluster goes on.
// It returns how long. Otherwise it would start to erase a machine that is free only between two Machines.
func (e *Engine) findReclaim(ctx context.Context, stored *tinkv1.WorkflowStatus) (*hold, time.Duration, error) {
	waiting, left := stored.Condition(tinkv1.Waiting), reclaimTime
	switch {
	case waiting == nil || waiting.Time == nil:
		return nil, 0, nil
	case waiting.Reason == reasonReleased:
		left -= time.Since(waiting.Time.Time)
	case waiting.Reason != reasonClaimed:
		return nil, 0, nil
	}
	listed, err := e.hardwareWithMAC(ctx, e.live, stored.AgentID, &tinkv1.Hardware{})
	if err != nil || left <= 0 {
		return nil, 0, err
	}
	for _, hardware := range listed {
		installs := hardware.Status.Installs
		if len(installs) == 0 || installs[len(installs)-1].Cluster == "" {
			continue
		}
		cluster := &metav1.PartialObjectMetadata{}
		cluster.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("Cluster"))
		err := e.live.Get(ctx, client.ObjectKey{Namespace: hardware.Namespace, Name: installs[len(installs)-1].Cluster}, cluster)
		if client.IgnoreNotFound(err) != nil {
			return nil, 0, err
		}
		if err == nil && cluster.DeletionTimestamp == nil {
			message := fmt.Sprintf("the cluster %s has released Hardware %s, and has %.0f seconds to claim it again",
				cluster.Name, hardware.Name, reclaimTime.Seconds())
			return &hold{reasonReleased, message, stored.AgentID}, left, nil
		}
	}
	return nil, 0, nil
}

// obey stops a Workflow for a hold. One that has not begun waits, and is rendered again afterwards.
// One that has begun fails, since what it did so far may not be there afterwards.
func (e *Engine) obey(ctx context.Context, workflow *tinkv1.Workflow, h *hold) error {
	status := &workflow.Status
	if err := e.deleteJobs(ctx, workflow); err != nil {
		return err
	}
	if h.reason == reasonWrongHardware {
		return e.failRender(ctx, workflow, h.mac, h.message)
	}
	switch status.State {
	case tinkv1.WorkflowStatePost:
		return e.failBoot(ctx, workflow, tinkv1.BootJobFailed, h.message)
	case tinkv1.WorkflowStateRunning:
		message := "stopped, since " + h.message
		endAction(status, tinkv1.WorkflowStateFailed, message, time.Now())
		return e.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Action, Kind: timeline.Warning, Detail: message})
	}
	if old := status.Condition(tinkv1.Waiting); old != nil && old.Message == h.message && status.AgentID == h.mac {
		return nil
	}
	*status = tinkv1.WorkflowStatus{AgentID: h.mac}
	setCondition(status, tinkv1.Waiting, metav1.ConditionTrue, h.reason, h.message)
	detail := fmt.Sprintf("the Workflow %s waits: %s", workflow.Name, h.message)
	return e.storeAndTell(ctx, workflow, timeline.Event{Stage: timeline.Power, Kind: timeline.Warning, Detail: detail})
}

// deleteJobs stops what a BMC has yet to do for the Workflow.
func (e *Engine) deleteJobs(ctx context.Context, workflow *tinkv1.Workflow) error {
	for name := range workflow.Status.BootOptions.Jobs {
		job := &bmcv1.Job{}
		err := e.live.Get(ctx, client.ObjectKey{Namespace: workflow.Namespace, Name: name}, job)
		if err == nil && metav1.IsControlledBy(job, workflow) {
			err = e.client.Delete(ctx, job, client.Preconditions{UID: &job.UID})
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
