package timeline

import (
	"net"
	"strings"
	"testing"
)

// A rack that is switched on clears every row within seconds.
func TestClearingASuspectCopiesNothing(t *testing.T) {
	var suspects Suspects
	var events []Event
	for i := range 200 {
		mac := net.HardwareAddr{2, 0, 0, 0, 0, byte(i)}
		suspects.Add(Row{Name: "box", MAC: mac, Line: i + 2})
		events = append(events, Event{Machine: "box", MAC: mac, Stage: DHCP, Kind: Reached})
	}
	allocations := testing.AllocsPerRun(99, func() {
		if !suspects.Hear(events[0]) || suspects.Hear(events[0]) {
			t.Errorf("%s was not cleared just once", events[0].MAC)
		}
		events = events[1:]
	})
	if allocations > 0 {
		t.Errorf("got %.0f allocations for each row", allocations)
	}
	// The rows from :64 on are left, and this differs by one digit from :6f, :7f and more.
	if got := suspects.Describe(Event{MAC: net.HardwareAddr{2, 0, 0, 0, 0, 0xff}}).Detail; !strings.Contains(got, "00:6f (box) on line 113") {
		t.Errorf("got %q, want the first of the nearest rows", got)
	}
}
