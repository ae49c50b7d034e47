package page

import (
	"context"
	"errors"
	"sync"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/installer/facts"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/enrolment"
	"github.com/ingot/ingot/internal/netboot/reservation"
)

// The machines share allLogBytes evenly, and each gets at most machineLogBytes.
const (
	allLogBytes     = 32 << 20
	machineLogBytes = 256 << 10
)

// Board is what the page knows. It is a timeline.Recorder.
type Board struct {
	title string
	ended chan struct{}

	mu sync.Mutex
	// revision counts changes. Each part has the revision of its last one.
	revision uint64
	// machines is keyed by timeline.MachineID, and has the run itself under the empty name.
	machines  map[string]*machine
	strangers strangers
	ending    *ending
}

func newBoard(title string, layout hardware.Layout) *Board {
	return &Board{title: title, ended: make(chan struct{}), machines: map[string]*machine{}, strangers: strangers{layout: layout}}
}

// change returns the machine of that name, marked as changed.
func (b *Board) change(name string) *machine {
	if b.machines[name] == nil {
		b.machines[name] = &machine{summary: summary{Name: name}}
	}
	b.revision++
	b.machines[name].revision = b.revision
	return b.machines[name]
}

// List shows a machine with its stored phase, even before it has been heard from.
func (b *Board) List(object *tinkv1.Hardware) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.change(timeline.MachineID(object.Namespace, object.Name))
	m.Phase = phase.Of(object)
	if found, isKnown := enrolment.FactsOf(object); isKnown {
		m.facts = found.Lines()
	}
	m.Hidden, m.MAC, m.Address, m.Hostname = false, "", "", ""
	for _, port := range object.Spec.Interfaces {
		if port.DHCP == nil {
			continue
		}
		nic, _ := reservation.Parse(port.DHCP) // Its faults come as a warning.
		b.strangers.noteListed(nic, b.revision)
		if m.MAC != "" {
			continue
		}
		if m.MAC = nic.MAC.String(); nic.Address.IsValid() {
			m.Address = nic.Address.Addr().String()
		}
		if port.DHCP.Hostname != object.Name {
			m.Hostname = brief(port.DHCP.Hostname)
		}
	}
}

// Describe shows the facts of a machine that has no Hardware.
func (b *Board) Describe(name string, found facts.Facts) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.change(name).facts = found.Lines()
}

// Unlist takes a machine off the page, until there is news of it.
func (b *Board) Unlist(namespace, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.change(timeline.MachineID(namespace, name))
	m.Phase = ""
	m.Hidden, m.log, m.logBytes = true, nil, 0
}

// Record takes an event.
func (b *Board) Record(event timeline.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if event.Machine == "" && event.MAC != nil {
		b.revision++
		b.strangers.note(event, b.revision)
		return
	}
	b.note(event).Hidden = false
}

func (b *Board) note(event timeline.Event) *machine {
	m := b.change(event.MachineID())
	m.note(event)
	b.strangers.noteHeard(event, b.revision)
	m.trimLog(min(machineLogBytes, allLogBytes/len(b.machines)))
	return m
}

// recall takes what earlier runs saw. A machine that only they know stays hidden:
// it has left the list, or is another cluster's.
func (b *Board) recall(history []journal.Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, entry := range history {
		if _, known := b.machines[entry.MachineID()]; entry.Machine != "" {
			m := b.note(entry.Event())
			m.Hidden = m.Hidden || !known
		}
	}
	for _, m := range b.machines {
		m.leave()
	}
}

func (b *Board) end(outcome error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch b.revision++; {
	case outcome == nil:
		b.ending = &ending{How: "finished"}
	case errors.Is(outcome, context.Canceled):
		b.ending = &ending{How: "stopped"}
	default:
		b.ending = &ending{How: "failed", Why: plain(outcome.Error())}
	}
	close(b.ended)
}
