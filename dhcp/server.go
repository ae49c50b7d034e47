// Package dhcp answers DHCPv4 for machines that are known in advance, and tells
// netboot firmware what to load. It has no address pool.
//
// On a Listener from [Listen], a [Server] hands out reserved addresses as RFC
// 2131 describes. On one from [ListenProxy] it is a proxyDHCP server: it names
// boot files, and leaves addresses to another server. The package is for Linux.
package dhcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// queueLength holds the requests of a few thousand machines that start at
	// once. Past it they are dropped, and their senders ask again.
	queueLength = 4096
	// maxRequest is the largest request that is read: a full Ethernet frame's.
	maxRequest = 1500
)

// Lease is a machine's place on the network. All but Address may be zero.
// Addresses that are not IPv4 are left out of replies.
type Lease struct {
	Address     netip.Prefix
	Gateway     netip.Addr
	Nameservers []netip.Addr
	TimeServers []netip.Addr
	Routes      []Route
	Hostname    string
	Domain      string
	// Duration is a week if zero.
	Duration time.Duration
}

// Route leads to a subnet through a router.
type Route struct {
	To  netip.Prefix
	Via netip.Addr
}

// Answer is what one client is told.
type Answer struct {
	// Lease is not used by a proxy.
	Lease Lease
	// BootFile is a file name or a URL, of at most 127 bytes. If it is empty,
	// firmware is told to go on to its next boot device.
	BootFile string
	// BootServer is the address or name of the TFTP server that has BootFile.
	// Empty means this server.
	BootServer string
	// EndIPv6Wait spares an iPXE on this segment the 16 seconds that it waits
	// for an IPv6 router. Its DISCOVER is followed by one router advertisement,
	// to its MAC alone, that offers no route and no prefix.
	EndIPv6Wait bool
	// Scriptlet is a line of commands, of at most 200 bytes, for the iPXE that BootFile
	// holds. That finds it in the firmware's lease, and runs it in place of its own way
	// to boot. A proxy cannot pass it on.
	Scriptlet string
}

// Outcome is how a request ended.
type Outcome int

const (
	// Offered means that a DISCOVER got an offer.
	Offered Outcome = iota
	// Acknowledged means that a REQUEST was granted, on port 67 or 4011.
	Acknowledged
	// Informed means that an INFORM got its answer.
	Informed
	// Refused means that a REQUEST for Event.Address got a NAK.
	Refused
	// Declined means that the client found Event.Address in use by another host.
	Declined
	// Released means that the client gave up its lease.
	Released
	// WentElsewhere means that the client took the offer of the server at Event.Address.
	WentElsewhere
	// Unknown means that the client got no answer because Lookup has none.
	Unknown
	// Ignored means that the request was not one that this server answers.
	Ignored
	// Malformed means that the packet was no DHCP request.
	Malformed
	// Dropped means that the queue was full.
	Dropped
)

var outcomeNames = [...]string{
	"offered", "acknowledged", "informed", "refused", "declined", "released",
	"went_elsewhere", "unknown", "ignored", "malformed", "dropped",
}

func (o Outcome) String() string { return outcomeNames[o] }

// Event reports one request. Fields that do not apply to its Outcome are zero.
type Event struct {
	Outcome Outcome
	Client  Client
	Answer  Answer
	Address netip.Addr
	// Link is an address on the client's subnet, if a relay has named one.
	Link netip.Addr
	// Err tells why the reply could not be sent.
	Err error
}

// Server answers requests. Its functions are called from several goroutines,
// and hold up other requests while they run.
type Server struct {
	// Lookup returns false for a client that must get no answer.
	Lookup func(Client) (Answer, bool)
	// Observe, if set, is called once for each packet.
	Observe func(Event)
}

type datagram struct {
	payload []byte
	from    netip.AddrPort
}

// Serve answers on listener, and closes it. It returns nil when ctx ends, or
// the error of a socket that has failed.
func (s *Server) Serve(ctx context.Context, listener *Listener) error {
	group, groupCtx := errgroup.WithContext(ctx)
	for _, port := range listener.ports {
		queue := make(chan datagram, queueLength)
		group.Go(func() error {
			defer close(queue)
			return s.receive(port, queue)
		})
		group.Go(func() error {
			responder := responder{role: port.role, address: listener.address, lookup: s.Lookup}
			for request := range queue {
				reply, event := responder.respond(request)
				event.Err = listener.send(port, reply)
				s.observe(event)
			}
			return nil
		})
	}
	<-groupCtx.Done()
	listener.Close()
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// receive empties the socket faster than requests are answered, since without
// privilege the kernel's own buffer holds only a few hundred.
func (s *Server) receive(port port, queue chan<- datagram) error {
	buffer := make([]byte, maxRequest)
	for {
		payload, from, err := port.socket.read(buffer)
		if err != nil {
			return fmt.Errorf("read from UDP port %d: %w", port.role.number(), err)
		}
		select {
		case queue <- datagram{slices.Clone(payload), from}:
		default:
			s.observe(Event{Outcome: Dropped})
		}
	}
}

func (s *Server) observe(event Event) {
	if s.Observe != nil && !errors.Is(event.Err, net.ErrClosed) {
		s.Observe(event)
	}
}
