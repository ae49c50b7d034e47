package dhcp

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

const (
	ethernetAddressSize = 6
	ipHeaderSize        = 20
	udpHeaderSize       = 8
)

// frameSocket sends to a MAC address, with no ARP. It receives nothing.
type frameSocket struct {
	*os.File
	link link
}

func (l link) openFrames() (*frameSocket, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	return &frameSocket{os.NewFile(uintptr(fd), "packet socket"), l}, nil
}

func (s *frameSocket) writeUDP(payload []byte, to netip.AddrPort, mac net.HardwareAddr) error {
	header := ipHeader(s.link.address, to.Addr(), udpHeaderSize+len(payload))
	return s.write(unix.ETH_P_IP, appendUDP(header, serverPort, to.Port(), payload), mac)
}

// advertiseNoRouter sends a router advertisement (RFC 4861) whose lifetime is
// zero, which says that its sender is no router, and that has no options.
func (s *frameSocket) advertiseNoRouter(mac net.HardwareAddr) error {
	const (
		version6 = 6 << 4
		// Receivers take only this hop limit, which shows that no router was passed.
		hopLimit = 255
	)
	from := net.IP(append([]byte{0: 0xfe, 1: 0x80, 11: 0}, s.link.address.AsSlice()...))
	// iPXE makes its link-local address from its MAC (RFC 4291, appendix A).
	to := net.IP{0: 0xfe, 1: 0x80, 8: mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]}
	message := icmp.Message{Type: ipv6.ICMPTypeRouterAdvertisement, Body: &icmp.RawBody{Data: make([]byte, 12)}}
	body, err := message.Marshal(icmp.IPv6PseudoHeader(from, to))
	if err != nil {
		return err
	}
	header := []byte{0: version6, 5: byte(len(body)), 6: unix.IPPROTO_ICMPV6, 7: hopLimit}
	return s.write(unix.ETH_P_IPV6, slices.Concat(header, from, to, body), mac)
}

func (s *frameSocket) write(etherType uint16, packet []byte, mac net.HardwareAddr) error {
	destination := &unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, etherType)),
		Ifindex:  s.link.index,
		Halen:    ethernetAddressSize,
	}
	copy(destination.Addr[:], mac)
	return sendNow(s, packet, nil, destination)
}

func ipHeader(from, to netip.Addr, payloadSize int) []byte {
	const (
		versionAndLength = 4<<4 | ipHeaderSize/4
		timeToLive       = 64
	)
	header := make([]byte, ipHeaderSize, ipHeaderSize+payloadSize)
	header[0], header[8], header[9] = versionAndLength, timeToLive, unix.IPPROTO_UDP
	binary.BigEndian.PutUint16(header[2:], uint16(ipHeaderSize+payloadSize))
	copy(header[12:], from.AsSlice())
	copy(header[16:], to.AsSlice())
	var sum uint32
	for i := 0; i < ipHeaderSize; i += 2 {
		sum += uint32(binary.BigEndian.Uint16(header[i:]))
	}
	sum = sum&0xffff + sum>>16
	binary.BigEndian.PutUint16(header[10:], ^uint16(sum+sum>>16))
	return header
}

// appendUDP leaves the checksum zero, which over IPv4 means that there is none.
func appendUDP(packet []byte, fromPort, toPort uint16, payload []byte) []byte {
	for _, field := range []uint16{fromPort, toPort, uint16(udpHeaderSize + len(payload)), 0} {
		packet = binary.BigEndian.AppendUint16(packet, field)
	}
	return append(packet, payload...)
}
