package dhcp

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

// site is a switch with our host and the listed machine. Neither has a default route.
type site struct {
	t             *testing.T
	lan           *netnstest.Switch
	host, machine *netnstest.Namespace

	mu     sync.Mutex
	events []Event
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, lan: netnstest.NewSwitch(t), host: netnstest.New(t), machine: netnstest.New(t)}
	s.lan.Plug(netnstest.Port{In: s.host, Name: "lan", Address: "192.0.2.1/24"})
	s.lan.Plug(netnstest.Port{In: s.machine, Name: "eth0", MAC: listedMAC.String()})
	return s
}

// plug adds a host to the switch.
func (s *site) plug(address string) *netnstest.Namespace {
	n := netnstest.New(s.t)
	s.lan.Plug(netnstest.Port{In: n, Name: "lan", Address: address})
	return n
}

// addNetwork gives gateway a second interface, "other", and returns the host at its far end.
func (s *site) addNetwork(gateway *netnstest.Namespace) *netnstest.Namespace {
	far := netnstest.New(s.t)
	netnstest.Connect(
		netnstest.Port{In: gateway, Name: "other", Address: "198.51.100.1/24"},
		netnstest.Port{In: far, Name: "eth0", MAC: listedMAC.String()})
	return far
}

type listenFunc func(string, netip.Addr) (*Listener, error)

func (s *site) listen(listen listenFunc, address netip.Addr) *Listener {
	s.t.Helper()
	var listener *Listener
	var err error
	s.host.Do(func() { listener, err = listen("lan", address) })
	if err != nil {
		s.t.Fatal(err)
	}
	return listener
}

func (s *site) serve(listen listenFunc, answer Answer) {
	s.t.Helper()
	s.serveOn(s.listen(listen, ourAddress), listing(answer))
}

func (s *site) serveOn(listener *Listener, lookup func(Client) (Answer, bool)) {
	server := &Server{Lookup: lookup, Observe: func(event Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, event)
	}}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- server.Serve(ctx, listener) }()
	s.t.Cleanup(func() {
		stop()
		if err := <-ended; err != nil {
			s.t.Errorf("Serve returned %v at its context's end", err)
		}
	})
}

func (s *site) seen() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

// await returns the first event with outcome.
func (s *site) await(outcome Outcome) (first Event) {
	s.t.Helper()
	netnstest.Await(s.t, "an event "+outcome.String(), func() bool {
		events := s.seen()
		i := slices.IndexFunc(events, func(e Event) bool { return e.Outcome == outcome })
		if i >= 0 {
			first = events[i]
		}
		return i >= 0
	})
	return first
}

func checkLease(t *testing.T, client *netnstest.Process, want map[string]string) {
	t.Helper()
	got := client.Lease()
	for name, value := range want {
		if got[name] != value {
			t.Errorf("udhcpc has %s=%q, want %q", name, got[name], value)
		}
	}
}
