// Package nic describes a network port's place on the network, so that DHCP,
// HookOS and the installed OS get one and the same.
package nic

import (
	"net"
	"net/netip"
)

// MaxVLAN is the highest VLAN id. IEEE 802.1Q reserves the next.
const MaxVLAN = 4094

// NIC is one network port and its static network. All but MAC may be zero.
type NIC struct {
	MAC net.HardwareAddr
	// Address is the port's own address, with its subnet's prefix length.
	Address     netip.Prefix
	Gateway     netip.Addr
	Nameservers []netip.Addr
	TimeServers []netip.Addr
	Routes      []Route
	// VLAN is 0 on an untagged network.
	VLAN int
}

// Route leads to a subnet through a router.
type Route struct {
	To  netip.Prefix
	Via netip.Addr
}

// Netmask returns the mask of the port's IPv4 subnet, such as 255.255.255.0.
func (n NIC) Netmask() string { return net.IP(net.CIDRMask(n.Address.Bits(), 32)).String() }
