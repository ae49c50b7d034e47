package dhcp

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

const (
	discover = dhcpv4.MessageTypeDiscover
	offer    = dhcpv4.MessageTypeOffer
	request  = dhcpv4.MessageTypeRequest
	decline  = dhcpv4.MessageTypeDecline
	ack      = dhcpv4.MessageTypeAck
	nak      = dhcpv4.MessageTypeNak
	release  = dhcpv4.MessageTypeRelease
	inform   = dhcpv4.MessageTypeInform
)

var (
	addr        = netip.MustParseAddr
	ourAddress  = addr("192.0.2.1")
	listedMAC   = net.HardwareAddr{2, 0, 0, 0, 0, 7}
	unlistedMAC = net.HardwareAddr{2, 0, 0, 0, 0, 8}
	noAddress   = netip.MustParseAddrPort("0.0.0.0:68")
)

func listedAnswer() Answer {
	return Answer{BootFile: "loader", Lease: Lease{
		Address: netip.MustParsePrefix("192.0.2.7/24"), Gateway: addr("192.0.2.254"),
		Nameservers: []netip.Addr{addr("192.0.2.53"), addr("2001:db8::53"), addr("192.0.2.54")},
		TimeServers: []netip.Addr{addr("192.0.2.123")},
		Routes:      []Route{{netip.MustParsePrefix("203.0.113.0/24"), addr("192.0.2.253")}},
		Hostname:    "node7", Domain: "example.test", Duration: time.Hour,
	}}
}

func listing(answer Answer) func(Client) (Answer, bool) {
	return func(client Client) (Answer, bool) { return answer, bytes.Equal(client.MAC, listedMAC) }
}

// message returns a request of the listed machine.
func message(kind dhcpv4.MessageType, modifiers ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	m, err := dhcpv4.New(append([]dhcpv4.Modifier{dhcpv4.WithHwAddr(listedMAC), dhcpv4.WithMessageType(kind)}, modifiers...)...)
	if err != nil {
		panic(err)
	}
	return m
}

func option(code uint8, value ...byte) dhcpv4.Modifier {
	return dhcpv4.WithGeneric(dhcpv4.GenericOptionCode(code), value)
}

func wants(address string) dhcpv4.Modifier   { return option(50, addr(address).AsSlice()...) }
func chooses(address string) dhcpv4.Modifier { return option(54, addr(address).AsSlice()...) }
func holds(address string) dhcpv4.Modifier   { return dhcpv4.WithClientIP(net.ParseIP(address)) }
func via(address string) dhcpv4.Modifier     { return dhcpv4.WithGatewayIP(net.ParseIP(address)) }

func firmware(class string, arch uint16) dhcpv4.Modifier {
	return func(m *dhcpv4.DHCPv4) {
		m.Options[60] = []byte(class + ":Arch:00000:UNDI:002001")
		m.Options[93] = binary.BigEndian.AppendUint16(nil, arch)
	}
}

func fullIPXE(m *dhcpv4.DHCPv4) {
	firmware("PXEClient", 0)(m)
	m.Options[77] = []byte("iPXE")
	m.Options[175] = []byte{0x13, 1, 1, 0x18, 1, 1}
}

// respondTo returns the reply as a client would read it, or nil.
func respondTo(t *testing.T, r role, answer Answer, m *dhcpv4.DHCPv4, from netip.AddrPort) (*dhcpv4.DHCPv4, reply, Event) {
	t.Helper()
	out, event := responder{r, ourAddress, listing(answer)}.respond(datagram{m.ToBytes(), from})
	if out.message == nil {
		return nil, out, event
	}
	read, err := dhcpv4.FromBytes(out.message.ToBytes())
	if err != nil {
		t.Fatal(err)
	}
	return read, out, event
}
