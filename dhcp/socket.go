package dhcp

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/net/bpf"
	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/sockbuf"
)

// socket is one UDP port on one interface.
type socket interface {
	// read returns a part of buffer.
	read(buffer []byte) (payload []byte, from netip.AddrPort, err error)
	write(payload []byte, to netip.AddrPort) error
	Close() error
}

// open returns a socket that hears and sends on this interface alone, and so
// needs no route for a broadcast.
func (l link) open(network, address string) (net.PacketConn, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var err error
		controlErr := raw.Control(func(fd uintptr) {
			// With SO_REUSEADDR the port can be shared with a server that is
			// bound to no device. SO_REUSEPORT would take a share of its packets.
			err = errors.Join(
				unix.BindToDevice(int(fd), l.name),
				unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
			)
		})
		return errors.Join(controlErr, err, sockbuf.Enlarge(raw))
	}}
	return config.ListenPacket(context.Background(), network, address)
}

// source makes a packet come from our address, where the interface has several.
func (l link) source() []byte {
	return unix.PktInfo4(&unix.Inet4Pktinfo{Spec_dst: l.address.As4()})
}

// sendNow fails where a write would wait. A send buffer that is full of replies
// to addresses that do not answer ARP must not hold up the requests behind them.
func sendNow(conn syscall.Conn, packet, control []byte, to unix.Sockaddr) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	if raw.Control(func(fd uintptr) { err = unix.Sendmsg(int(fd), packet, control, to, unix.MSG_DONTWAIT) }) != nil {
		return net.ErrClosed
	}
	return os.NewSyscallError("sendmsg", err)
}

// boundPort holds its port.
type boundPort struct {
	*net.UDPConn
	source []byte
}

func (l link) bindPort(number uint16) (socket, error) {
	// Broadcasts reach only a socket that is bound to 0.0.0.0.
	conn, err := l.open("udp4", fmt.Sprintf("0.0.0.0:%d", number))
	if err != nil {
		return nil, err
	}
	return boundPort{conn.(*net.UDPConn), l.source()}, nil
}

func (p boundPort) read(buffer []byte) ([]byte, netip.AddrPort, error) {
	n, from, err := p.ReadFromUDPAddrPort(buffer)
	return buffer[:max(n, 0)], from, err
}

func (p boundPort) write(payload []byte, to netip.AddrPort) error {
	return sendNow(p, payload, p.source, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
}

// tappedPort gets copies of a port's packets through a raw socket, whoever holds it.
type tappedPort struct {
	*net.IPConn
	number uint16
	source []byte
}

func (l link) tapPort(number uint16) (socket, error) {
	const destinationPortOffset = 2
	filter, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadMemShift{Off: 0}, // the IP header's length
		bpf.LoadIndirect{Off: destinationPortOffset, Size: 2},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(number), SkipFalse: 1},
		bpf.RetConstant{Val: maxRequest},
		bpf.RetConstant{Val: 0},
	})
	if err != nil {
		return nil, err
	}
	conn, err := l.open("ip4:17", "0.0.0.0")
	if err != nil {
		return nil, err
	}
	if err := ipv4.NewPacketConn(conn).SetBPF(filter); err != nil {
		conn.Close()
		return nil, err
	}
	return tappedPort{conn.(*net.IPConn), number, l.source()}, nil
}

func (p tappedPort) read(buffer []byte) ([]byte, netip.AddrPort, error) {
	for {
		n, from, err := p.ReadFromIP(buffer)
		if err != nil {
			return nil, netip.AddrPort{}, err
		}
		// Other ports' packets may have come in before the filter was set.
		if n >= udpHeaderSize && binary.BigEndian.Uint16(buffer[2:]) == p.number {
			sender, _ := netip.AddrFromSlice(from.IP.To4())
			return buffer[udpHeaderSize:n], netip.AddrPortFrom(sender, binary.BigEndian.Uint16(buffer)), nil
		}
	}
}

func (p tappedPort) write(payload []byte, to netip.AddrPort) error {
	return sendNow(p, appendUDP(nil, p.number, to.Port(), payload), p.source, &unix.SockaddrInet4{Addr: to.Addr().As4()})
}
