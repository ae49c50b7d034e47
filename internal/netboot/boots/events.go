package boots

import (
	"net"
	"sync"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// An unlisted MAC is reported once in strangerPause, and all of them
	// together at strangersPerSecond after the first strangerBurst.
	strangerPause      = 30 * time.Second
	strangersPerSecond = 1
	strangerBurst      = 32

	// Warnings about listed machines have a limit of their own.
	warningsPerSecond = 10
	warningBurst      = 1000

	// loaderStartTime is how long a loader may take to ask for its script.
	loaderStartTime = 2 * time.Minute

	// maxRecent bounds the memory of a recentSet.
	maxRecent = 50_000
)

func (s *Services) record(m *machine, event timeline.Event) {
	event.Namespace, event.Machine, event.MAC = m.owner.namespace, m.owner.name, m.nic.MAC
	// Every step after DHCP is one of a netboot. Of a DHCP event, only its maker can tell.
	netboots := event.Netboots || event.Stage != timeline.DHCP && event.Kind != timeline.Warning
	event.Netboots = netboots && m.startsAgent()
	s.events.Record(event)
}

// warn drops what comes too fast. A warning may quote a packet, so a flood of
// them need not consist of repeats, which the timeline would drop itself.
func (s *Services) warn(m *machine, stage timeline.Stage, detail string, advice ...string) {
	if s.warningRate.Allow() {
		s.record(m, timeline.Event{Stage: stage, Kind: timeline.Warning, Detail: detail, Advice: advice})
	}
}

func (s *Services) reportStranger(mac net.HardwareAddr, firmware arch.Arch) {
	if s.strangers.has(mac) || !s.strangerRate.Allow() {
		return
	}
	s.strangers.add(mac)
	s.events.Record(timeline.Event{MAC: mac, Arch: firmware, Stage: timeline.DHCP, Kind: timeline.Warning, Detail: "an unlisted machine is asking to netboot"})
}

// recentSet is a set of addresses that forgets a member after a while.
type recentSet struct {
	memory time.Duration

	mu    sync.Mutex
	added map[string]time.Time
}

func (r *recentSet) add(key []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.added == nil || len(r.added) == maxRecent {
		r.added = map[string]time.Time{}
	}
	r.added[string(key)] = time.Now()
}

func (r *recentSet) has(key []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	added, found := r.added[string(key)]
	return found && time.Since(added) < r.memory
}
