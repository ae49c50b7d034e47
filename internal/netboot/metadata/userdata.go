package metadata

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// firstBootWindow is how long an installed OS can fetch its user data again. It
// covers cloud-init's second attempt, and one restart of a server.
const firstBootWindow = 10 * time.Minute

// rebootWindow is how long after its last action a machine can fetch its user data
// for the first time. It runs while Ingot is stopped, or each start would open it again.
const rebootWindow = time.Hour

func (s *Server) userData(r *http.Request, from caller) (string, error) {
	var refusal string
	err := conflict.Retry(retry.DefaultRetry, func() error {
		latest, err := s.latestInstall(r.Context(), from.hardware)
		if err != nil {
			return err
		}
		refusal = latest.refusal(time.Now())
		if from.hardware.Annotations[tinkv1.UserDataAnnotation] == tinkv1.UserDataAlways {
			refusal = ""
		}
		if refusal != "" || !latest.done() || latest.lastTask().UserDataFetched != nil {
			return nil
		}
		// Stored before the answer, so that no stop of Ingot leaves the window open.
		latest.lastTask().UserDataFetched = new(metav1.Now())
		if err := s.options.Store.Status().Update(r.Context(), latest.workflow); err != nil {
			return err
		}
		s.record(from, timeline.Event{Detail: "the installed OS has fetched its user data"})
		return nil
	})
	data := ptr.Deref(from.hardware.Spec.UserData, "")
	if err != nil {
		return "", err
	}
	if refusal == "" {
		s.lastRefusal.Delete(from.hardware.UID)
		return data, nil
	}
	if last, _ := s.lastRefusal.Swap(from.hardware.UID, refusal); last != refusal && data != "" {
		s.record(from, timeline.Event{
			Kind: timeline.Warning, Detail: "asked for its user data, and was refused: " + refusal,
			Advice: []string{fmt.Sprintf("To give it out at any time: kubectl -n %s annotate hardware %s %s=%s",
				from.hardware.Namespace, from.hardware.Name, tinkv1.UserDataAnnotation, tinkv1.UserDataAlways)},
		})
	}
	return "", notFound(refusal)
}

func (s *Server) record(from caller, event timeline.Event) {
	event.Namespace, event.Machine, event.Stage = from.hardware.Namespace, from.hardware.Name, timeline.OS
	event.MAC, _ = net.ParseMAC(from.nic().MAC) // The name is enough for Hardware that has none.
	s.options.Events.Record(event)
}

// install is one machine's part in a Workflow. It is zero for a machine that has none.
type install struct {
	workflow *tinkv1.Workflow
	tasks    []*tinkv1.Task
}

// latestInstall returns the machine's running Workflow, or else its newest. An
// older one must not open the door to user data that is meant for the next.
func (s *Server) latestInstall(ctx context.Context, hardware *tinkv1.Hardware) (install, error) {
	var macs []string
	var all []tinkv1.Workflow
	for _, nic := range hardware.Spec.Interfaces {
		if nic.DHCP == nil || nic.DHCP.MAC == "" {
			continue
		}
		var listed tinkv1.WorkflowList
		err := s.options.Cache.List(ctx, &listed, client.InNamespace(hardware.Namespace),
			client.MatchingFields{workflowByWorker: nic.DHCP.MAC}, client.UnsafeDisableDeepCopy)
		if err != nil {
			return install{}, err
		}
		macs, all = append(macs, nic.DHCP.MAC), append(all, listed.Items...)
	}
	if len(all) == 0 {
		return install{}, nil
	}
	chosen := slices.MaxFunc(all, func(a, b tinkv1.Workflow) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	if i := slices.IndexFunc(all, func(w tinkv1.Workflow) bool { return w.Status.State == tinkv1.WorkflowStateRunning }); i >= 0 {
		chosen = all[i]
	}
	latest := install{workflow: &tinkv1.Workflow{}}
	if err := s.options.Store.Get(ctx, client.ObjectKeyFromObject(&chosen), latest.workflow); err != nil {
		return install{}, client.IgnoreNotFound(err)
	}
	for i, task := range latest.workflow.Status.Tasks {
		if slices.Contains(macs, task.AgentID) {
			latest.tasks = append(latest.tasks, &latest.workflow.Status.Tasks[i])
		}
	}
	return latest, nil
}

func (i install) lastTask() *tinkv1.Task { return i.tasks[len(i.tasks)-1] }

// done tells whether the machine's own tasks have succeeded. Other machines' may still run.
func (i install) done() bool {
	return len(i.tasks) > 0 && allActionsAre(i.lastTask(), tinkv1.WorkflowStateSuccess)
}

func (i install) doneBefore(limit time.Time) bool {
	return i.done() && !slices.ContainsFunc(i.lastTask().Actions, func(action tinkv1.Action) bool {
		return action.ExecutionStop == nil || action.ExecutionStop.After(limit)
	})
}

func allActionsAre(task *tinkv1.Task, state tinkv1.WorkflowState) bool {
	return !slices.ContainsFunc(task.Actions, func(action tinkv1.Action) bool { return action.State != state })
}

// refusal returns why the machine may not have its user data, or "".
func (i install) refusal(now time.Time) string {
	if len(i.tasks) == 0 {
		return "the machine has no Workflow"
	}
	name, status := i.workflow.Name, &i.workflow.Status
	firstBoot, fetched := status.Condition(tinkv1.FirstBootSucceeded), i.lastTask().UserDataFetched
	switch {
	case !slices.ContainsFunc(i.tasks, func(task *tinkv1.Task) bool { return task.NeedsUserData }):
		return fmt.Sprintf("nothing in Workflow %s points at the metadata service", name)
	case allActionsAre(i.tasks[0], tinkv1.WorkflowStatePending):
		return fmt.Sprintf("Workflow %s has not started on this machine", name)
	case !i.done() && status.State != tinkv1.WorkflowStateRunning:
		return fmt.Sprintf("Workflow %s ended as %s", name, status.State)
	// The condition does not say which of several machines has reported.
	case firstBoot != nil && firstBoot.Time != nil && len(i.tasks) == len(status.Tasks):
		return fmt.Sprintf("the first boot after Workflow %s is over", name)
	case fetched != nil && now.Sub(fetched.Time) > firstBootWindow:
		return fmt.Sprintf("the OS from Workflow %s first fetched it more than %.0f minutes ago", name, firstBootWindow.Minutes())
	case fetched == nil && i.doneBefore(now.Add(-rebootWindow)):
		return fmt.Sprintf("Workflow %s ended on this machine more than %.0f minutes ago", name, rebootWindow.Minutes())
	}
	return ""
}
