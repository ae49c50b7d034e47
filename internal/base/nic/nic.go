// Package nic describes a network port's place on the network, so that DHCP,
// HookOS and the installed OS get one and the same.
package nic

import (
	"net"
	"net/netip"
	"slices"
)

// MaxVLAN is the highest VLAN id. IEEE 802.1Q reserves the next.
const MaxVLAN = 4094

// NIC is one network port and its static network. All but MAC may be zero.
type NIC struct {
	// MAC names the machine.
	MAC net.HardwareAddr
	// OtherPorts may boot the machine in place of the one that has MAC.
	OtherPorts []net.HardwareAddr
	// Address is the port's own address, with its subnet's prefix length.
	Address     netip.Prefix
	Gateway     netip.Addr
	Nameservers []netip.Addr
	TimeServers []netip.Addr
	Routes      []Route
	// VLAN is 0 on an untagged network.
	VLAN int
	// Bond is empty unless all the Ports work as one.
	Bond BondMode
	// MTU is 0 for the port's own default.
	MTU int
	// IPv6Address and IPv6Gateway are only for the installed OS.
	IPv6Address netip.Prefix
	IPv6Gateway netip.Addr
}

// Route leads to a subnet through a router.
type Route struct {
	To  netip.Prefix
	Via netip.Addr
}

// Netmask returns the mask of the port's IPv4 subnet, such as 255.255.255.0.
func (n NIC) Netmask() string { return net.IP(net.CIDRMask(n.Address.Bits(), 32)).String() }

// Ports returns the MAC of each port that may boot the machine.
func (n NIC) Ports() []net.HardwareAddr { return append([]net.HardwareAddr{n.MAC}, n.OtherPorts...) }

// HasPort tells whether mac is among Ports.
func (n NIC) HasPort(mac net.HardwareAddr) bool {
	return slices.ContainsFunc(n.Ports(), func(port net.HardwareAddr) bool { return slices.Equal(port, mac) })
}
