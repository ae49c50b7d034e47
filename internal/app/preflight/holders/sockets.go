package holders

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// The layouts and numbers of linux/inet_diag.h. The netlink package has calls for
// this too, but they drop the two attributes that we need.
const (
	attributeV6Only   = 11
	attributeCgroupID = 21
)

type diagID struct {
	Port, PeerPort [2]byte
	Address, Peer  [16]byte
	Interface      uint32
	Cookie         [2]uint32
}

type diagRequest struct {
	Family, Protocol uint8
	_                [2]byte
	States           uint32
	ID               diagID
}

func (r diagRequest) Len() int { return binary.Size(r) }

func (r diagRequest) Serialize() []byte {
	bytes, _ := binary.Append(nil, binary.NativeEndian, r) // It fails only for types of no fixed size.
	return bytes
}

type diagMessage struct {
	Family     uint8
	_          [3]byte
	ID         diagID
	_          [3]uint32
	UID, Inode uint32
}

func listeners(ports []Port) ([]Socket, error) {
	var sockets []Socket
	for protocol, request := range map[string]diagRequest{
		"udp": {Protocol: unix.IPPROTO_UDP, States: 1<<netlink.TCP_CLOSE | 1<<netlink.TCP_ESTABLISHED},
		"tcp": {Protocol: unix.IPPROTO_TCP, States: 1 << netlink.TCP_LISTEN},
	} {
		for _, request.Family = range []uint8{unix.AF_INET, unix.AF_INET6} {
			dump := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
			dump.AddData(request)
			messages, err := dump.Execute(unix.NETLINK_INET_DIAG, nl.SOCK_DIAG_BY_FAMILY)
			if err != nil && !errors.Is(err, nl.ErrDumpInterrupted) {
				return nil, fmt.Errorf("listing %s sockets: %w", strings.ToUpper(protocol), err)
			}
			for _, message := range messages {
				if socket, wanted := decodeSocket(protocol, message, ports); wanted {
					sockets = append(sockets, socket)
				}
			}
		}
	}
	slices.SortStableFunc(sockets, func(a, b Socket) int { return cmp.Compare(a.Port.Number, b.Port.Number) })
	return sockets, nil
}

func decodeSocket(protocol string, message []byte, ports []Port) (socket Socket, wanted bool) {
	var header diagMessage
	size, err := binary.Decode(message, binary.NativeEndian, &header)
	port := Port{protocol, binary.BigEndian.Uint16(header.ID.Port[:])}
	if err != nil || !slices.Contains(ports, port) {
		return Socket{}, false
	}
	socket = Socket{
		Port: port, Address: netip.AddrFrom16(header.ID.Address).Unmap(), Device: deviceName(int(header.ID.Interface)),
		inode: header.Inode, uid: header.UID,
	}
	if header.Family == unix.AF_INET {
		socket.Address = netip.AddrFrom4([4]byte(header.ID.Address[:]))
	}
	wanted = socket.Address.Is4() || socket.Address.IsUnspecified()
	// Both attributes are optional. The parser panics on a tail that is not padded.
	attributes, _ := nl.ParseRouteAttr(message[size : len(message)&^3])
	for _, a := range attributes {
		switch {
		case a.Attr.Type == attributeV6Only && slices.Equal(a.Value, []byte{1}):
			wanted = wanted && socket.Address.Is4()
		case a.Attr.Type == attributeCgroupID && len(a.Value) == 8:
			socket.cgroupID = binary.NativeEndian.Uint64(a.Value)
		}
	}
	return socket, wanted
}

// packetSockets returns, by inode, the device of each packet socket that receives IPv4.
func packetSockets() map[uint32]string {
	// A kernel without packet sockets lacks the file.
	table, _ := os.ReadFile("/proc/thread-self/net/packet")
	devices := map[uint32]string{}
	for line := range strings.Lines(string(table)) {
		var ignored string
		var etherType, index int
		var inode uint32
		_, err := fmt.Sscanf(line, "%s %s %s %x %d %s %s %s %d",
			&ignored, &ignored, &ignored, &etherType, &index, &ignored, &ignored, &ignored, &inode)
		if err == nil && (etherType == unix.ETH_P_ALL || etherType == unix.ETH_P_IP) {
			devices[inode] = deviceName(index)
		}
	}
	return devices
}
