package timeline

import (
	"fmt"
	"net"
)

// maxSlips is how many digits may differ between a MAC and a mistyped copy.
// Two covers a swapped pair, and the other ports of the same card.
const maxSlips = 2

// Suspects are the rows whose MAC may be mistyped, since nothing has been heard from it.
type Suspects struct{ byMAC map[string]Row }

// Add makes rows suspect.
func (s *Suspects) Add(rows ...Row) {
	if s.byMAC == nil {
		s.byMAC = map[string]Row{}
	}
	for _, row := range rows {
		s.byMAC[string(row.MAC)] = row
	}
}

// Hear clears the row whose MAC event proves, and tells whether that was suspect.
func (s *Suspects) Hear(event Event) bool {
	if _, isSuspect := s.byMAC[string(event.MAC)]; !isSuspect || !event.provesItsMAC() {
		return false
	}
	delete(s.byMAC, string(event.MAC))
	return true
}

// provesItsMAC is false of what Ingot also says of a machine that stays silent.
func (e Event) provesItsMAC() bool {
	if e.Machine == "" || e.Stage == "" || e.Stage == Power {
		return false
	}
	return e.Kind == Reached || e.Kind == Offered
}

// Describe rewrites the news that an unlisted MAC wants to netboot, and names the row that may
// be that MAC mistyped. It returns any other event as it is.
func (s *Suspects) Describe(event Event) Event {
	if event.Machine != "" || event.MAC == nil {
		return event
	}
	event.Advice = nil
	event.Detail = fmt.Sprintf("%s is asking to netboot, but is not listed, so Ingot does not answer", event.MAC)
	if row, slips := s.nearest(event.MAC); slips <= maxSlips {
		event.Detail += fmt.Sprintf("; it differs by %s from %s (%s) on line %d",
			[...]string{"nothing", "one digit", "two digits"}[slips], row.MAC, row.Name, row.Line)
		event.Advice = []string{fmt.Sprintf(
			"The MAC on line %d is mistyped, or is another port's. If this is %s, write %s there and run the command again.",
			row.Line, row.Name, event.MAC)}
	}
	return event
}

// nearest takes the first in the file of several that are as near.
func (s *Suspects) nearest(mac net.HardwareAddr) (nearest Row, slips int) {
	slips = maxSlips + 1
	for _, row := range s.byMAC {
		n := differingDigits(mac, row.MAC)
		if len(mac) == len(row.MAC) && (n < slips || n == slips && row.Line < nearest.Line) {
			nearest, slips = row, n
		}
	}
	return nearest, slips
}

func differingDigits(a, b net.HardwareAddr) (n int) {
	for i := range min(len(a), len(b)) {
		for _, digit := range []byte{0xf0, 0x0f} {
			if a[i]&digit != b[i]&digit {
				n++
			}
		}
	}
	return n
}
