package app

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
)

func TestWhatASecondRunDoes(t *testing.T) {
	for name, test := range map[string]struct {
		earlier            earlierRun
		plain, withReimage decision
	}{
		"cut short":                   {earlierRun{}, resume, resume},
		"cut short, with the flag":    {earlierRun{hadReimage: true}, resume, resume},
		"the OS never called":         {earlierRun{installed: true, hadReimage: true}, resume, startAgain},
		"kubeadm is at work":          {earlierRun{installed: true, booted: true}, resume, startAgain},
		"the same, with the flag":     {earlierRun{installed: true, booted: true, hadReimage: true}, resume, resume},
		"files mended before install": {earlierRun{changed: true}, startAgain, startAgain},
		"files changed after install": {earlierRun{changed: true, installed: true}, needReimage, startAgain},
		"kubeadm failed":              {earlierRun{installed: true, booted: true, broken: true, hadReimage: true}, needReimage, startAgain},
	} {
		if plain, withReimage := test.earlier.decide(false), test.earlier.decide(true); plain != test.plain || withReimage != test.withReimage {
			t.Errorf("%s: got %d, and %d with --reimage; want %d and %d", name, plain, withReimage, test.plain, test.withReimage)
		}
	}
}

func TestWhenTheFirstBootCountsAsOver(t *testing.T) {
	report := func(status metav1.ConditionStatus, ended *metav1.Time) *node {
		n := &node{}
		n.workflow.Status.Conditions = []tinkv1.WorkflowCondition{{Type: tinkv1.FirstBootSucceeded, Status: status, Time: ended}}
		return n
	}
	running, restarted := report(metav1.ConditionUnknown, nil), report(metav1.ConditionUnknown, new(metav1.Now()))
	for name, test := range map[string]struct {
		node       *node
		apiAnswers bool
		now, later string
	}{
		"succeeded":               {report(metav1.ConditionTrue, new(metav1.Now())), false, "over", "over"},
		"no report, no cluster":   {&node{}, false, "waiting", "waiting"},
		"no report, a cluster":    {&node{}, true, "over", "over"},
		"kubeadm is at work":      {running, false, "waiting", "waiting"},
		"the reporter has gone":   {running, true, "waiting", "over"},
		"restarted after kubeadm": {restarted, true, "over", "over"},
		"restarted in kubeadm":    {restarted, false, "waiting", "failed"},
	} {
		f, begun := &watched{}, time.Now()
		at := func(now time.Time) string {
			over, err := f.firstBootIsOver(test.node, test.apiAnswers, now)
			if err != nil {
				return "failed"
			}
			return map[bool]string{true: "over", false: "waiting"}[over]
		}
		if now, later := at(begun), at(begun.Add(verdictPatience)); now != test.now || later != test.later {
			t.Errorf("%s: got %s and then %s, want %s and then %s", name, now, later, test.now, test.later)
		}
	}
}

func TestTheUserBehindSudoGetsTheKubeconfig(t *testing.T) {
	uid := cmp.Or(os.Getuid(), 4321) // Only root can give a file away.
	t.Setenv("SUDO_UID", strconv.Itoa(uid))
	t.Setenv("SUDO_GID", strconv.Itoa(os.Getgid()))
	dir := t.TempDir()
	file := filepath.Join(dir, "kubeconfig")
	if err := (&workload{}).writeKubeconfig(file); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, file} {
		var stat syscall.Stat_t
		if err := syscall.Stat(path, &stat); err != nil || int(stat.Uid) != uid {
			t.Errorf("%s belongs to %d, want %d: %v", path, stat.Uid, uid, err)
		}
	}
}

func TestAClusterThatHasLostItsMachineIsNotMadeAnew(t *testing.T) {
	f := &fleet{}
	for _, started := range []bool{false, true} {
		f.cluster.Status.Initialization.ControlPlaneInitialized = &started
		if got := (&operation{}).hasMadeCluster(t.Context(), f); got != started {
			t.Errorf("with started %t, it counts as made: %t", started, got)
		}
	}
}

func TestTheObjectsTellWhatEventsDoNot(t *testing.T) {
	made := time.Now().Add(-time.Hour)
	pending, running, failed := &node{}, &node{}, &node{}
	running.owner.Status.SetTypedPhase(clusterv1.MachinePhaseRunning)
	failed.workflow.Status.State = tinkv1.WorkflowStateFailed
	at := func(offset time.Duration, stage timeline.Stage, kind timeline.Kind) timeline.Event {
		return timeline.Event{At: made.Add(offset), Machine: "m", Stage: stage, Kind: kind}
	}
	for name, test := range map[string]struct {
		node       *node
		last, want timeline.Event
	}{
		"under way":                {pending, at(1, timeline.Loader, timeline.Stalled), at(0, timeline.Loader, timeline.Stalled)},
		"ready in its old cluster": {pending, at(-1, timeline.Ready, timeline.Reached), at(0, timeline.Power, timeline.Offered)},
		"the command left early":   {running, at(1, timeline.Ready, timeline.Progress), at(0, timeline.Ready, timeline.Reached)},
		"the failure has expired":  {failed, at(1, timeline.DHCP, timeline.Reached), at(0, timeline.Action, timeline.Failed)},
	} {
		test.node.hardware.Name, test.node.owner.CreationTimestamp = "m", metav1.NewTime(made)
		h := History{Entries: []journal.Entry{journal.EntryOf(test.last)}}
		h.add(test.node)
		if got := journal.Latest(h.Entries)[0]; got.Stage != test.want.Stage || got.Kind != test.want.Kind {
			t.Errorf("%s: got %s %s, want %s %s", name, got.Stage, got.Kind, test.want.Stage, test.want.Kind)
		}
	}
}
