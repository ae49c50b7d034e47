package dhcp

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

const (
	defaultLease = 7 * 24 * time.Hour
	// endlessLease is the largest value of option 51.
	endlessLease = (1<<32 - 1) * time.Second

	// Every client takes an IP datagram of minDatagram bytes, and firmware may
	// not put a fragmented one together.
	minDatagram = 576
	maxDatagram = 1500
	// fixedFields counts the bytes of a message before its options.
	fixedFields = 240
)

func (x exchange) newMessage(kind dhcpv4.MessageType) *dhcpv4.DHCPv4 {
	message := &dhcpv4.DHCPv4{Options: dhcpv4.Options{}}
	dhcpv4.WithReply(x.request)(message)
	message.GatewayIPAddr = x.request.GatewayIPAddr
	if kind == dhcpv4.MessageTypeAck {
		message.ClientIPAddr = x.request.ClientIPAddr
	}
	message.UpdateOption(dhcpv4.OptMessageType(kind))
	message.UpdateOption(dhcpv4.OptServerIdentifier(x.serverID.AsSlice()))
	x.echo(message, dhcpv4.OptionClientIdentifier, dhcpv4.OptionSubnetSelection, dhcpv4.OptionRelayAgentInformation)
	return message
}

func (x exchange) echo(message *dhcpv4.DHCPv4, codes ...dhcpv4.OptionCode) {
	for _, code := range codes {
		set(message, code, x.request.Options.Get(code))
	}
}

// set leaves out an option that would be empty.
func set(message *dhcpv4.DHCPv4, code dhcpv4.OptionCode, value []byte) {
	if len(value) > 0 {
		message.Options[code.Code()] = value
	}
}

func (x exchange) grant(kind dhcpv4.MessageType) *dhcpv4.DHCPv4 {
	lease := x.answer.Lease
	message := x.newMessage(kind)
	message.YourIPAddr = lease.Address.Addr().AsSlice()
	message.UpdateOption(dhcpv4.OptIPAddressLeaseTime(min(cmp.Or(lease.Duration, defaultLease), endlessLease)))
	x.addNetwork(message)
	x.addLeaseBoot(message)
	return message
}

func (x exchange) addNetwork(message *dhcpv4.DHCPv4) {
	lease := x.answer.Lease
	set(message, dhcpv4.OptionSubnetMask, net.CIDRMask(lease.Address.Bits(), 32))
	set(message, dhcpv4.OptionRouter, packIPv4(lease.Gateway))
	set(message, dhcpv4.OptionDomainNameServer, packIPv4(lease.Nameservers...))
	set(message, dhcpv4.OptionNTPServers, packIPv4(lease.TimeServers...))
	set(message, dhcpv4.OptionHostName, []byte(lease.Hostname))
	set(message, dhcpv4.OptionDomainName, []byte(lease.Domain))
	if len(lease.Routes) > 0 && x.request.IsOptionRequested(dhcpv4.OptionClasslessStaticRoute) {
		set(message, dhcpv4.OptionClasslessStaticRoute, packRoutes(lease))
	}
}

func packIPv4(addrs ...netip.Addr) (packed []byte) {
	for _, addr := range addrs {
		if addr.Is4() {
			packed = append(packed, addr.AsSlice()...)
		}
	}
	return packed
}

// packRoutes adds the default route, since a client that takes option 121
// ignores option 3.
func packRoutes(lease Lease) []byte {
	routes := lease.Routes
	if !slices.ContainsFunc(routes, func(r Route) bool { return r.To.Addr().Is4() && r.To.Bits() == 0 }) {
		routes = append(slices.Clip(routes), Route{netip.PrefixFrom(netip.IPv4Unspecified(), 0), lease.Gateway})
	}
	var packed dhcpv4.Routes
	for _, route := range routes {
		if route.To.IsValid() && route.To.Addr().Is4() && route.Via.Is4() {
			to := &net.IPNet{IP: route.To.Masked().Addr().AsSlice(), Mask: net.CIDRMask(route.To.Bits(), 32)}
			packed = append(packed, &dhcpv4.Route{Dest: to, Router: route.Via.AsSlice()})
		}
	}
	return packed.ToBytes()
}

// fit drops the options that a client can do without, until it can take the message.
func fit(message, request *dhcpv4.DHCPv4) {
	allowed, _ := request.MaxMessageSize() // 0 if the client names none
	room := min(max(int(allowed), minDatagram), maxDatagram) - ipHeaderSize - udpHeaderSize
	for _, code := range []dhcpv4.OptionCode{
		dhcpv4.OptionNTPServers, dhcpv4.OptionDomainName, dhcpv4.OptionHostName,
		dhcpv4.OptionClasslessStaticRoute, dhcpv4.OptionDomainNameServer, dhcpv4.OptionEtherboot,
	} {
		if sizeOf(message) <= room {
			return
		}
		message.Options.Del(code)
	}
}

// sizeOf counts a code and a length for every 255 bytes of a value (RFC 3396).
func sizeOf(message *dhcpv4.DHCPv4) int {
	const endMarker = 1
	size := fixedFields + endMarker
	for _, value := range message.Options {
		size += len(value) + 2*((len(value)+254)/255)
	}
	return size
}
