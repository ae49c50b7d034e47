package workflows

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// maxHostKeys is more than there are kinds of key.
const maxHostKeys = 8

func (srv *agentServer) output(_ context.Context, s session, in protocol.Output) (nothing, error) {
	if !isOpen(s.workflow) {
		return nothing{}, errUnknownAgent
	}
	srv.record(s, timeline.Event{Stage: timeline.Agent, Kind: timeline.Output, Detail: in.Text})
	return nothing{}, nil
}

// firstBoot takes news from the installed OS. The outcome is stored, since a
// resumed run must know it, and it ends the token's life.
func (srv *agentServer) firstBoot(ctx context.Context, s session, in protocol.FirstBoot) (nothing, error) {
	status := &s.workflow.Status
	condition := status.Condition(tinkv1.FirstBootSucceeded)
	if condition != nil && condition.Time != nil {
		if string(in.Outcome) == condition.Reason {
			// The reporter missed the answer.
			return nothing{}, nil
		}
		return nothing{}, errUnknownAgent
	}
	var events []timeline.Event
	changed := condition == nil || in.Outcome != ""
	if condition == nil {
		// The machine may have lost power between its last action and the report of it.
		if task, _ := s.turn(); task != nil && s.installID(task) == s.seededInstall() {
			if err := srv.ledger.rememberInstall(ctx, s, task); err != nil {
				return nothing{}, err
			}
			endTask(status, "the installed OS has started", time.Now())
		}
		status.Conditions = append(status.Conditions, tinkv1.WorkflowCondition{Type: tinkv1.FirstBootSucceeded, Status: metav1.ConditionUnknown})
		condition = status.Condition(tinkv1.FirstBootSucceeded)
		events = append(events, timeline.Event{Stage: timeline.OS, Detail: "the installed OS is up"})
	}
	if in.Output != "" {
		events = append(events, timeline.Event{Stage: timeline.OS, Kind: timeline.Output, Detail: in.Output})
	}
	if in.Outcome != "" {
		if err := srv.storeHostKeys(ctx, s, in.HostKeys); err != nil {
			return nothing{}, err
		}
		events = append(events, conclude(condition, in.Outcome, protocol.Clip(s.presentable(in.Message))))
	}
	if changed {
		if err := srv.client.Status().Update(ctx, s.workflow); err != nil {
			return nothing{}, err
		}
	}
	for _, event := range events {
		srv.record(s, event)
	}
	return nothing{}, nil
}

// storeHostKeys replaces the machine's SSH host keys. It keeps nothing of a line but
// its key, since the machine wrote it and ssh will read it.
func (srv *agentServer) storeHostKeys(ctx context.Context, s session, lines []string) error {
	var keys []string
	for _, line := range lines[:min(len(lines), maxHostKeys)] {
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			keys = append(keys, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))))
		}
	}
	hardware, err := srv.hardwareOfAgent(ctx, s)
	if err != nil || slices.Equal(hardware.Status.SSHHostKeys, keys) {
		return client.IgnoreNotFound(err)
	}
	hardware.Status.SSHHostKeys = keys
	return srv.client.Status().Update(ctx, hardware)
}

func conclude(condition *tinkv1.WorkflowCondition, outcome protocol.Outcome, message string) timeline.Event {
	condition.Reason, condition.Message, condition.Time = string(outcome), message, new(metav1.Now())
	event := timeline.Event{Stage: timeline.Kubeadm, Detail: message}
	switch outcome {
	case protocol.Succeeded:
		condition.Status = metav1.ConditionTrue
	case protocol.Failed:
		condition.Status, event.Kind = metav1.ConditionFalse, timeline.Failed
	default:
		event.Kind = timeline.Warning
	}
	return event
}
