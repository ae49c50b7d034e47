package timeline

import (
	"fmt"
	"net"
	"slices"
)

// maxSlips is how many digits may differ between a MAC and a mistyped copy.
// Two covers a swapped pair, and the other ports of the same card.
const maxSlips = 2

// Suspects are the rows whose MAC may be mistyped, since nothing has been heard from it.
type Suspects []Row

// Without returns the rows that are still suspect after event. It leaves s as it is.
func (s Suspects) Without(event Event) Suspects {
	isAboutIt := func(row Row) bool { return slices.Equal(row.MAC, event.MAC) }
	if !event.provesItsMAC() || !slices.ContainsFunc(s, isAboutIt) {
		return s
	}
	return slices.DeleteFunc(slices.Clone(s), isAboutIt)
}

// provesItsMAC is false of what Ingot also says of a machine that stays silent.
func (e Event) provesItsMAC() bool {
	if e.Machine == "" || e.Stage == "" || e.Stage == Power {
		return false
	}
	return e.Kind == Reached || e.Kind == Offered
}

// DescribeStranger rewrites the news that an unlisted MAC wants to netboot, and names the row that may
// be that MAC mistyped. It returns any other event as it is.
func DescribeStranger(event Event, rows []Row) Event {
	if event.Machine != "" || event.MAC == nil {
		return event
	}
	event.Advice = nil
	event.Detail = fmt.Sprintf("%s is asking to netboot, but is not listed, so Ingot does not answer", event.MAC)
	if row, slips := nearestRow(event.MAC, rows); slips <= maxSlips {
		event.Detail += fmt.Sprintf("; it differs by %s from %s (%s) on line %d",
			[...]string{"nothing", "one digit", "two digits"}[slips], row.MAC, row.Name, row.Line)
		event.Advice = []string{fmt.Sprintf(
			"The MAC on line %d is mistyped, or is another port's. If this is %s, write %s there and run the command again.",
			row.Line, row.Name, event.MAC)}
	}
	return event
}

func nearestRow(mac net.HardwareAddr, rows []Row) (nearest Row, slips int) {
	slips = maxSlips + 1
	for _, row := range rows {
		if n := differingDigits(mac, row.MAC); n < slips && len(mac) == len(row.MAC) {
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
