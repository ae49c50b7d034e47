package journal

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ingot/ingot/internal/machine/timeline"
)

func write(t *testing.T, dir string, events ...timeline.Event) {
	t.Helper()
	writer := NewWriter(dir, zaptest.NewLogger(t))
	for _, event := range events {
		writer.Record(event)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
}

func details(entries []Entry) string {
	var all []string
	for _, entry := range entries {
		all = append(all, entry.Detail)
	}
	return strings.Join(all, ", ")
}

func TestStatusAndLogs(t *testing.T) {
	dir, mac := t.TempDir(), net.HardwareAddr{2, 0, 0, 0, 0, 0xa}
	write(t, dir,
		timeline.Event{MAC: net.HardwareAddr{2, 0, 0, 0, 0, 0xb}, Stage: timeline.DHCP, Kind: timeline.Warning, Detail: "stranger"},
		timeline.Event{Machine: "edge-02", Stage: timeline.DHCP, Detail: "leased"},
		timeline.Event{Machine: "edge-01", MAC: mac, Stage: timeline.Action, Kind: timeline.Progress, Detail: "heartbeat"},
		timeline.Event{Machine: "edge-01", MAC: mac, Stage: timeline.OS, Kind: timeline.Stalled, Detail: "stuck"},
		timeline.Event{Detail: "of no machine"},
	)
	// A crash leaves half a line, which must cost the next run nothing.
	file, err := os.OpenFile(filepath.Join(dir, FileName), os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = file.WriteString(`{"at":"20`)
	}
	if err != nil || file.Close() != nil {
		t.Fatal(err)
	}
	write(t, dir,
		timeline.Event{Machine: "edge-01", MAC: mac, Stage: timeline.Agent, Kind: timeline.Output, Detail: "printed"},
		timeline.Event{Machine: "edge-01", MAC: mac, Stage: timeline.DHCP, Kind: timeline.Offered, Detail: "routine"},
	)

	all, err := Read(dir)
	if latest := Latest(all); err != nil || details(latest) != "stuck, leased, stranger" {
		t.Errorf("Latest = %s, %v", details(latest), err)
	}
	for _, name := range []string{"edge-01", "EDGE-01", "02-00-00-00-00-0A"} {
		if entries, err := Of(all, name); err != nil || details(entries) != "stuck, printed, routine" {
			t.Errorf("Of(%s) = %s, %v", name, details(entries), err)
		}
	}
	if _, err := Of(all, "egde-01"); err == nil || !strings.Contains(err.Error(), "did you mean edge-01?") {
		t.Errorf("a misspelt name gives %v", err)
	}
}

func TestTheJournalGoesOnAfterAFailedWrite(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	// With a file in the folder's place, not even root can write.
	if err := os.WriteFile(dir, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	core, logged := observer.New(zap.ErrorLevel)
	writer := NewWriter(dir, zap.New(core))
	defer writer.Close()
	writer.Record(timeline.Event{Detail: "lost"})
	writer.Record(timeline.Event{Detail: "lost too"})
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	writer.Record(timeline.Event{Detail: "kept"})
	if all, err := Read(dir); err != nil || details(all) != "kept" || logged.Len() != 1 {
		t.Errorf("got %q, %v and %d errors in the log; want the last event, and one error", details(all), err, logged.Len())
	}
}

func TestNamesakesAreToldApartByTheirNamespace(t *testing.T) {
	dir := t.TempDir()
	write(t, dir,
		timeline.Event{Machine: "a", Stage: timeline.Agent, Detail: "home"},
		timeline.Event{Machine: "a", Namespace: "lab", Stage: timeline.Agent, Detail: "lab"},
		timeline.Event{Machine: "b", Namespace: "lab", Stage: timeline.Agent, Detail: "alone"},
	)
	all, err := Read(dir)
	if got, want := details(Latest(all)), "home, lab, alone"; err != nil || got != want {
		t.Errorf("Latest = %s, %v; want %s", got, err, want)
	}
	for name, want := range map[string]string{"a": "home, lab", "lab/a": "lab", "eksa-system/a": "home", "b": "alone"} {
		if entries, err := Of(all, name); err != nil || details(entries) != want {
			t.Errorf("Of(%s) = %s, %v; want %s", name, details(entries), err, want)
		}
	}
}
