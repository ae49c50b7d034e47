package timeline

import (
	"context"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var listedMAC = net.HardwareAddr{0x02, 0x00, 0x5e, 0x10, 0x00, 0x0a}

// watch is a running Tracker that expects the machine edge-01.
type watch struct {
	*Tracker
	seen     sync.Mutex
	passedOn []Event
}

func inBubble(t *testing.T, test func(*testing.T, *watch)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &watch{Tracker: NewTracker([]Row{{Name: "edge-01", MAC: listedMAC, Line: 2}})}
		go w.Run(t.Context(), RecorderFunc(w.hear))
		w.Expect(at(Power, Offered))
		test(t, w)
	})
}

func at(stage Stage, kind Kind) Event {
	return Event{Machine: "edge-01", MAC: listedMAC, Stage: stage, Kind: kind, Detail: fmt.Sprint(stage, " ", kind)}
}

func (w *watch) play(events ...Event) {
	for _, event := range events {
		time.Sleep(time.Second)
		w.Record(event)
	}
}

func (w *watch) hear(e Event) {
	w.seen.Lock()
	defer w.seen.Unlock()
	w.passedOn = append(w.passedOn, e)
}

func (w *watch) of(kind Kind) []Event {
	time.Sleep(3 * gatherPause)
	synctest.Wait()
	w.seen.Lock()
	defer w.seen.Unlock()
	return slices.DeleteFunc(slices.Clone(w.passedOn), func(e Event) bool { return e.Kind != kind })
}

func fromIPXE(event Event) Event {
	event.FromIPXE = true
	return event
}

// A whole install, and after each event what a silence there must be blamed on.
var install = []struct {
	event          Event
	stage          Stage
	symptom, cause string
}{
	{at(Power, Offered), Power, "has not asked to netboot", "power-on self-test"},
	{at(DHCP, Offered), DHCP, "did not take it", "snooping"},
	{at(DHCP, Reached), DHCP, "not for a boot file", "from its disk"},
	{at(Loader, Offered), Loader, "offered, but never fetched", "firewall"},
	{at(DHCP, Reached), Loader, "offered, but never fetched", "firewall"},
	{at(Loader, Reached), Loader, "fetched, but never ran", "Secure Boot"},
	{at(DHCP, Offered), Loader, "fetched, but never ran", "Secure Boot"},
	{fromIPXE(at(DHCP, Offered)), Script, "never fetched its script", "TCP 7171"},
	{at(Script, Reached), Kernel, "not the kernel", "hookImagesURLPath"},
	{at(Kernel, Reached), Agent, "no agent called", "no driver"},
	{at(Agent, Reached), Action, "gone silent", "lost power"},
	{at(Action, Reached), Action, "gone silent", "lost power"},
	{at(Reboot, Reached), OS, "its OS has not called", "boot order"},
	{at(DHCP, Offered), OS, "told to boot from the disk", "boot order"},
	{at(OS, Reached), Kubeadm, "kubeadm has not finished", "ingot logs edge-01"},
	{Event{Machine: "edge-01", Stage: OS, Kind: Output, Detail: "one\n[kubelet-check] waiting\n"}, Kubeadm, "last seen: [kubelet-check] waiting", "ingot logs"},
	{at(Kubeadm, Reached), Ready, "not Ready", "6443"},
}

func TestARestartedMachineIsExpectedFromTheStart(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		w.play(at(Script, Reached), at(Kernel, Reached))
		w.Restart(at(Power, Offered))
		if got, _ := w.Diagnosis("edge-01"); got.Stage != Power {
			t.Errorf("got the stage %q, want %q", got.Stage, Power)
		}
	})
}

func TestEachStallIsExplainedOnce(t *testing.T) {
	for i, step := range install {
		t.Run(fmt.Sprint(i, step.symptom), func(t *testing.T) {
			inBubble(t, func(t *testing.T, w *watch) {
				for _, earlier := range install[:i+1] {
					w.play(earlier.event)
				}
				time.Sleep(20 * time.Second)
				if early := w.of(Stalled); len(early) > 0 {
					t.Fatalf("stalled too early: %+v", early)
				}
				time.Sleep(time.Hour)
				stalls := w.of(Stalled)
				if len(stalls) != 1 {
					t.Fatalf("got %d stalls, want 1: %+v", len(stalls), stalls)
				}
				if got := stalls[0]; got.Stage != step.stage || !strings.Contains(got.Detail, step.symptom) || !strings.Contains(got.Advice[0], step.cause) {
					t.Errorf("got %+v, want stage %s, %q, and first %q", got, step.stage, step.symptom, step.cause)
				}
				if last, ok := w.Diagnosis("edge-01"); !ok || !strings.Contains(last.Detail, "(for 1h0m") {
					t.Errorf("Diagnosis = %+v, %v", last, ok)
				}
			})
		})
	}
}

func TestAGoodInstallNeverStalls(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		for _, step := range install {
			w.play(step.event)
			for i := 0; step.event.Stage == Action && i < 1000; i++ {
				w.play(at(Action, Progress))
			}
		}
		w.play(at(Ready, Reached))
		time.Sleep(time.Hour)
		if stalls := w.of(Stalled); len(stalls) > 0 {
			t.Errorf("stalls: %+v", stalls)
		}
	})
}

func TestBootLoopsAreNamed(t *testing.T) {
	for want, test := range map[string]struct{ before, boot []Event }{
		"without being installed":  {nil, []Event{at(DHCP, Reached), at(Loader, Reached), at(Script, Reached), at(Kernel, Reached)}},
		"instead of starting from": {[]Event{at(Reboot, Reached)}, []Event{at(DHCP, Offered), at(DHCP, Reached)}},
	} {
		inBubble(t, func(t *testing.T, w *watch) {
			w.play(test.before...)
			for range 5 {
				time.Sleep(40 * time.Second)
				w.play(test.boot...)
			}
			if stalls := w.of(Stalled); len(stalls) != 1 || !strings.Contains(stalls[0].Detail, want) {
				t.Errorf("got %+v, want one stall with %q", stalls, want)
			}
		})
	}
}

func TestAnUnlistedMACIsComparedWithTheRows(t *testing.T) {
	for mac, want := range map[string]string{
		"02:00:5e:10:00:0b": "it differs by one digit from 02:00:5e:10:00:0a (edge-01) on line 2",
		"02:00:5e:01:00:0a": "it differs by two digits from 02:00:5e:10:00:0a (edge-01) on line 2",
		"52:54:00:12:34:56": "is not listed, so Ingot does not answer",
	} {
		inBubble(t, func(t *testing.T, w *watch) {
			stranger, _ := net.ParseMAC(mac)
			for range 5 {
				w.play(Event{MAC: stranger, Stage: DHCP, Kind: Warning})
			}
			if got := w.of(Warning); len(got) != 1 || !strings.HasPrefix(got[0].Detail, mac) || !strings.HasSuffix(got[0].Detail, want) {
				t.Errorf("got %+v, want one warning that ends in %q", got, want)
			}
		})
	}
}

func TestARowThatWasHeardIsNotBlamed(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		stranger := Event{MAC: net.HardwareAddr{2, 0, 0x5e, 0x10, 0, 0x0b}, Stage: DHCP, Kind: Warning}
		w.play(at(Power, Reached), stranger, at(DHCP, Offered), stranger)
		if got := w.of(Warning); len(got) != 2 || got[0].Advice == nil || got[1].Advice != nil {
			t.Errorf("got %+v, want advice only before the row's machine has asked", got)
		}
	})
}

// A process that follows the journal knows of the loader's start only by this.
func TestIPXEsRequestIsNoRepeatOfTheFirmwares(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		w.play(at(DHCP, Reached), at(DHCP, Reached), fromIPXE(at(DHCP, Reached)), fromIPXE(at(DHCP, Reached)))
		if got := w.of(Reached); len(got) != 2 || !got[1].FromIPXE {
			t.Errorf("got %+v, want one request of each", got)
		}
	})
}

func TestAFloodIsDroppedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := NewTracker(nil)
		for range 10_000 {
			tracker.Record(at(Action, Progress))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var last Event
		tracker.Run(ctx, RecorderFunc(func(e Event) { last = e }))
		if want := "1808 events came too fast to be shown"; last.Detail != want {
			t.Errorf("the last event is %+v, want %q", last, want)
		}
	})
}

// unasked runs a Tracker that expects nobody.
func unasked(t *testing.T, test func(*testing.T, *watch)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &watch{Tracker: NewTracker(nil)}
		go w.Run(t.Context(), RecorderFunc(w.hear))
		test(t, w)
	})
}

func netboots(stage Stage, kind Kind) Event {
	event := at(stage, kind)
	event.Netboots = true
	return event
}

func forWorkflow(uid string) Event {
	event := at(Power, Offered)
	event.Workflow = uid
	return event
}

// blamed returns the stage of each stall that the next hour brings, after those so far.
func (w *watch) blamed() (stages []Stage) {
	time.Sleep(time.Hour)
	for _, stall := range w.of(Stalled) {
		stages = append(stages, stall.Stage)
	}
	return stages
}

func TestAMachineWithNoWorkflowIsDiagnosedUntilItsAgentCalls(t *testing.T) {
	kernel, idle := netboots(Kernel, Reached), at(Agent, Idle)
	for name, test := range map[string]struct {
		events []Event
		want   []Stage
	}{
		"an offer that is not taken":  {[]Event{netboots(DHCP, Offered)}, []Stage{DHCP}},
		"a loader that never runs":    {[]Event{netboots(Loader, Offered), netboots(Loader, Reached)}, []Stage{Loader}},
		"an agent that never calls":   {[]Event{kernel}, []Stage{Agent}},
		"an idle agent":               {[]Event{kernel, idle}, nil},
		"an idle machine's next boot": {[]Event{kernel, idle, netboots(Loader, Reached)}, []Stage{Loader}},
		"an installed OS":             {[]Event{at(DHCP, Offered), at(DHCP, Reached)}, nil},
		"a script of the user's own":  {[]Event{at(Loader, Reached), at(Script, Reached)}, nil},
	} {
		unasked(t, func(t *testing.T, w *watch) {
			w.play(test.events...)
			if got := w.blamed(); !slices.Equal(got, test.want) {
				t.Errorf("%s: got stalls at %q, want %q", name, got, test.want)
			}
		})
	}
}

func TestALateWorkflowIsBlamedOnWhereItsMachineIs(t *testing.T) {
	for want, before := range map[Stage][]Event{
		Power:  {at(DHCP, Reached)},
		Agent:  {netboots(Kernel, Reached)},
		Action: {netboots(Kernel, Reached), at(Agent, Idle)},
	} {
		unasked(t, func(t *testing.T, w *watch) {
			w.play(before...)
			w.Expect(forWorkflow("one"))
			if got := w.blamed(); !slices.Equal(got, []Stage{want}) {
				t.Errorf("got stalls at %q, want one at %s", got, want)
			}
			// A command hears nothing of the time before its Workflow.
			var course Course
			for _, event := range w.passedOn[len(before):] {
				course.Note(event)
			}
			now := time.Now()
			own, _ := w.Diagnosis("edge-01")
			if relayed, _ := course.Diagnosis(now); !reflect.DeepEqual(relayed, own) {
				t.Errorf("the relayed events give %+v, and the Tracker %+v", relayed, own)
			}
		})
	}
}

func TestEachWorkflowIsAnnouncedOnce(t *testing.T) {
	unasked(t, func(t *testing.T, w *watch) {
		for _, uid := range []string{"one", "one", "two", "two"} {
			time.Sleep(time.Second)
			w.Expect(forWorkflow(uid))
		}
		w.Dismiss("edge-01", "one")
		if got := w.of(Offered); len(got) != 2 || w.WorkflowOf("edge-01") != "two" {
			t.Errorf("got %+v and the Workflow %q, want two announcements and the second", got, w.WorkflowOf("edge-01"))
		}
		w.Dismiss("edge-01", "two")
		if got := w.blamed(); got != nil {
			t.Errorf("a dismissed machine stalls at %q", got)
		}
	})
}

func TestNamesakesInTwoNamespacesStallApart(t *testing.T) {
	unasked(t, func(t *testing.T, w *watch) {
		home, lab, idle := netboots(Kernel, Reached), netboots(Kernel, Reached), at(Agent, Idle)
		home.Namespace, lab.Namespace = "eksa-system", "lab"
		w.play(home, lab, idle)
		w.blamed()
		if got := w.of(Stalled); len(got) != 1 || got[0].MachineID() != "lab/edge-01" {
			t.Errorf("got %+v, want one stall of lab/edge-01", got)
		}
		if got := w.of(Reached); len(got) != 2 || got[0].Namespace != "" {
			t.Errorf("got %+v, want both events, the first with no namespace", got)
		}
	})
}
