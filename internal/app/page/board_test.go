package page

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/machine/timeline"
)

func macOf(i int) net.HardwareAddr { return net.HardwareAddr{2, 0, 0, 0, byte(i >> 8), byte(i)} }

func rack(n int) (machines []hardware.Machine) {
	for i := range n {
		machines = append(machines, hardware.Machine{
			Hostname: fmt.Sprint("m-", i), MAC: macOf(i), Address: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, 1 + byte(i>>8), byte(i)}), 16),
			Gateway: netip.MustParseAddr("10.0.0.1"), Nameservers: []netip.Addr{netip.MustParseAddr("10.0.0.2")},
		})
	}
	return machines
}

func boardOf(machines []hardware.Machine) *Board {
	b := newBoard("", hardware.ReadLayout(""))
	for _, m := range machines {
		b.List(m.Hardware())
	}
	return b
}

func event(machine string, second int64, stage timeline.Stage, kind timeline.Kind, detail string) timeline.Event {
	return timeline.Event{At: time.Unix(second, 0), Machine: machine, Stage: stage, Kind: kind, Detail: detail}
}

// waterfalls gives each span with its seconds.
func waterfalls(b *Board, machine string) string {
	var attempts []string
	for _, attempt := range b.updateFor(&viewer{watched: machine}).Details[0].Attempts {
		var spans []string
		for _, s := range attempt {
			spans = append(spans, fmt.Sprintf("%s %d-%d", strings.TrimSpace(string(s.Stage)+" "+s.Action), s.Start/1000, s.End/1000))
		}
		attempts = append(attempts, strings.Join(spans, ", "))
	}
	return strings.Join(attempts, " | ")
}

func TestEachActionHasABarAndItsMessagesNone(t *testing.T) {
	b := boardOf(rack(1))
	begins := func(second int64, action string) timeline.Event {
		e := event("m-0", second, timeline.Action, timeline.Reached, action)
		e.Begins = true
		return e
	}
	for _, e := range []timeline.Event{
		event("m-0", 1, timeline.Agent, timeline.Reached, "up"),
		begins(2, "write"),
		event("m-0", 3, timeline.Action, timeline.Reached, "chose /dev/sda"),
		event("m-0", 4, timeline.Action, timeline.Progress, "write"),
		begins(5, "write"),
		begins(6, "reboot"),
		event("m-0", 7, timeline.Reboot, timeline.Reached, "restarting"),
		event("m-0", 8, timeline.OS, timeline.Reached, "up"),
		event("m-0", 9, timeline.Kubeadm, timeline.Reached, "done"),
		event("m-0", 10, timeline.Ready, timeline.Reached, "Ready"),
	} {
		b.Record(e)
	}
	if got, want := waterfalls(b, "m-0"), "action write 1-5, action write 5-6, action reboot 6-7, os 7-8, kubeadm 8-9, ready 9-10"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := b.updateFor(&viewer{}).Machines[0]; got.State != "done" || got.Stage != "" {
		t.Errorf("the summary is %+v", got)
	}
}

func TestAnOSThatWasNotWaitedForHasNoBar(t *testing.T) {
	for end, want := range map[int64]string{4: "action 1-2", 90: "action 1-2, os 2-90"} {
		b := boardOf(rack(1))
		b.Record(event("m-0", 1, timeline.Agent, timeline.Reached, "up"))
		b.Record(event("m-0", 2, timeline.Reboot, timeline.Reached, "restarting"))
		b.Record(event("m-0", end, timeline.Ready, timeline.Reached, "done"))
		if got := waterfalls(b, "m-0"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnUpdateHoldsOnlyWhatHasChanged(t *testing.T) {
	b, v := boardOf(rack(1000)), &viewer{watched: "m-7"}
	b.Record(event("m-7", 1, timeline.Agent, timeline.Output, strings.Repeat("old ", 1000)))
	if first := b.updateFor(v); len(first.Machines) != 1000 || len(first.Details[0].Log) != 1 {
		t.Fatalf("the first update has %d machines and %d entries", len(first.Machines), len(first.Details[0].Log))
	}
	b.Record(event("m-7", 2, timeline.Agent, timeline.Output, "new"))
	b.Record(event("m-8", 2, timeline.Agent, timeline.Output, "not watched"))
	if text, _ := json.Marshal(b.updateFor(v)); len(text) > 600 || !strings.Contains(string(text), `"new"`) || strings.Contains(string(text), "not watched") {
		t.Errorf("the second update is %s", text)
	}
}

func TestTalkativeMachinesAndStrangersAreBounded(t *testing.T) {
	b, output := boardOf(rack(1000)), strings.Repeat("x", 16<<10)
	for i := range 5000 {
		b.Record(event("m-7", int64(i), timeline.Agent, timeline.Output, output))
		b.Record(timeline.Event{MAC: macOf(2000 + i)})
	}
	u := b.updateFor(&viewer{watched: "m-7"})
	if d := u.Details[0]; len(d.Log) != 2 || d.Dropped != 4998 {
		t.Errorf("the log has %d entries, and has dropped %d", len(d.Log), d.Dropped)
	}
	if rows := u.Strangers.Rows; len(rows) != maxStrangers || rows[maxStrangers-1].MAC != macOf(6999).String() {
		t.Errorf("there are %d strangers, the last %+v", len(rows), rows[len(rows)-1])
	}
}

func TestAStrangersRowHasOnlyWhatAllMachinesShare(t *testing.T) {
	machines := rack(3)
	b := boardOf(machines[:1])
	b.Record(timeline.Event{MAC: macOf(2), Arch: arch.ARM64})
	want := func(rows ...string) {
		t.Helper()
		if got := b.updateFor(&viewer{}).Strangers.Rows; len(got) != len(rows) || len(got) > 0 && got[0].Row != rows[0] {
			t.Errorf("got %+v, want %q", got, rows)
		}
	}
	want("node-000002,02:00:00:00:00:02,,255.255.0.0,10.0.0.1,10.0.0.2,,,aarch64")
	machines[1].Gateway = netip.MustParseAddr("10.0.0.9")
	b.List(machines[1].Hardware())
	want("node-000002,02:00:00:00:00:02,,,,,,,aarch64")
	b.List(machines[2].Hardware())
	want()
}

// A journal may hold events in any order.
func FuzzEvents(f *testing.F) {
	stages := []timeline.Stage{"", "power", "dhcp", "loader", "script", "kernel", "agent", "action", "reboot", "os", "kubeadm", "ready"}
	kinds := int(timeline.Output) + 1
	for first := range len(stages) * kinds {
		f.Add([]byte{byte(first), 22, 21, 28, 35, 22, byte(first)})
	}
	f.Fuzz(func(t *testing.T, codes []byte) {
		b := boardOf(nil)
		for i, code := range codes {
			b.Record(event("m", int64(i+1), stages[int(code)/kinds%len(stages)], timeline.Kind(int(code)%kinds), fmt.Sprint(i)))
			m := b.machines["m"]
			if open := m.openSpan(); len(m.attempts) > maxAttempts || (open == nil) != (m.course.Stage() == "") || open != nil && open.Stage != m.course.Stage() {
				t.Fatalf("after event %d the stage is %q, and the waterfalls are %s", i, m.course.Stage(), waterfalls(b, "m"))
			}
		}
	})
}

func rowsOf(b *Board) map[string]summary {
	rows := map[string]summary{}
	for _, row := range b.updateFor(&viewer{}).Machines {
		rows[row.Name] = row
	}
	return rows
}

func TestARowTellsThePresent(t *testing.T) {
	at := func(stage timeline.Stage, kind timeline.Kind) timeline.Event {
		return event("m-0", 0, stage, kind, fmt.Sprint(stage, " ", kind))
	}
	asked, failed := at(timeline.Power, timeline.Offered), at(timeline.Action, timeline.Failed)
	done, lease := at(timeline.Ready, timeline.Reached), at(timeline.DHCP, timeline.Reached)
	for name, test := range map[string]struct {
		events      []timeline.Event
		state, news string
	}{
		"a machine just heard from":  {[]timeline.Event{lease}, "idle", "dhcp reached"},
		"a node that asks DHCP":      {[]timeline.Event{asked, done, lease}, "done", "ready reached"},
		"a Workflow after a success": {[]timeline.Event{asked, done, asked}, "busy", "power offered"},
		"a held one after a failure": {[]timeline.Event{asked, failed, at(timeline.Power, timeline.Warning)}, "warning", "power warning"},
		"a stall whose Workflow has gone": {
			[]timeline.Event{asked, at(timeline.Power, timeline.Stalled), at(timeline.Action, timeline.Idle)}, "idle", "action idle",
		},
	} {
		b := boardOf(rack(1))
		b.recall(nil)
		for i, e := range test.events {
			e.At = time.Unix(int64(i+1), 0)
			b.Record(e)
		}
		if got := rowsOf(b)["m-0"]; got.State != test.state || got.News != test.news {
			t.Errorf("%s: got %s, %q; want %s, %q", name, got.State, got.News, test.state, test.news)
		}
	}
}

func TestNamesakesHaveARowEachWithTheirStoredPhase(t *testing.T) {
	b, other := boardOf(rack(1)), rack(1)[0].Hardware()
	other.Namespace, other.Status.Phase = "lab", tinkv1.PhaseWiping
	b.List(other)
	b.Record(timeline.Event{At: time.Now(), Namespace: "lab", Machine: "m-0", Stage: timeline.Agent, Detail: "up"})
	rows := rowsOf(b)
	if home, lab := rows["m-0"], rows["lab/m-0"]; home.Phase != tinkv1.PhaseAvailable || home.News != "" ||
		lab.Phase != tinkv1.PhaseWiping || lab.News != "up" {
		t.Errorf("the rows are %+v", rows)
	}
	b.Unlist("lab", "m-0")
	if rows := rowsOf(b); rows["m-0"].Hidden || !rows["lab/m-0"].Hidden {
		t.Errorf("after one was deleted the rows are %+v", rows)
	}
}
