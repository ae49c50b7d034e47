package workflows

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	// installsAnnotation on a Hardware lists the installs that this state saw
	// finish on it. One that it only ordered is not among them: an old copy of the
	// state would take that for leave to erase a node that has worked ever since.
	installsAnnotation = "ingot/installs"
	// rememberedInstalls is enough for one on each of a machine's disks.
	rememberedInstalls = 32
)

// installID is what a task leaves on the disk that it installs.
func (s session) installID(task *tinkv1.Task) string { return string(s.workflow.UID) + "/" + task.ID }

// seededInstall returns the id of the install that gave this machine's OS its first-boot token.
func (s session) seededInstall() string {
	for _, task := range slices.Backward(s.workflow.Status.Tasks) {
		if task.AgentID == s.mac.String() && anyOrder(&task, task.Actions, func(a protocol.Action) bool { return a.Builtin() == protocol.ActionSeed }) {
			return s.installID(&task)
		}
	}
	return ""
}

func anyOrder(task *tinkv1.Task, actions []tinkv1.Action, is func(protocol.Action) bool) bool {
	return slices.ContainsFunc(actions, func(action tinkv1.Action) bool { return is(orderOf(task, &action)) })
}

func isLast(task *tinkv1.Task, action *tinkv1.Action) bool {
	return action.ID == task.Actions[len(task.Actions)-1].ID
}

// finishes tells whether the task's disks are as they will stay once action is done.
func finishes(task *tinkv1.Task, action *tinkv1.Action) bool {
	i := slices.IndexFunc(task.Actions, func(a tinkv1.Action) bool { return a.ID == action.ID })
	return !anyOrder(task, task.Actions[i+1:], func(a protocol.Action) bool { return !a.Leaves() })
}

func (e *Engine) knownInstalls(ctx context.Context, s session) ([]string, error) {
	hardware, err := e.hardwareOfAgent(ctx, s)
	return strings.Fields(hardware.Annotations[installsAnnotation]), client.IgnoreNotFound(err)
}

func (e *Engine) rememberInstall(ctx context.Context, s session, task *tinkv1.Task) error {
	if !anyOrder(task, task.Actions, protocol.Action.WritesImage) {
		return nil
	}
	hardware, err := e.hardwareOfAgent(ctx, s)
	known := strings.Fields(hardware.Annotations[installsAnnotation])
	if err != nil || slices.Contains(known, s.installID(task)) {
		return client.IgnoreNotFound(err)
	}
	known = append(known[max(0, len(known)+1-rememberedInstalls):], s.installID(task))
	metav1.SetMetaDataAnnotation(&hardware.ObjectMeta, installsAnnotation, strings.Join(known, " "))
	return e.client.Update(ctx, hardware)
}
