package segment

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/mdlayher/arp"
	"github.com/mdlayher/packet"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// wire sends and receives through packet sockets, which no DHCP client on this
// host is in the way of, and no firewall.
type wire struct {
	device *net.Interface
	ip     *senderConn
	udp    net.PacketConn
	arp    *packet.Conn

	replies  chan reply
	arps     chan *arp.Packet
	refusals chan netip.AddrPort

	ctx     context.Context
	cancel  context.CancelFunc
	readers sync.WaitGroup
}

type reply struct {
	*dhcpv4.DHCPv4
	source netip.Addr
	sender net.HardwareAddr
}

// senderConn remembers the MAC of the last frame, which nclient4 does not pass on.
type senderConn struct {
	*packet.Conn
	sender net.HardwareAddr
}

func (c *senderConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	n, from, err := c.Conn.ReadFrom(buffer)
	if link, ok := from.(*packet.Addr); ok && err == nil {
		c.sender = link.HardwareAddr
	}
	return n, from, err
}

func openWire(ctx context.Context, device *net.Interface) (*wire, error) {
	// Spare ourselves the rest of a busy interface's traffic.
	toClientPort, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadMemShift{Off: 0},
		bpf.LoadIndirect{Off: 2, Size: 2},
		bpf.JumpIf{Val: dhcpv4.ClientPort, SkipFalse: 1},
		bpf.RetConstant{Val: 1 << 16},
		bpf.RetConstant{},
	})
	if err != nil {
		return nil, err
	}
	ip, err := packet.Listen(device, packet.Datagram, unix.ETH_P_IP, &packet.Config{Filter: toClientPort})
	if err != nil {
		return nil, fmt.Errorf("listening for DHCP offers: %w", err)
	}
	arpConn, err := packet.Listen(device, packet.Datagram, unix.ETH_P_ARP, nil)
	if err != nil {
		ip.Close()
		return nil, fmt.Errorf("listening for ARP: %w", err)
	}
	w := &wire{
		device: device, ip: &senderConn{Conn: ip}, arp: arpConn,
		replies: make(chan reply), refusals: make(chan netip.AddrPort),
		// Answers to a round of probes arrive while it is still being sent.
		arps: make(chan *arp.Packet, 1024),
	}
	w.udp = nclient4.NewBroadcastUDPConn(w.ip, &net.UDPAddr{Port: dhcpv4.ClientPort})
	w.ctx, w.cancel = context.WithCancel(ctx)
	w.readers.Go(w.readReplies)
	w.readers.Go(w.readARP)
	return w, nil
}

func (w *wire) close() {
	w.cancel()
	// Closing a packet socket sleeps for a kernel grace period, so overlap the two.
	w.readers.Go(func() { w.ip.Close() })
	w.arp.Close()
	w.readers.Wait()
}

func (w *wire) readReplies() {
	for {
		buffer := make([]byte, nclient4.MaxMessageSize)
		n, from, err := w.udp.ReadFrom(buffer)
		if err != nil {
			return
		}
		message, err := dhcpv4.FromBytes(buffer[:n])
		if source, ok := from.(*net.UDPAddr); ok && err == nil {
			deliver(w.ctx, w.replies, reply{message, source.AddrPort().Addr().Unmap(), w.ip.sender})
		}
	}
}

func (w *wire) readARP() {
	buffer := make([]byte, 128)
	for {
		n, _, err := w.arp.ReadFrom(buffer)
		if err != nil {
			return
		}
		if p := new(arp.Packet); p.UnmarshalBinary(buffer[:n]) == nil {
			deliver(w.ctx, w.arps, p)
		}
	}
}

func deliver[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

func (w *wire) broadcast(request *dhcpv4.DHCPv4) error {
	if _, err := w.udp.WriteTo(request.ToBytes(), nclient4.DefaultServers); err != nil {
		return fmt.Errorf("sending a DHCP DISCOVER: %w", err)
	}
	return nil
}

// probeAddress sends RFC 5227's probe, whose empty sender address no host caches.
func (w *wire) probeAddress(address netip.Addr) error {
	probe, err := arp.NewPacket(arp.OperationRequest,
		w.device.HardwareAddr, netip.IPv4Unspecified(), make(net.HardwareAddr, len(w.device.HardwareAddr)), address)
	if err != nil {
		return err
	}
	frame, err := probe.MarshalBinary()
	if err != nil {
		return err
	}
	if _, err := w.arp.WriteTo(frame, &packet.Addr{HardwareAddr: nclient4.BroadcastMac}); err != nil {
		return fmt.Errorf("sending an ARP probe: %w", err)
	}
	return nil
}

// knock sends an empty datagram to a neighbour's port, and reports on
// refusals if the port is closed. Any other outcome proves nothing.
func (w *wire) knock(port netip.AddrPort) {
	conn, err := net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(port))
	if err != nil {
		return
	}
	context.AfterFunc(w.ctx, func() { conn.Close() })
	w.readers.Go(func() {
		_, err := conn.Write(nil)
		if err == nil {
			_, err = conn.Read(make([]byte, 1))
		}
		if errors.Is(err, unix.ECONNREFUSED) {
			deliver(w.ctx, w.refusals, port)
		}
	})
}
