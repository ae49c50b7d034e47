package dhcp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// Listener holds the sockets of a server on one interface.
type Listener struct {
	address netip.Addr
	ports   []port
	// frames is nil without CAP_NET_RAW.
	frames *frameSocket
}

type port struct {
	role   role
	socket socket
}

// Listen opens port 67 on the named interface, which has address. Servers on
// other interfaces are not disturbed. If one of them holds the port on every
// interface, the Listener reads copies of its packets. So success does not show
// that no other server answers here: that is for the caller to find out.
func Listen(interfaceName string, address netip.Addr) (*Listener, error) {
	link, err := findLink(interfaceName, address)
	if err != nil {
		return nil, err
	}
	requests, err := link.bindPort(serverPort)
	if errors.Is(err, unix.EADDRINUSE) {
		requests, err = link.tapPort(serverPort)
	}
	if err != nil {
		return nil, link.failed(serverPort, err)
	}
	return link.listener(port{leasing, requests})
}

// ListenProxy opens port 4011 on the named interface, which has address, and
// reads copies of the packets for port 67 there. It leaves that port itself
// alone, so that a DHCP server on this host keeps every packet and can restart.
// It needs CAP_NET_RAW.
func ListenProxy(interfaceName string, address netip.Addr) (*Listener, error) {
	link, err := findLink(interfaceName, address)
	if err != nil {
		return nil, err
	}
	requests, err := link.tapPort(serverPort)
	if err != nil {
		return nil, link.failed(serverPort, err)
	}
	bootRequests, err := link.bindPort(bootPort)
	if err != nil {
		requests.Close()
		return nil, link.failed(bootPort, err)
	}
	return link.listener(port{proxying, requests}, port{namingBootFiles, bootRequests})
}

func (l link) listener(ports ...port) (*Listener, error) {
	frames, err := l.openFrames()
	listener := &Listener{address: l.address, ports: ports, frames: frames}
	if err != nil && !errors.Is(err, unix.EPERM) {
		listener.Close()
		return nil, l.failed(serverPort, err)
	}
	return listener, nil
}

// Close frees the sockets. It may be called more than once.
func (l *Listener) Close() {
	for _, port := range l.ports {
		port.socket.Close()
	}
	if l.frames != nil {
		l.frames.Close()
	}
}

func (l *Listener) send(port port, reply reply) (err error) {
	if l.canFrame(reply.advertiseTo) {
		err = l.frames.advertiseNoRouter(reply.advertiseTo)
	}
	switch {
	case reply.message == nil:
		return err
	case reply.frameTo == nil:
		return port.socket.write(reply.message.ToBytes(), reply.to)
	case l.canFrame(reply.frameTo):
		return l.frames.writeUDP(reply.message.ToBytes(), reply.to, reply.frameTo)
	default:
		// RFC 2131 allows this to a server that cannot address the frame.
		return port.socket.write(reply.message.ToBytes(), everyClient())
	}
}

func (l *Listener) canFrame(to net.HardwareAddr) bool {
	return l.frames != nil && len(to) == ethernetAddressSize
}

// link is our place on one interface.
type link struct {
	name    string
	index   int
	address netip.Addr
}

func findLink(name string, address netip.Addr) (link, error) {
	if !address.Is4() {
		return link{}, fmt.Errorf("the DHCP server's address %s is not an IPv4 address", address)
	}
	found, err := net.InterfaceByName(name)
	if err != nil {
		return link{}, fmt.Errorf("interface %q: %w", name, err)
	}
	return link{name: name, index: found.Index, address: address}, nil
}

func (l link) failed(number uint16, err error) error {
	return fmt.Errorf("listen on UDP port %d of %s: %w", number, l.name, err)
}
