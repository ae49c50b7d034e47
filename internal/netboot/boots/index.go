package boots

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/arch"
)

type objectKey struct{ namespace, name string }

func (k objectKey) String() string { return k.namespace + "/" + k.name }

// Index holds the listed machines in memory, and whether each may netboot.
type Index struct {
	mu        sync.RWMutex
	byObject  map[objectKey][]*machine
	byMAC     claims[string]
	byAddress claims[netip.Addr]
	decisions atomic.Uint64
	// newArchs gets each architecture once, when a machine that needs its HookOS is first listed with it.
	newArchs  chan arch.Arch
	seenArchs map[arch.Arch]bool
}

// claims remembers every machine that has a key, so that removing one of two
// with the same key leaves the other.
type claims[K comparable] map[K][]*machine

func (c claims[K]) remove(key K, m *machine) {
	if c[key] = slices.DeleteFunc(c[key], func(other *machine) bool { return other == m }); len(c[key]) == 0 {
		delete(c, key)
	}
}

// NewIndex returns an empty Index.
func NewIndex() *Index {
	return &Index{
		byObject: map[objectKey][]*machine{}, byMAC: claims[string]{}, byAddress: claims[netip.Addr]{},
		newArchs: make(chan arch.Arch, len(arch.All())), seenArchs: map[arch.Arch]bool{},
	}
}

// Put replaces the NICs of hardware. Each may netboot if mayNetboot and its own
// allowPXE are both true. One with a fault is listed too, and gets what is left of its lease.
func (x *Index) Put(hardware *tinkv1.Hardware, mayNetboot bool) {
	key := objectKey{hardware.Namespace, hardware.Name}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(key)
	for _, spec := range hardware.Spec.Interfaces {
		if spec.DHCP == nil {
			continue
		}
		m, _ := parseMachine(key, spec, mayNetboot)
		if m.port == nil {
			continue
		}
		x.add(m)
		for _, port := range m.nic.OtherPorts {
			other := *m
			other.port = port
			x.add(&other)
		}
	}
}

func (x *Index) add(m *machine) {
	mac := string(m.port)
	x.byObject[m.owner] = append(x.byObject[m.owner], m)
	x.byMAC[mac] = append(x.byMAC[mac], m)
	if address := m.nic.Address.Addr(); address.IsValid() {
		x.byAddress[address] = append(x.byAddress[address], m)
	}
	if a := m.listedArch; a != "" && m.mayNetboot && m.bootsOurHookOS() && !x.seenArchs[a] {
		x.seenArchs[a] = true
		x.newArchs <- a
	}
}

// Remove forgets an object's NICs.
func (x *Index) Remove(namespace, name string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(objectKey{namespace, name})
}

func (x *Index) remove(key objectKey) {
	for _, m := range x.byObject[key] {
		x.byMAC.remove(string(m.port), m)
		x.byAddress.remove(m.nic.Address.Addr(), m)
	}
	delete(x.byObject, key)
}

// Decisions counts the requests that have been looked up, so that work which can
// wait may give way to them.
func (x *Index) Decisions() uint64 { return x.decisions.Load() }

// decide is the one boot decision: every service asks it. It returns nil for a
// MAC that is not listed.
func (x *Index) decide(mac net.HardwareAddr) *machine {
	x.decisions.Add(1)
	x.mu.RLock()
	defer x.mu.RUnlock()
	switch listed := x.byMAC[string(mac)]; len(listed) {
	case 0:
		return nil
	case 1:
		return listed[0]
	default:
		// There is no telling whose install was meant.
		contested := *listed[0]
		contested.mayNetboot = false
		contested.fault = fmt.Sprintf("dhcp.mac is also in Hardware %s: correct one of the two", listed[1].owner)
		return &contested
	}
}

// MayNetboot tells whether a listed machine is served now.
func (x *Index) MayNetboot(mac net.HardwareAddr) bool {
	m := x.decide(mac)
	return m != nil && m.mayNetboot
}

// macAt returns the MAC that address is reserved for, if there is just one port that may have it.
func (x *Index) macAt(address netip.Addr) net.HardwareAddr {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if listed := x.byAddress[address]; len(listed) == 1 {
		return listed[0].port
	}
	return nil
}

func (x *Index) size() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.byMAC)
}
