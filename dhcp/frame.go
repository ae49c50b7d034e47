package dhcp

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"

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

func (s *frameSocket) write(payload []byte, to netip.AddrPort, mac net.HardwareAddr) error {
	destination := &unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP)),
		Ifindex:  s.link.index,
		Halen:    ethernetAddressSize,
	}
	copy(destination.Addr[:], mac)
	packet := appendUDP(ipHeader(s.link.address, to.Addr(), udpHeaderSize+len(payload)), serverPort, to.Port(), payload)
	raw, err := s.SyscallConn()
	if err != nil {
		return err
	}
	if raw.Control(func(fd uintptr) { err = unix.Sendto(int(fd), packet, unix.MSG_DONTWAIT, destination) }) != nil {
		return net.ErrClosed
	}
	return os.NewSyscallError("sendto", err)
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
