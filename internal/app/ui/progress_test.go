package ui

import (
	"strings"
	"testing"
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

func TestAnEventWithNoTimeIsOfNow(t *testing.T) {
	var out strings.Builder
	progress := NewProgress(&out, time.Now().Add(-time.Hour))
	progress.Record(timeline.Event{Detail: "ready"})
	progress.Close()
	if !strings.HasPrefix(out.String(), "[60:") {
		t.Errorf("got %q", &out)
	}
}
