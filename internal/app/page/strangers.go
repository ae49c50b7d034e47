package page

import (
	"cmp"
	"fmt"
	"net"
	"reflect"
	"slices"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// maxStrangers bounds a list that anyone on the network can add to.
const maxStrangers = 250

// strangers are the unlisted MACs that have asked to netboot.
type strangers struct {
	layout   hardware.Layout
	revision uint64
	// heard has the last event of each, in the order in which they first asked.
	heard []timeline.Event
	// overflowed is set once one of them has had to make room.
	overflowed bool
	// suspects are compared anew for each update, since a row that was blamed may be heard from later.
	suspects timeline.Suspects
	// network is what all listed machines have in common: nil before the first, and empty if they differ.
	network *hardware.Machine
}

func (s *strangers) find(mac net.HardwareAddr) int {
	return slices.IndexFunc(s.heard, func(e timeline.Event) bool { return slices.Equal(e.MAC, mac) })
}

func (s *strangers) note(event timeline.Event, revision uint64) {
	if i := s.find(event.MAC); i >= 0 {
		s.heard[i] = event
	} else {
		s.overflowed = s.overflowed || len(s.heard) == maxStrangers
		s.heard = append(last(s.heard, maxStrangers-1), event)
	}
	s.revision = revision
}

func (s *strangers) noteHeard(event timeline.Event, revision uint64) {
	if s.suspects.Hear(event) {
		s.revision = revision
	}
}

func (s *strangers) noteListed(nic nic.NIC, revision uint64) {
	if i := s.find(nic.MAC); i >= 0 {
		s.heard, s.revision = slices.Delete(s.heard, i, i+1), revision
	}
	if !nic.Address.IsValid() {
		return
	}
	network := &hardware.Machine{Address: nic.Address.Masked(), Gateway: nic.Gateway, Nameservers: nic.Nameservers, VLAN: nic.VLAN}
	if s.network != nil && !reflect.DeepEqual(network, s.network) {
		network = &hardware.Machine{}
	}
	s.network = network
}

func (s *strangers) drafts() *strangerList {
	list := &strangerList{Header: s.layout.Header, NoFile: s.layout.Unwritten, More: s.overflowed, Rows: []stranger{}}
	for _, event := range s.heard {
		draft := *cmp.Or(s.network, &hardware.Machine{})
		draft.Hostname, draft.MAC, draft.Arch = fmt.Sprintf("node-%x", []byte(last(event.MAC, 3))), event.MAC, event.Arch.Kernel()
		described := s.suspects.Describe(event)
		row := stranger{entry: entryOf(described), MAC: event.MAC.String(), Arch: event.Arch.Name()}
		row.Row, list.Blanks = s.layout.Draft(draft)
		list.Rows = append(list.Rows, row)
	}
	return list
}
