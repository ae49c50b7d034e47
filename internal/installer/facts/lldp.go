package facts

import (
	"cmp"
	"encoding/binary"
	"net"
	"os"
	"time"

	"github.com/mdlayher/packet"
)

// These are from IEEE 802.1AB.
const (
	lldpEtherType = 0x88cc

	chassisID    = 1
	portID       = 2
	systemName   = 5
	organisation = 127

	chassisIsMAC, portIsMAC = 4, 3
	// portVLAN is IEEE 802.1's code, and its subtype for the untagged VLAN.
	portVLAN = "\x00\x80\xc2\x01"
)

// Listen returns the neighbour that announces itself on a port before the deadline, or the zero one. It sends nothing.
func Listen(port string, deadline time.Time) (Neighbour, error) {
	link, err := net.InterfaceByName(port)
	if err != nil {
		return Neighbour{}, err
	}
	conn, err := packet.Listen(link, packet.Datagram, lldpEtherType, nil)
	if err != nil {
		return Neighbour{}, err
	}
	defer conn.Close()
	if err := cmp.Or(conn.SetPromiscuous(true), conn.SetReadDeadline(deadline)); err != nil {
		return Neighbour{}, err
	}
	frame := make([]byte, link.MTU)
	n, _, err := conn.ReadFrom(frame)
	if os.IsTimeout(err) {
		return Neighbour{}, nil
	}
	return parseLLDP(frame[:max(n, 0)]), err
}

// parseLLDP reads as far as the frame is well formed.
func parseLLDP(frame []byte) (n Neighbour) {
	const header, lengthBits = 2, 9
	var chassis string
	for len(frame) >= header {
		kind, length := frame[0]>>1, int(binary.BigEndian.Uint16(frame)&(1<<lengthBits-1))
		if kind == 0 || len(frame) < header+length {
			break
		}
		value := frame[header:][:length]
		frame = frame[header+length:]
		switch {
		case kind == chassisID:
			chassis = spellID(value, chassisIsMAC)
		case kind == portID:
			n.Port = spellID(value, portIsMAC)
		case kind == systemName:
			n.System = string(value)
		case kind == organisation && length == len(portVLAN)+2 && string(value[:len(portVLAN)]) == portVLAN:
			n.VLAN = int(binary.BigEndian.Uint16(value[len(portVLAN):]))
		}
	}
	n.System = cmp.Or(n.System, chassis)
	return n
}

// spellID reads a subtype and what follows it.
func spellID(value []byte, macSubtype byte) string {
	switch {
	case len(value) == 0:
		return ""
	case value[0] == macSubtype:
		return net.HardwareAddr(value[1:]).String()
	}
	return string(value[1:])
}
