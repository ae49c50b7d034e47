package ui

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ingot/ingot/internal/machine/timeline"
)

func TestAPipeGetsPlainLines(t *testing.T) {
	var out strings.Builder
	start := time.Now()
	progress := NewProgress(&out, start)
	record := func(second int, event timeline.Event) {
		event.Machine, event.At = "edge-01", start.Add(time.Duration(second)*time.Second)
		progress.Record(event)
	}
	record(1, timeline.Event{Stage: timeline.Power, Kind: timeline.Offered, Detail: "power on"})
	record(2, timeline.Event{Stage: timeline.DHCP, Kind: timeline.Offered, Detail: "not shown"})
	record(3, timeline.Event{Stage: timeline.Agent, Kind: timeline.Output, Detail: "not shown"})
	for second := 0; second <= 14; second += 2 {
		record(60+second, timeline.Event{Stage: timeline.Action, Kind: timeline.Progress, Detail: "write", Done: int64(second) << 20, Total: 100 << 20})
	}
	record(90, timeline.Event{Stage: timeline.Action, Kind: timeline.Stalled, Detail: "a\x1b[2J\nb", Advice: []string{"first", "second"}})
	progress.Close()

	want := `[00:01] edge-01  power    power on
[01:02] edge-01  action   write: 2.0 MiB of 100 MiB
[01:12] edge-01  action   write: 12 MiB of 100 MiB, 1m28s left
[01:30] edge-01  action   stalled: a
        b
        1. first
        2. second
`
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", &out, want)
	}
}

func TestAPipeGetsTheLastReasonOfAWaitThatGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		progress := NewProgress(&out, time.Now())
		record := func(machine string, kind timeline.Kind, detail string) {
			progress.Record(timeline.Event{Machine: machine, Stage: timeline.Ready, Kind: kind, Detail: detail})
		}
		for _, reason := range []string{"waiting for etcd", "waiting for the scheduler", "waiting for the network"} {
			record("edge-01", timeline.Progress, reason)
			record("edge-02", timeline.Progress, reason)
			time.Sleep(2 * time.Second)
		}
		record("edge-02", timeline.Reached, "the node is Ready")
		time.Sleep(time.Minute)
		progress.Close()

		want := `[00:00] edge-01  ready    waiting for etcd
[00:00] edge-02  ready    waiting for etcd
[00:06] edge-02  ready    the node is Ready
[00:10] edge-01  ready    waiting for the network
`
		if out.String() != want {
			t.Errorf("got:\n%swant:\n%s", &out, want)
		}
	})
}

func TestAnEventWithNoTimeIsOfNow(t *testing.T) {
	var out strings.Builder
	progress := NewProgress(&out, time.Now().Add(-time.Hour))
	progress.Record(timeline.Event{Detail: "ready"})
	progress.Close()
	if !strings.HasPrefix(out.String(), "[60:") {
		t.Errorf("got %q", &out)
	}
}
