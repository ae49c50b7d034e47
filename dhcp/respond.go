package dhcp

import (
	"cmp"
	"net"
	"net/netip"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

const (
	serverPort = dhcpv4.ServerPort
	clientPort = dhcpv4.ClientPort
	bootPort   = 4011
)

// Sub-options of the relay's option 82.
const (
	relayLinkSelection  = 5
	relayServerOverride = 11
)

// role is the job of one socket.
type role int

const (
	leasing role = iota
	proxying
	// namingBootFiles is a proxy's second step, which UEFI firmware takes once
	// it has an address.
	namingBootFiles
)

func (r role) number() uint16 {
	if r == namingBootFiles {
		return bootPort
	}
	return serverPort
}

// reply is a message and its way to the client. The zero reply is silence.
type reply struct {
	message *dhcpv4.DHCPv4
	to      netip.AddrPort
	// frameTo is set if the client cannot answer ARP for its address yet.
	frameTo net.HardwareAddr
	// advertiseTo is set if the client is to hear that there is no IPv6 router.
	advertiseTo net.HardwareAddr
}

// responder turns requests into replies, with no socket and no state.
type responder struct {
	role    role
	address netip.Addr
	lookup  func(Client) (Answer, bool)
}

// exchange is one request of a known client.
type exchange struct {
	request *dhcpv4.DHCPv4
	client  Client
	answer  Answer
	// address is ours. serverID differs from it if a relay asks for that.
	address, serverID netip.Addr
	link              netip.Addr
}

// verdict is a message, or nil for silence, with what to report.
type verdict struct {
	message *dhcpv4.DHCPv4
	outcome Outcome
	address netip.Addr
}

func (r responder) respond(packet datagram) (reply, Event) {
	request, ok := parseRequest(packet.payload)
	if !ok {
		return reply{}, Event{Outcome: Malformed}
	}
	client := clientOf(request)
	answer, known := r.lookup(client)
	if !known {
		return reply{}, Event{Outcome: Unknown, Client: client}
	}
	relay := subOptions(request.Options.Get(dhcpv4.OptionRelayAgentInformation))
	x := exchange{
		request: request, client: client, answer: answer, address: r.address,
		serverID: cmp.Or(addrOf(relay[relayServerOverride]), r.address),
		link: cmp.Or(
			addrOf(relay[relayLinkSelection]),
			addrOf(request.Options.Get(dhcpv4.OptionSubnetSelection)),
			addrOf(request.GatewayIPAddr),
		),
	}
	var v verdict
	switch r.role {
	case leasing:
		v = x.lease()
	case proxying:
		v = x.proxy()
	case namingBootFiles:
		v = x.nameBootFile()
	}
	event := Event{Outcome: v.outcome, Client: client, Answer: answer, Address: v.address, Link: x.link}
	var out reply
	if v.message != nil {
		fit(v.message, request)
		out = route(v.message, request, packet.from)
		if r.role == namingBootFiles && !packet.from.Addr().IsUnspecified() {
			out = reply{message: v.message, to: packet.from}
		}
	}
	if answer.EndIPv6Wait && client.IsIPXE() && !x.link.IsValid() && request.MessageType() == dhcpv4.MessageTypeDiscover {
		out.advertiseTo = client.MAC
	}
	return out, event
}

// lease follows section 4.3 of RFC 2131.
func (x exchange) lease() verdict {
	if !x.answer.Lease.Address.Addr().Is4() {
		return verdict{outcome: Ignored}
	}
	chosen := addrOf(x.request.ServerIdentifier())
	forOther := chosen.IsValid() && chosen != x.serverID && chosen != x.address
	switch kind := x.request.MessageType(); {
	case kind == dhcpv4.MessageTypeDiscover:
		return verdict{message: x.grant(dhcpv4.MessageTypeOffer), outcome: Offered}
	case kind == dhcpv4.MessageTypeRequest && forOther:
		return verdict{outcome: WentElsewhere, address: chosen}
	case forOther:
		return verdict{outcome: Ignored}
	case kind == dhcpv4.MessageTypeRequest:
		return x.confirm(chosen.IsValid())
	case kind == dhcpv4.MessageTypeDecline:
		return verdict{outcome: Declined, address: cmp.Or(addrOf(x.request.RequestedIPAddress()), x.answer.Lease.Address.Addr())}
	case kind == dhcpv4.MessageTypeRelease:
		return verdict{outcome: Released}
	case kind == dhcpv4.MessageTypeInform:
		message := x.newMessage(dhcpv4.MessageTypeAck)
		x.addNetwork(message)
		return verdict{message: message, outcome: Informed}
	default:
		return verdict{outcome: Ignored}
	}
}

// confirm answers a REQUEST. Unless the client is taking an offer, it is
// restarting or renewing.
func (x exchange) confirm(takingOffer bool) verdict {
	reserved, held := x.answer.Lease.Address, addrOf(x.request.ClientIPAddr)
	wanted := cmp.Or(addrOf(x.request.RequestedIPAddress()), held)
	restarting := !takingOffer && !held.IsValid()
	switch {
	case !wanted.IsValid():
		return verdict{outcome: Ignored}
	case wanted != reserved.Addr():
		return x.refuse(wanted, "wrong address")
	case restarting && x.link.IsValid() && !reserved.Contains(x.link):
		return x.refuse(wanted, "wrong network")
	default:
		return verdict{message: x.grant(dhcpv4.MessageTypeAck), outcome: Acknowledged}
	}
}

func (x exchange) refuse(wanted netip.Addr, why string) verdict {
	message := x.newMessage(dhcpv4.MessageTypeNak)
	message.UpdateOption(dhcpv4.OptMessage(why))
	message.SetBroadcast()
	return verdict{message: message, outcome: Refused, address: wanted}
}

// proxy answers only DISCOVER: the rest is between the client and its DHCP server.
func (x exchange) proxy() verdict {
	if x.request.MessageType() != dhcpv4.MessageTypeDiscover || !x.hasBootNews() {
		return verdict{outcome: Ignored}
	}
	message := x.newMessage(dhcpv4.MessageTypeOffer)
	message.SetBroadcast()
	x.addProxyBoot(message)
	return verdict{message: message, outcome: Offered}
}

func (x exchange) nameBootFile() verdict {
	kind := x.request.MessageType()
	if kind != dhcpv4.MessageTypeRequest && kind != dhcpv4.MessageTypeInform || !x.hasBootNews() {
		return verdict{outcome: Ignored}
	}
	message := x.newMessage(dhcpv4.MessageTypeAck)
	x.addProxyBoot(message)
	x.echoMenuItem(message)
	return verdict{message: message, outcome: Acknowledged}
}

// route follows section 4.1 of RFC 2131. It reads the client's address from the
// reply, which has none where a request's cannot be trusted.
func route(message, request *dhcpv4.DHCPv4, from netip.AddrPort) reply {
	relay, held, offered := addrOf(request.GatewayIPAddr), addrOf(message.ClientIPAddr), addrOf(message.YourIPAddr)
	switch {
	case relay.IsValid():
		return reply{message: message, to: netip.AddrPortFrom(relay, serverPort)}
	case held.IsValid() && held == from.Addr():
		return reply{message: message, to: from}
	case held.IsValid():
		return reply{message: message, to: netip.AddrPortFrom(held, clientPort)}
	case message.IsBroadcast() || !offered.IsValid():
		return reply{message: message, to: everyClient()}
	default:
		return reply{message: message, to: netip.AddrPortFrom(offered, clientPort), frameTo: request.ClientHWAddr}
	}
}

func everyClient() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{255, 255, 255, 255}), clientPort)
}
