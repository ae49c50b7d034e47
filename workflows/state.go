package workflows

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// isOpen tells whether an agent may work on the Workflow.
func isOpen(workflow *tinkv1.Workflow) bool {
	state := workflow.Status.State
	return !isDisabled(workflow) && (state == tinkv1.WorkflowStatePending || state == tinkv1.WorkflowStateRunning)
}

func isDisabled(workflow *tinkv1.Workflow) bool {
	return workflow.Spec.Disabled != nil && *workflow.Spec.Disabled
}

// current returns the first action that has not succeeded, or nils.
func current(status *tinkv1.WorkflowStatus) (*tinkv1.Task, *tinkv1.Action) {
	for i := range status.Tasks {
		task := &status.Tasks[i]
		for j := range task.Actions {
			if task.Actions[j].State != tinkv1.WorkflowStateSuccess {
				return task, &task.Actions[j]
			}
		}
	}
	return nil, nil
}

// restartTask makes the current task begin again under a new token. What its
// earlier actions left in the machine's memory went with the last boot.
func restartTask(status *tinkv1.WorkflowStatus, tokenDigest string) {
	endWaiting(status)
	task, _ := current(status)
	for i := range task.Actions {
		action := &task.Actions[i]
		action.State = tinkv1.WorkflowStatePending
		action.ExecutionStart, action.ExecutionStop, action.ExecutionDuration, action.Message = nil, nil, "", ""
	}
	for i := range status.Tasks {
		if status.Tasks[i].AgentID == task.AgentID {
			status.Tasks[i].TokenDigest = tokenDigest
		}
	}
}

// startAction marks the current action as running.
func startAction(status *tinkv1.WorkflowStatus, now time.Time) {
	task, action := current(status)
	action.State, action.ExecutionStart = tinkv1.WorkflowStateRunning, &metav1.Time{Time: now}
	status.State = tinkv1.WorkflowStateRunning
	if status.GlobalExecutionStop == nil && status.GlobalTimeout > 0 {
		status.GlobalExecutionStop = &metav1.Time{Time: now.Add(time.Duration(status.GlobalTimeout) * time.Second)}
	}
	status.CurrentState = currentState(task, action)
}

// endAction gives the current action its outcome, and moves the Workflow on.
func endAction(status *tinkv1.WorkflowStatus, outcome tinkv1.WorkflowState, message string, now time.Time) {
	task, action := current(status)
	action.State, action.Message, action.ExecutionStop = outcome, message, &metav1.Time{Time: now}
	if action.ExecutionStart != nil {
		action.ExecutionDuration = now.Sub(action.ExecutionStart.Time).Truncate(time.Second).String()
	}
	status.CurrentState = currentState(task, action)
	switch next, _ := current(status); {
	case next != nil && outcome == tinkv1.WorkflowStateSuccess:
		status.AgentID = next.AgentID
	case next == nil && awaitsJob(status):
		status.State = tinkv1.WorkflowStatePost
	default:
		status.State = outcome
		endWaiting(status)
	}
}

func awaitsJob(status *tinkv1.WorkflowStatus) bool {
	for _, job := range status.BootOptions.Jobs {
		if !job.Complete {
			return true
		}
	}
	return false
}

// endTask takes what is left of the current task for done.
func endTask(status *tinkv1.WorkflowStatus, proof string, now time.Time) {
	ending, _ := current(status)
	for task := ending; task == ending; task, _ = current(status) {
		endAction(status, tinkv1.WorkflowStateSuccess, proof, now)
	}
}

func currentState(task *tinkv1.Task, action *tinkv1.Action) *tinkv1.CurrentState {
	return &tinkv1.CurrentState{
		AgentID: task.AgentID, TaskID: task.ID, TaskName: task.Name,
		ActionID: action.ID, ActionName: action.Name, State: action.State,
	}
}
