package phase

import (
	"path"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// isAdmitted tells whether the engine has let the Workflow at its machines. One that is held has no state,
// and the copy of one that ran elsewhere has done nothing here.
func isAdmitted(workflow *tinkv1.Workflow) bool {
	status := &workflow.Status
	return status.State != "" && !isDisabled(workflow) && status.Condition(tinkv1.Imported) == nil
}

func isDisabled(workflow *tinkv1.Workflow) bool { return ptr.Deref(workflow.Spec.Disabled, false) }

func hasSucceeded(workflow *tinkv1.Workflow) bool {
	return workflow.Status.State == tinkv1.WorkflowStateSuccess
}

func hasEnded(workflow *tinkv1.Workflow) bool {
	state := workflow.Status.State
	return hasSucceeded(workflow) || state == tinkv1.WorkflowStateFailed || state == tinkv1.WorkflowStateTimeout
}

// ordererOf returns the name of the TinkerbellMachine that the Workflow installs. It is empty for a user's, and for a wipe.
func ordererOf(workflow *tinkv1.Workflow) string {
	for _, owner := range workflow.OwnerReferences {
		if owner.Kind == "TinkerbellMachine" {
			return owner.Name
		}
	}
	return ""
}

func isWipeOrder(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) bool {
	return client.ObjectKeyFromObject(workflow) == WipeOrder(hardware)
}

// isWipe tells whether the Workflow erases the machine and writes no image to it.
func isWipe(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) bool {
	wipes := isWipeOrder(workflow, hardware)
	for _, task := range tasksOn(workflow, hardware) {
		for _, action := range task.Actions {
			image, _, _ := strings.Cut(action.Image, "@")
			switch name, _, _ := strings.Cut(path.Base(image), ":"); name {
			case "image2disk", "oci2disk", "qemuimg2disk":
				return false
			case "wipe-disk":
				wipes = true
			}
		}
	}
	return wipes
}

// tasksOn returns the tasks that this machine runs. A Workflow may have others for other machines.
func tasksOn(workflow *tinkv1.Workflow, hardware *tinkv1.Hardware) []tinkv1.Task {
	macs := MACs(hardware)
	return slices.DeleteFunc(slices.Clone(workflow.Status.Tasks), func(task tinkv1.Task) bool {
		return !slices.Contains(macs, task.AgentID)
	})
}

// workersOf returns the MACs of the machines that the Workflow runs on, or waits for.
func workersOf(workflow *tinkv1.Workflow) []string {
	var macs []string
	if workflow.Status.AgentID != "" {
		macs = append(macs, workflow.Status.AgentID)
	}
	for _, task := range workflow.Status.Tasks {
		if !slices.Contains(macs, task.AgentID) {
			macs = append(macs, task.AgentID)
		}
	}
	return macs
}
