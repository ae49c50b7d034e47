package phase

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

const (
	mac = "02:00:00:00:00:01"

	pending, running  = tinkv1.WorkflowStatePending, tinkv1.WorkflowStateRunning
	succeeded, failed = tinkv1.WorkflowStateSuccess, tinkv1.WorkflowStateFailed
)

// changed applies changes to value.
func changed[T any](value *T, changes []func(*T)) *T {
	for _, change := range changes {
		change(value)
	}
	return value
}

func machine(stored tinkv1.Phase, changes ...func(*tinkv1.Hardware)) *tinkv1.Hardware {
	return changed(&tinkv1.Hardware{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "m", UID: "uid"},
		Spec:       tinkv1.HardwareSpec{Interfaces: []tinkv1.Interface{{DHCP: &tinkv1.DHCP{MAC: mac}}}},
		Status:     tinkv1.HardwareStatus{Phase: stored},
	}, changes)
}

func claimed(h *tinkv1.Hardware) { h.Labels = map[string]string{tinkv1.OwnerNameLabel: "owner"} }

func provisioned(h *tinkv1.Hardware) {
	claimed(h)
	h.Annotations = map[string]string{tinkv1.ProvisionedAnnotation: "true"}
}

func holding(workflow, cluster string) func(*tinkv1.Hardware) {
	return func(h *tinkv1.Hardware) {
		h.Status.Installs = []tinkv1.Install{{ID: workflow + "/1", Cluster: cluster, Finished: true}}
	}
}

func workflow(state tinkv1.WorkflowState, changes ...func(*tinkv1.Workflow)) *tinkv1.Workflow {
	w := &tinkv1.Workflow{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "w", UID: "w"},
		Spec:       tinkv1.WorkflowSpec{HardwareRef: "m"},
		Status:     tinkv1.WorkflowStatus{State: state, AgentID: mac},
	}
	runs("image2disk")(w)
	return changed(w, changes)
}

func runs(images ...string) func(*tinkv1.Workflow) {
	return func(w *tinkv1.Workflow) {
		task := tinkv1.Task{AgentID: w.Status.AgentID, Environment: map[string]string{"DEST_DISK": "/dev/sda"}}
		for _, image := range images {
			task.Actions = append(task.Actions, tinkv1.Action{Image: image})
		}
		w.Status.Tasks = []tinkv1.Task{task}
	}
}

func has(condition string, status metav1.ConditionStatus) func(*tinkv1.Workflow) {
	return func(w *tinkv1.Workflow) {
		w.Status.SetCondition(tinkv1.WorkflowCondition{Type: condition, Status: status, Message: "because"})
	}
}

func ordered(w *tinkv1.Workflow) {
	w.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "TinkerbellMachine", Name: "owner", UID: "owner"}}
}

func disabled(w *tinkv1.Workflow) { w.Spec.Disabled = new(true) }

func TestNext(t *testing.T) {
	const (
		available, isClaimed, node = tinkv1.PhaseAvailable, tinkv1.PhaseClaimed, tinkv1.PhaseNode
		installing, installed      = tinkv1.PhaseInstalling, tinkv1.PhaseInstalled
		released, wiping, broken   = tinkv1.PhaseReleased, tinkv1.PhaseWiping, tinkv1.PhaseFailed
	)
	of := func(hardware *tinkv1.Hardware, workflows ...*tinkv1.Workflow) facts {
		return facts{hardware: hardware, workflows: workflows}
	}
	joined := func(f facts) facts {
		f.joined = true
		return f
	}
	held, badBoot := has(tinkv1.Waiting, "True"), has(tinkv1.FirstBootSucceeded, "False")
	nodeData, ownInstall := holding("gone", "edge"), holding("w", "")
	for name, test := range map[string]struct {
		facts facts
		want  tinkv1.Phase
	}{
		"a new row":                    {of(machine(available)), available},
		"a claim":                      {of(machine(available, claimed)), isClaimed},
		"an ordered install":           {of(machine(isClaimed, claimed), workflow(pending, ordered)), installing},
		"an install not yet noted":     {of(machine(installing, claimed), workflow(succeeded, ordered)), installing},
		"a failed install":             {of(machine(installing, claimed), workflow(failed, ordered)), broken},
		"a failed install, deleted":    {of(machine(broken, claimed)), isClaimed},
		"a finished install":           {of(machine(installing, provisioned), workflow(succeeded, ordered)), installed},
		"a failed first boot":          {of(machine(installed, provisioned), workflow(succeeded, ordered, badBoot)), broken},
		"one that joined all the same": {joined(of(machine(broken, provisioned), workflow(succeeded, ordered, badBoot))), node},
		"an OS that never calls":       {joined(of(machine(installed, provisioned))), node},
		"a node whose Machine is gone": {of(machine(node, provisioned)), node},
		"a release":                    {of(machine(node, nodeData)), released},
		"a release before any write":   {of(machine(installing), workflow(pending, ordered)), available},
		"a user's on a claim":          {of(machine(isClaimed, claimed), workflow(failed)), isClaimed},
		"a user's Workflow":            {of(machine(available), workflow(pending)), installing},
		"one that a BMC starts":        {of(machine(available), workflow(tinkv1.WorkflowStatePreparing)), installing},
		"its success":                  {of(machine(installing, ownInstall), workflow(succeeded)), installed},
		"one that wrote no image":      {of(machine(installing), workflow(succeeded)), available},
		"its time-out":                 {of(machine(installing, nodeData), workflow(tinkv1.WorkflowStateTimeout)), broken},
		"its failed first boot":        {of(machine(installed, ownInstall), workflow(succeeded, badBoot)), broken},
		"a success after a failure":    {of(machine(broken, ownInstall), workflow(failed), workflow(succeeded)), installed},
		"a failure before a cluster":   {of(machine(node, nodeData), workflow(failed)), released},
		"a deleted Workflow":           {of(machine(installing)), available},
		"a held Workflow":              {of(machine(released, nodeData), workflow("", held)), released},
		"a held one after a failure":   {of(machine(broken), workflow(failed), workflow("", held)), broken},
		"a disabled Workflow":          {of(machine(installing), workflow(running, disabled)), available},
		"a copy of a failed one":       {of(machine(available), workflow(failed, has(tinkv1.Imported, "True"))), available},
		"a wipe":                       {of(machine(released, nodeData), workflow(pending, runs("hub/wipe-disk:v1", "poweroff"))), wiping},
		"a wipe before an image":       {of(machine(available), workflow(running, runs("wipe-disk", "oci2disk"))), installing},
		"a finished wipe":              {of(machine(wiping), workflow(succeeded, runs("wipe-disk"))), available},
	} {
		got := next(test.facts)
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
		test.facts.hardware.Status.Phase = got
		if read, again := Of(test.facts.hardware), next(test.facts); read != got || again != got {
			t.Errorf("%s: once %s is stored it reads as %s, and goes on to %s", name, got, read, again)
		}
	}
}
