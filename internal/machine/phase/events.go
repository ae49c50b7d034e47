package phase

import (
	"fmt"
	"net"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/installer/installtemplate"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// EventOf returns an event for the machine's timeline.
func EventOf(hardware *tinkv1.Hardware, stage timeline.Stage, kind timeline.Kind, detail string) timeline.Event {
	event := timeline.Event{Namespace: hardware.Namespace, Machine: hardware.Name, Stage: stage, Kind: kind, Detail: detail}
	if macs := MACs(hardware); len(macs) > 0 {
		event.MAC, _ = net.ParseMAC(macs[0]) // MACs has parsed it.
	}
	return event
}

// Standing returns the event from which the machine's timeline for a Workflow starts, as Tracker.Expect takes it.
func Standing(hardware *tinkv1.Hardware, workflow *tinkv1.Workflow) timeline.Event {
	event := EventOf(hardware, timeline.Power, timeline.Offered, "")
	event.Workflow = string(workflow.UID)
	if mac, err := net.ParseMAC(workflow.Status.AgentID); err == nil {
		event.MAC = mac
	}
	switch firstBoot := workflow.Status.Condition(tinkv1.FirstBootSucceeded); {
	case !hasSucceeded(workflow):
		event.Detail, event.FromISO = describeStart(hardware, workflow, event.MAC), workflow.Spec.BootOptions.BootMode.UsesISO()
	case firstBoot == nil:
		event.Stage, event.Kind, event.Detail = timeline.Reboot, timeline.Reached, "already installed; waiting for its OS"
	case firstBoot.Status == metav1.ConditionTrue:
		event.Stage, event.Kind, event.Detail = timeline.Kubeadm, timeline.Reached, firstBoot.Message
	default:
		event.Stage, event.Kind, event.Detail = timeline.OS, timeline.Reached, "the installed OS has started"
	}
	return event
}

// describeStart asks for the machine to be started, and says which disks it stands to lose.
// Those are the ones that the template names, which need not be the row's.
func describeStart(hardware *tinkv1.Hardware, workflow *tinkv1.Workflow, mac net.HardwareAddr) string {
	machine, tasks := fmt.Sprintf("%s (%s)", hardware.Name, mac), tasksOn(workflow, hardware)
	from := "the network"
	if mode := workflow.Spec.BootOptions.BootMode; mode.MountsISO() {
		from = "a virtual CD"
	} else if mode.UsesISO() {
		from = "the stick that `ingot generate iso " + hardware.Name + "` writes"
	}
	// A Workflow that runs on several machines is under way before the later ones have had their turn.
	if workflow.Status.State == tinkv1.WorkflowStateRunning && slices.ContainsFunc(tasks, hasEnrolled) {
		return "its workflow was under way, and goes on by itself if the machine is still running. " +
			"If not, power on " + machine + " now, and have it boot from " + from
	}
	start := "power on " + machine + " now, or restart it, and have it boot from " + from
	if workflow.Spec.BootOptions.StartsByBMC() && workflow.Spec.HardwareRef == hardware.Name {
		start = "its BMC starts " + machine + " from " + from
	}
	disks := installtemplate.ErasedDisks(tasks)
	if len(disks) == 0 {
		return start + "; its template's own programs may erase any of its disks"
	}
	return start + "; its " + DescribeDisks(disks) + " will be erased"
}

func hasEnrolled(task tinkv1.Task) bool { return task.TokenDigest != "" }

// DescribeDisks names one or more disks after "the" or "its".
func DescribeDisks(names []string) string {
	switch {
	case len(names) > 1:
		return "disks " + strings.Join(names, " and ")
	case names[0] == "auto":
		return "only disk"
	}
	return "disk " + names[0]
}

// farewell says why the machine is no longer expected for a Workflow, which is nil if it is gone.
// It leaves a failure to the engine, and a node to the Cluster's controller.
func farewell(hardware *tinkv1.Hardware, workflow *tinkv1.Workflow) []timeline.Event {
	say := func(stage timeline.Stage, kind timeline.Kind, detail string) []timeline.Event {
		return []timeline.Event{EventOf(hardware, stage, kind, detail)}
	}
	if workflow == nil {
		return say(timeline.Action, timeline.Idle, "its workflow has been deleted")
	}
	name := "the workflow " + workflow.Name
	hold, missing := workflow.Status.Condition(tinkv1.Waiting), workflow.Status.Condition(tinkv1.DiskMissing)
	switch {
	case hold != nil && workflow.Status.State == "":
		// The end of the attempt also ends its warnings, which may include the engine's about this hold.
		warning := EventOf(hardware, timeline.Power, timeline.Warning, hold.Message)
		return append(say(timeline.Action, timeline.Idle, name+" is held"), warning)
	case isDisabled(workflow) && !hasEnded(workflow):
		return say(timeline.Action, timeline.Idle, name+" is disabled")
	case ordererOf(workflow) != "":
		return nil
	case workflow.Status.State == tinkv1.WorkflowStateRunning:
		return say(timeline.Action, timeline.Idle, name+" goes on with another machine")
	case !hasSucceeded(workflow):
		return nil
	case !isWipeOrder(workflow, hardware):
		return say(timeline.Ready, timeline.Reached, name+" has succeeded")
	case missing != nil:
		return say(timeline.Action, timeline.Idle, "the wipe has ended, but did not find "+missing.Message)
	}
	return say(timeline.Power, timeline.Reached, "erased, and free for another use")
}
