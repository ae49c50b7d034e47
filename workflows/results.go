package workflows

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// result stores an action's outcome. Its answer is the agent's leave to go on, and to reboot.
func (srv *agentServer) result(ctx context.Context, s session, in protocol.Result) (nothing, error) {
	srv.reporting.Store(s.workflow.UID, true)
	defer srv.reporting.Delete(s.workflow.UID)
	var err error
	switch _, action := s.turn(); {
	case action == nil || action.ID != in.ActionID || action.State != tinkv1.WorkflowStateRunning:
		if !s.hasStored(in.ActionID, outcomeOf(in)) {
			err = refusef("action %q of this machine is not running", in.ActionID)
		}
	case outcomeOf(in) == tinkv1.WorkflowStateSuccess:
		err = srv.storeSuccess(ctx, s, in)
	default:
		err = srv.storeFailure(ctx, s, in)
	}
	if err != nil {
		return nothing{}, err
	}
	return nothing{}, srv.endNetbootOrFindGone(ctx, s.workflow)
}

func outcomeOf(result protocol.Result) tinkv1.WorkflowState {
	switch {
	case result.TimedOut:
		return tinkv1.WorkflowStateTimeout
	case result.Failed:
		return tinkv1.WorkflowStateFailed
	}
	return tinkv1.WorkflowStateSuccess
}

func (srv *agentServer) storeFailure(ctx context.Context, s session, in protocol.Result) error {
	_, action := s.turn()
	status, message := &s.workflow.Status, protocol.Clip(s.presentable(in.Message))
	if in.Refused {
		setCondition(status, tinkv1.DiskRefused, metav1.ConditionTrue, "NoConsent", message)
	}
	event := timeline.Event{Stage: timeline.Action, Kind: timeline.Failed, Detail: action.Name + ": " + in.Message}
	endAction(status, outcomeOf(in), message, time.Now())
	if err := srv.client.Status().Update(ctx, s.workflow); err != nil {
		return err
	}
	srv.record(s, event)
	return nil
}

func (srv *agentServer) storeSuccess(ctx context.Context, s session, in protocol.Result) error {
	task, action := s.turn()
	order := orderOf(task, action)
	order.Last = isLast(task, action)
	if !in.AlreadyInstalled {
		if err := srv.ledger.forgetErased(ctx, s, task, order); err != nil {
			return err
		}
	}
	if in.AlreadyInstalled || finishes(task, action) {
		if err := srv.ledger.rememberInstall(ctx, s, task); err != nil {
			return err
		}
	}
	status, message := &s.workflow.Status, protocol.Clip(s.presentable(in.Message))
	if in.MissingDisk != "" {
		noteMissingDisk(status, s.presentable(in.MissingDisk))
	}
	if in.AlreadyInstalled {
		endTask(status, message, time.Now())
	} else {
		endAction(status, tinkv1.WorkflowStateSuccess, message, time.Now())
	}

	var news timeline.Event
	switch _, following := s.turn(); {
	case order.Boots() || order.MayReboot() || in.AlreadyInstalled:
		news = timeline.Event{Stage: timeline.Reboot, Detail: "restarting into the installed OS"}
	case srv.awaitsUserData(s):
		news = timeline.Event{Stage: timeline.Action, Detail: waitToJoin, Begins: true}
	case !order.Last && !order.Leaves():
		// The agent asks for it at once, and so one write serves for both. That call still looks for a hold.
		news = timeline.Event{Stage: timeline.Action, Detail: following.Name, Begins: true}
		startAction(status, time.Now())
	}
	if err := srv.client.Status().Update(ctx, s.workflow); err != nil {
		return err
	}
	if news.Detail != "" {
		srv.record(s, news)
	}
	return nil
}

// endNetbootOrFindGone is for a Workflow whose success is stored, and which its owner may so delete at
// any moment. Were the call repeated then, it would be turned away, and its machine not switch itself off.
func (srv *agentServer) endNetbootOrFindGone(ctx context.Context, workflow *tinkv1.Workflow) error {
	return client.IgnoreNotFound(conflict.Retry(retry.DefaultRetry, func() error {
		err := srv.endNetboot(ctx, workflow)
		if !apierrors.IsConflict(err) {
			return err
		}
		key := client.ObjectKeyFromObject(workflow)
		workflow = &tinkv1.Workflow{}
		return cmp.Or(srv.live.Get(ctx, key, workflow), err)
	}))
}

func (s session) hasStored(actionID string, outcome tinkv1.WorkflowState) bool {
	return slices.ContainsFunc(s.workflow.Status.Tasks, func(task tinkv1.Task) bool {
		return task.AgentID == s.mac.String() && slices.ContainsFunc(task.Actions, func(action tinkv1.Action) bool {
			return action.ID == actionID && action.State == outcome
		})
	})
}
