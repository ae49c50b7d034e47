// Package segment asks an Ethernet segment who serves DHCP on it and who holds
// some addresses. It sends DHCP DISCOVERs, ARP probes and a few empty datagrams,
// all from the interface's own MAC, so it takes no lease and claims no address.
package segment

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/mdlayher/arp"

	"github.com/ingot/ingot/internal/base/arch"
)

// Times from the first DISCOVER.
const (
	// reactionTime is how soon a server answers, or starts checking an address.
	reactionTime = 250 * time.Millisecond
	// quietTime ends a survey in which nothing stirred. Some servers take a second.
	quietTime = 1200 * time.Millisecond
	// slowTime ends one in which a server seemed to be checking an address.
	slowTime = 2500 * time.Millisecond
)

// Question is what to ask a segment.
type Question struct {
	Interface *net.Interface
	// Address is ours, with the length of the segment's subnet.
	Address netip.Prefix
	// Clients are the few machines to ask DHCP on behalf of. With none, DHCP is not probed.
	Clients []Client
	// Addresses are those whose holders are wanted.
	Addresses []netip.Addr
}

// Client is a machine to ask on behalf of.
type Client struct {
	MAC net.HardwareAddr
	// Arch is x86-64 if empty. Servers choose a boot file by it, and another Ingot believes it.
	Arch arch.Arch
}

// Answer is what the segment said.
type Answer struct {
	Servers []Server
	// Holders has the MACs that answered for each address.
	Holders map[netip.Addr][]net.HardwareAddr
}

// Server is a DHCP server on another host.
type Server struct {
	Address netip.Addr
	// MAC is the relay's for a server behind one.
	MAC net.HardwareAddr
	// Leases says that it would give one of the Clients an address.
	Leases bool
	// Boots says that it answers PXE firmware, with BootFile if it named one.
	Boots    bool
	BootFile string
	// Unsure says that it only acted like a server that prepares an offer.
	Unsure bool
}

func (s Server) String() string { return fmt.Sprintf("%s (MAC %s)", s.Address, s.MAC) }

// closedPort is traceroute's, on which nothing listens.
const closedPort = 33434

// maxListed bounds every list that other hosts' packets can grow.
const maxListed = 16

// survey is the state of one Ask.
type survey struct {
	Question
	answer Answer
	wire   *wire
	checks addressChecks
	// asked has the client of each DISCOVER.
	asked map[dhcpv4.TransactionID]net.HardwareAddr
}

// Ask surveys the segment, in the calling thread's network namespace.
func Ask(ctx context.Context, question Question) (Answer, error) {
	w, err := openWire(ctx, question.Interface)
	if err != nil {
		return Answer{}, err
	}
	defer w.close()
	s := &survey{
		Question: question,
		answer:   Answer{Holders: map[netip.Addr][]net.HardwareAddr{}},
		wire:     w,
		checks:   newAddressChecks(question),
		asked:    map[dhcpv4.TransactionID]net.HardwareAddr{},
	}
	if err := s.run(ctx); err != nil {
		return Answer{}, err
	}
	for _, inferred := range s.checks.servers() {
		switch i := slices.IndexFunc(s.answer.Servers, func(known Server) bool { return bytes.Equal(known.MAC, inferred.MAC) }); {
		case i < 0:
			s.answer.Servers = append(s.answer.Servers, inferred)
		case inferred.Leases:
			s.answer.Servers[i].Leases = true
		}
	}
	return s.answer, nil
}

func (s *survey) run(ctx context.Context) error {
	start := time.Now()
	first := min(1, len(s.Clients))
	var own []Client
	if first > 0 {
		// Our own MAC shows a server that ignores the clients.
		own = []Client{{MAC: s.Interface.HardwareAddr}}
	}
	if first > 0 && s.checks.bait.IsValid() {
		if err := s.wire.probeAddress(s.checks.bait); err != nil {
			return err
		}
	}
	for _, round := range []struct {
		clients []Client
		end     time.Duration
	}{{s.Clients[:first], reactionTime}, {s.Clients[first:], quietTime - reactionTime}, {own, quietTime}} {
		// Ask no more than needed, since dnsmasq serves nobody for three seconds
		// for each address that it checks.
		if s.leased() || s.checks.likely() {
			round.clients = nil
		}
		if err := s.send(round.clients); err != nil {
			return err
		}
		if err := s.listen(ctx, start.Add(round.end), nil); err != nil {
			return err
		}
		s.checks.closeWindow()
	}
	return s.listen(ctx, start.Add(slowTime), func() bool { return s.leased() || s.checks.proven() || !s.checks.pending() })
}

// send sends a DISCOVER for each client, and a round of ARP probes.
func (s *survey) send(clients []Client) error {
	for _, client := range clients {
		var wanted netip.Addr
		if s.isClient(client.MAC) {
			wanted = s.checks.bait
		}
		request, err := discover(client, wanted)
		if err != nil {
			return err
		}
		s.asked[request.TransactionID] = client.MAC
		if err := s.wire.broadcast(request); err != nil {
			return err
		}
	}
	for _, address := range s.Addresses {
		if err := s.wire.probeAddress(address); err != nil {
			return err
		}
	}
	return nil
}

// listen takes in what arrives until the deadline, or until done if there is one.
func (s *survey) listen(ctx context.Context, deadline time.Time, done func() bool) error {
	expired := time.After(time.Until(deadline))
	for done == nil || !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-expired:
			return nil
		case reply := <-s.wire.replies:
			s.noteOffer(reply)
		case packet := <-s.wire.arps:
			s.noteARP(packet)
		case port := <-s.wire.refusals:
			s.checks.noteRefusal(port)
		}
	}
	return nil
}

func (s *survey) noteOffer(r reply) {
	client, asked := s.asked[r.TransactionID]
	if !asked || r.MessageType() != dhcpv4.MessageTypeOffer || len(s.answer.Servers) >= maxListed {
		return
	}
	address, named := netip.AddrFromSlice(r.ServerIdentifier().To4())
	if !named {
		address = r.source
	}
	server := s.server(address, r.sender)
	if !s.isClient(client) {
		return
	}
	server.Leases = server.Leases || !r.YourIPAddr.IsUnspecified()
	if file, boots := bootOffer(r.DHCPv4); boots {
		server.Boots, server.BootFile = true, file
	}
}

func (s *survey) noteARP(packet *arp.Packet) {
	s.checks.noteSender(packet.SenderIP)
	if slices.Contains(s.Addresses, packet.SenderIP) {
		holders := s.answer.Holders[packet.SenderIP]
		if len(holders) < maxListed && !containsMAC(holders, packet.SenderHardwareAddr) {
			s.answer.Holders[packet.SenderIP] = append(holders, packet.SenderHardwareAddr)
		}
	}
	if len(s.Clients) > 0 && packet.Operation == arp.OperationRequest && s.checks.note(packet) &&
		s.Address.Contains(packet.SenderIP) {
		s.wire.knock(netip.AddrPortFrom(packet.SenderIP, dhcpv4.ServerPort))
		s.wire.knock(netip.AddrPortFrom(packet.SenderIP, closedPort))
	}
}

func (s *survey) server(address netip.Addr, mac net.HardwareAddr) *Server {
	i := slices.IndexFunc(s.answer.Servers, func(known Server) bool { return known.Address == address })
	if i < 0 {
		i = len(s.answer.Servers)
		s.answer.Servers = append(s.answer.Servers, Server{Address: address, MAC: mac})
	}
	return &s.answer.Servers[i]
}

func (s *survey) leased() bool {
	return slices.ContainsFunc(s.answer.Servers, func(server Server) bool { return server.Leases })
}

func (s *survey) isClient(mac net.HardwareAddr) bool {
	return slices.ContainsFunc(s.Clients, func(client Client) bool { return bytes.Equal(client.MAC, mac) })
}

func containsMAC(list []net.HardwareAddr, mac net.HardwareAddr) bool {
	return slices.ContainsFunc(list, func(other net.HardwareAddr) bool { return bytes.Equal(other, mac) })
}
