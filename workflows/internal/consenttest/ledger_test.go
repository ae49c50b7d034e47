package consenttest

import (
	"fmt"
	"slices"
	"sync"
)

// loss is what can be done to a machine.
type loss string

const (
	installed loss = "installed"
	wiped     loss = "wiped"
	cut       loss = "cut"
	shutDown  loss = "shut down"
)

// entry is one erased drive, or one time that a machine's BMC switched it off.
type entry struct {
	loss    loss
	machine string
	// serial names the erased drive, and workflow the Workflow that erased it, as namespace/name.
	serial, workflow string
	// system is the OS that the drive held, or that the machine was running. It may be nil.
	system *system
	// node is set if the drive held a node, or if the machine was running as one.
	node bool
	// repeated is set if the drive held only the beginning of an install.
	repeated bool
}

func (e entry) erases() bool { return e.loss == installed || e.loss == wiped }

func (e entry) String() string {
	if e.erases() {
		return fmt.Sprintf("%s %s", e.loss, e.serial)
	}
	return fmt.Sprintf("%s %s", e.loss, e.machine)
}

// ledger is all that a site's machines have lost.
type ledger struct {
	mu      sync.Mutex
	entries []entry
	// checked counts the entries that take has returned.
	checked int
}

func (l *ledger) record(e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, e)
}

// hasErased tells whether a drive has been erased since the last check.
func (l *ledger) hasErased() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.entries[l.checked:], entry.erases)
}

// take returns the entries since the last call.
func (l *ledger) take() []entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	news := slices.Clone(l.entries[l.checked:])
	l.checked = len(l.entries)
	return news
}

// wantLosses compares the drives that were erased, and the nodes that lost their power, since the last check.
// The order is free. A machine that runs no node may be switched off at will.
func (s *site) wantLosses(want ...string) {
	s.Helper()
	s.wantEntries(func(e entry) bool { return e.erases() || e.node }, want)
}

// wantErased is wantLosses for a step that has leave to switch nodes off.
func (s *site) wantErased(want ...string) {
	s.Helper()
	s.wantEntries(entry.erases, want)
}

// wantUntouched checks that no machine has been erased or switched off since the last check, whatever it ran.
func (s *site) wantUntouched() {
	s.Helper()
	s.wantEntries(func(entry) bool { return true }, nil)
}

func (s *site) wantEntries(counts func(entry) bool, want []string) {
	s.Helper()
	var got []string
	for _, e := range s.ledger.take() {
		if counts(e) {
			got = append(got, e.String())
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		s.Fatalf("the ledger has %q, want %q", got, want)
	}
}
