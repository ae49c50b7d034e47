package cluster

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

func TestWhenTheFirstBootCountsAsOver(t *testing.T) {
	report := func(status metav1.ConditionStatus, ended *metav1.Time) *Node {
		n := &Node{}
		n.Workflow.Status.Conditions = []tinkv1.WorkflowCondition{{Type: tinkv1.FirstBootSucceeded, Status: status, Time: ended}}
		return n
	}
	running, restarted := report(metav1.ConditionUnknown, nil), report(metav1.ConditionUnknown, new(metav1.Now()))
	for name, test := range map[string]struct {
		node       *Node
		apiAnswers bool
		now, later string
	}{
		"succeeded":               {report(metav1.ConditionTrue, new(metav1.Now())), false, "over", "over"},
		"no report, no cluster":   {&Node{}, false, "waiting", "waiting"},
		"no report, a cluster":    {&Node{}, true, "over", "over"},
		"kubeadm is at work":      {running, false, "waiting", "waiting"},
		"the reporter has gone":   {running, true, "waiting", "over"},
		"restarted after kubeadm": {restarted, true, "over", "over"},
		"restarted in kubeadm":    {restarted, false, "waiting", "failed"},
	} {
		f, begun := &followed{}, time.Now()
		at := func(now time.Time) string {
			over, fault := f.firstBootIsOver(test.node, test.apiAnswers, now)
			if fault != nil {
				return "failed"
			}
			return map[bool]string{true: "over", false: "waiting"}[over]
		}
		if now, later := at(begun), at(begun.Add(verdictPatience)); now != test.now || later != test.later {
			t.Errorf("%s: got %s and then %s, want %s and then %s", name, now, later, test.now, test.later)
		}
	}
}

func TestWhatASecondRunDoes(t *testing.T) {
	const resume, startAgain, refuse = "resume", "start again", "refuse"
	booted := &tinkv1.WorkflowCondition{Type: tinkv1.FirstBootSucceeded, Status: metav1.ConditionUnknown}
	broken := &tinkv1.WorkflowCondition{Type: tinkv1.FirstBootSucceeded, Status: metav1.ConditionFalse, Time: new(metav1.Now())}
	for name, test := range map[string]struct {
		installed, changed, hadReimage bool
		firstBoot                      *tinkv1.WorkflowCondition
		plain, withReimage             string
	}{
		"cut short":                   {plain: resume, withReimage: resume},
		"cut short, with the flag":    {hadReimage: true, plain: resume, withReimage: resume},
		"the OS never called":         {installed: true, hadReimage: true, plain: resume, withReimage: startAgain},
		"kubeadm is at work":          {installed: true, firstBoot: booted, plain: resume, withReimage: startAgain},
		"the same, with the flag":     {installed: true, firstBoot: booted, hadReimage: true, plain: resume, withReimage: resume},
		"files mended before install": {changed: true, plain: startAgain, withReimage: startAgain},
		"files changed after install": {changed: true, installed: true, plain: refuse, withReimage: startAgain},
		"kubeadm failed":              {installed: true, firstBoot: broken, hadReimage: true, plain: refuse, withReimage: startAgain},
	} {
		s := ordered(t, newPlan(t))
		first := s.addNode("cp-1", 0)
		first.Hardware.UID = "uid"
		if test.installed {
			first.Workflow.Status.State = tinkv1.WorkflowStateSuccess
		}
		if test.firstBoot != nil {
			first.Workflow.Status.Conditions = []tinkv1.WorkflowCondition{*test.firstBoot}
		}
		if test.hadReimage {
			first.Workflow.Annotations = map[string]string{tinkv1.ReimageAnnotation: "uid"}
		}
		decide := func(reimaged ...string) string {
			p := planFor(t, s, clusterfile.Choices{}, map[bool][]string{true: {"10.244.", "10.245."}}[test.changed]...)
			if !p.GoesOn(first) {
				p.Ask(reimaged)
			}
			switch findings := p.Decide(t.Context()); {
			case p.StartsAgain:
				return startAgain
			case findings.HasErrors() || s.BrokenFirstNode() != nil:
				return refuse
			}
			return resume
		}
		if plain, withReimage := decide(), decide("cp-1"); plain != test.plain || withReimage != test.withReimage {
			t.Errorf("%s: got %s, and %s with --reimage; want %s and %s", name, plain, withReimage, test.plain, test.withReimage)
		}
	}
}
