package segment

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/mdlayher/arp"
)

// addressChecks finds servers by what they do before they answer. Most ping an
// address before offering it, and dnsmasq waits three seconds for the echo, which
// is more than we have. But the ping starts with an ARP request that all can see.
//
// Our DISCOVER asks for a bait address, so a request for that one is proof. A
// server whose pool lacks the bait checks an address of its own choosing, which
// looks like any host's ARP request. That counts only if it came right after
// the DISCOVER, went unanswered, was that host's only unanswered request, and
// the host takes packets to port 67 while it refuses those to a closed port. A
// host that refuses neither has a firewall, and stays a mere possibility.
type addressChecks struct {
	bait netip.Addr
	// expected are addresses that hosts have other reasons to look for.
	expected     []netip.Addr
	windowClosed bool
	suspects     []*suspect
}

type suspect struct {
	address netip.Addr
	mac     net.HardwareAddr
	// first is the address that it looked for right after the DISCOVER.
	first    netip.Addr
	requests map[netip.Addr]int
	tookBait bool
	// refused has the ports at which a knock was turned away.
	refused map[uint16]bool
}

func (s *suspect) acquitted() bool { return s.refused[dhcpv4.ServerPort] }

func (s *suspect) likely() bool { return s.tookBait || s.refused[closedPort] && !s.acquitted() }

func newAddressChecks(q Question) addressChecks {
	expected := append(slices.Clone(q.Addresses), q.Address.Addr())
	return addressChecks{bait: chooseBait(q.Address, expected), expected: expected}
}

// chooseBait picks an address a little past the middle of our /24, which routers'
// default pools cover. It is the same on every run, so that a second run gets its
// offer at once from the server's memory of the first.
func chooseBait(ours netip.Prefix, taken []netip.Addr) netip.Addr {
	subnet := netip.PrefixFrom(ours.Addr(), max(ours.Bits(), 24)).Masked()
	bytes := subnet.Addr().As4()
	size := uint32(1) << (32 - subnet.Bits())
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])+size*55/100)
	for bait := netip.AddrFrom4(bytes); subnet.Contains(bait.Next()); bait = bait.Next() {
		if !slices.Contains(taken, bait) {
			return bait
		}
	}
	return netip.Addr{}
}

// noteSender gives up a bait that is in use, since any host may look for that.
func (c *addressChecks) noteSender(address netip.Addr) {
	if address == c.bait {
		c.bait, c.expected = netip.Addr{}, append(c.expected, address)
		c.suspects = slices.DeleteFunc(c.suspects, func(s *suspect) bool { return s.tookBait })
	}
}

// closeWindow says that requests from now on are too late to be a reaction.
func (c *addressChecks) closeWindow() { c.windowClosed = true }

// note records an ARP request, and reports whether its sender is newly under
// suspicion without proof.
func (c *addressChecks) note(request *arp.Packet) (unproven bool) {
	asker, target := request.SenderIP, request.TargetIP
	if asker.IsUnspecified() || asker == target || slices.Contains(c.expected, target) {
		return false
	}
	i := slices.IndexFunc(c.suspects, func(s *suspect) bool { return s.address == asker })
	if i < 0 {
		if target != c.bait && c.windowClosed || len(c.suspects) == maxListed {
			return false
		}
		i, unproven = len(c.suspects), target != c.bait
		c.suspects = append(c.suspects, &suspect{
			address: asker, mac: request.SenderHardwareAddr, first: target, requests: map[netip.Addr]int{}, refused: map[uint16]bool{},
		})
	}
	s := c.suspects[i]
	s.tookBait = s.tookBait || target == c.bait
	if len(s.requests) < maxListed {
		s.requests[target]++
	}
	return unproven
}

func (c *addressChecks) noteRefusal(from netip.AddrPort) {
	for _, s := range c.suspects {
		if s.address == from.Addr() {
			s.refused[from.Port()] = true
		}
	}
}

func (c *addressChecks) likely() bool { return slices.ContainsFunc(c.suspects, (*suspect).likely) }

func (c *addressChecks) proven() bool {
	return slices.ContainsFunc(c.suspects, func(s *suspect) bool { return s.tookBait })
}

// pending reports whether an offer may still come.
func (c *addressChecks) pending() bool {
	return slices.ContainsFunc(c.suspects, func(s *suspect) bool { return !s.acquitted() })
}

func (c *addressChecks) servers() []Server {
	var servers []Server
	for _, s := range c.suspects {
		// Answers are unicast and hidden from us, but an unanswered request repeats.
		unanswered := 0
		for _, count := range s.requests {
			if count > 1 {
				unanswered++
			}
		}
		if s.tookBait || !s.acquitted() && unanswered == 1 && s.requests[s.first] > 1 && len(s.requests) < maxListed {
			servers = append(servers, Server{Address: s.address, MAC: s.mac, Leases: s.likely(), Unsure: !s.likely()})
		}
	}
	return servers
}
