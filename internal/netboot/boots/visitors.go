package boots

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/installer/facts"
)

const (
	// maxVisitors bounds a list that anyone on the network can add to. None is forgotten, since each
	// also leaves a timeline and perhaps a Hardware, which this bounds too.
	maxVisitors = 10_000
	// visitTime is how long an unlisted machine may keep an address.
	visitTime = 15 * time.Minute
	maxFacts  = 128 << 10
)

// Host decides which unlisted machines netboot into HookOS.
type Host interface {
	// Welcome returns the network that the machine is to have, which has no address beside another DHCP server.
	// hasBooted says that HookOS has run on it before. It is called from DHCP's handler, so it must be quick.
	Welcome(mac net.HardwareAddr, hasBooted bool) (network nic.NIC, isWelcome bool)
}

// Report is what HookOS has found out about a machine.
type Report struct {
	MAC net.HardwareAddr
	// Namespace and Name are those of its Hardware. An unlisted machine has no namespace, and its MAC for a name.
	Namespace, Name string
	Facts           facts.Facts
}

// FactsKeeper takes each Report. Only a machine that has booted as an unlisted one heeds the verdict.
type FactsKeeper interface {
	Keep(context.Context, Report) (bootargs.Verdict, error)
}

// visitors are the unlisted machines that have asked to netboot.
type visitors struct {
	// host is nil if none may.
	host Host
	// tellOfLimit is called for each that finds no room.
	tellOfLimit func()

	mu    sync.Mutex
	byMAC map[string]*visit
}

type visit struct {
	// machine is nil for another port of one that has booted.
	machine   *machine
	hasBooted bool
}

// decide is the boot decision for listed machines and visitors alike. It returns nil for any other.
func (s *Services) decide(mac net.HardwareAddr) *machine {
	if m := s.index.decide(mac); m != nil {
		return m
	}
	return s.visitors.find(mac)
}

func (v *visitors) find(mac net.HardwareAddr) *machine {
	v.mu.Lock()
	defer v.mu.Unlock()
	if known := v.byMAC[string(mac)]; known != nil {
		return known.machine
	}
	return nil
}

// visitOf returns nil if there is no room for another. Its caller holds the lock.
func (v *visitors) visitOf(mac net.HardwareAddr) *visit {
	if v.byMAC == nil {
		v.byMAC = map[string]*visit{}
	}
	if v.byMAC[string(mac)] == nil && len(v.byMAC) < maxVisitors {
		v.byMAC[string(mac)] = &visit{}
	}
	return v.byMAC[string(mac)]
}

// welcome returns nil for a machine that is to be left alone, as if Ingot were not there.
func (v *visitors) welcome(mac net.HardwareAddr) *machine {
	if v.host == nil {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	current := v.visitOf(mac)
	if current == nil {
		v.tellOfLimit()
		return nil
	}
	network, isWelcome := v.host.Welcome(mac, current.hasBooted)
	if !isWelcome {
		return nil
	}
	lease := dhcp.Lease{Address: network.Address, Gateway: network.Gateway, Duration: visitTime}
	current.machine = &machine{owner: objectKey{name: mac.String()}, nic: network, port: mac, lease: lease, unlisted: true, mayNetboot: true}
	return current.machine
}

// noteBoot keeps a visitor from being caught again by that port. It does nothing for a listed machine.
func (v *visitors) noteBoot(port net.HardwareAddr) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if known := v.byMAC[string(port)]; known != nil {
		known.hasBooted = true
	}
}

// noteOtherPorts does the same for a visitor's other ports, which its firmware may try next.
func (v *visitors) noteOtherPorts(found facts.Facts) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, mac := range found.MACs() {
		if other := v.visitOf(mac); other != nil {
			other.hasBooted = true
		}
	}
}

func (s *Services) takeFacts(w http.ResponseWriter, r *http.Request) {
	m := s.machineIn(r)
	// A visitor may have been listed since it booted.
	if m == nil || s.facts == nil || !m.mayNetboot && s.visitors.find(m.port) == nil || !s.isAt(m, senderOf(r)) {
		http.NotFound(w, r)
		return
	}
	found, err := facts.Read(http.MaxBytesReader(w, r.Body, maxFacts))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if m.unlisted {
		s.visitors.noteOtherPorts(found)
		// It is a listed machine after all, which has tried another port than its own. Only its Hardware says what it may do.
		if slices.ContainsFunc(found.MACs(), func(port net.HardwareAddr) bool { return s.index.decide(port) != nil }) {
			_ = json.NewEncoder(w).Encode(bootargs.Leave) // A machine that misses the answer asks again.
			return
		}
	}
	verdict, err := s.facts.Keep(r.Context(), Report{m.nic.MAC, m.owner.namespace, m.owner.name, found})
	if err != nil {
		s.log.Warn("could not keep a machine's facts", zap.Stringer("mac", m.port), zap.Error(err))
		http.Error(w, "the facts could not be kept", http.StatusServiceUnavailable)
		return
	}
	_ = json.NewEncoder(w).Encode(verdict) // A machine that misses the answer asks again.
}
