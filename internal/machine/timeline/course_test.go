package timeline

import (
	"testing"
	"time"
)

// A waterfall's open bar and the Tracker's diagnosis must name the same stage.
func TestACourseIsAtTheStageThatAStallWouldBlame(t *testing.T) {
	var course Course
	for i, step := range install {
		step.event.At = time.Unix(int64(i+1), 0)
		if _, anew := course.Note(step.event); course.Stage() != step.stage || anew != (i == 0) {
			t.Errorf("after %q the stage is %q, anew %v; want %s", step.event.Detail, course.Stage(), anew, step.stage)
		}
	}
}

func TestACourseKnowsAttemptsAndTrouble(t *testing.T) {
	boot := []Event{at(Loader, Offered), at(Loader, Reached), at(Script, Reached), at(Kernel, Reached)}
	loop := Event{Stage: Kernel, Kind: Stalled, Detail: netbootLoop.symptom}
	for name, test := range map[string]struct {
		events   [][]Event
		attempts int
		stage    Stage
		trouble  string
		ready    bool
	}{
		"a second netboot":             {[][]Event{boot, boot[:1]}, 2, Loader, "", false},
		"late news from the BMC":       {[][]Event{boot[:1], {at(Power, Offered)}}, 1, Loader, "", false},
		"a node that restarts":         {[][]Event{boot, {at(Ready, Reached), at(DHCP, Reached)}}, 1, "", "", true},
		"an OS that calls at the end":  {[][]Event{boot, {at(Ready, Reached), at(Reboot, Reached), at(OS, Reached)}}, 1, "", "", true},
		"a node that is released":      {[][]Event{boot, {at(Ready, Reached), at(Power, Reached)}}, 1, "", "", false},
		"a stall outweighs a warning":  {[][]Event{boot, {at(Agent, Stalled), at(DHCP, Warning)}}, 1, Agent, "agent stalled", false},
		"a stall ends with a move":     {[][]Event{boot, {at(Action, Stalled), at(Action, Progress)}}, 1, Action, "", false},
		"a loop outlasts its boots":    {[][]Event{boot, {loop}, boot}, 2, Agent, loop.Detail, false},
		"a loop ends with the agent":   {[][]Event{boot, {loop, at(Agent, Reached)}}, 1, Action, "", false},
		"an installed OS asks DHCP":    {[][]Event{{at(DHCP, Offered), at(DHCP, Reached)}}, 0, "", "", false},
		"an idle agent":                {[][]Event{boot, {at(Agent, Idle)}}, 1, "", "", false},
		"a stall ends with its order":  {[][]Event{boot, {at(Agent, Stalled), at(Action, Idle)}}, 1, "", "", false},
		"a hold follows a failure":     {[][]Event{boot, {at(Action, Failed), at(Power, Warning)}}, 1, "", "power warning", false},
		"a failure outlasts DHCP":      {[][]Event{{at(Action, Failed), at(DHCP, Reached)}}, 0, "", "action failed", false},
		"a failure ends with next try": {[][]Event{boot, {at(Action, Failed), at(Power, Offered)}}, 2, Power, "", false},
	} {
		var course Course
		attempts, now := 0, time.Now()
		for _, events := range test.events {
			for _, event := range events {
				now = now.Add(time.Second)
				event.At = now
				if _, anew := course.Note(event); anew {
					attempts++
				}
			}
		}
		trouble := ""
		if course.Trouble() != nil {
			trouble = course.Trouble().Detail
		}
		if attempts != test.attempts || course.Stage() != test.stage || trouble != test.trouble || course.Ready() != test.ready {
			t.Errorf("%s: got %d attempts, stage %q, trouble %q, ready %v", name, attempts, course.Stage(), trouble, course.Ready())
		}
	}
}
