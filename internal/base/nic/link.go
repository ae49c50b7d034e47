package nic

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// BondMode is how several ports work as one. The values are Linux's own names.
type BondMode string

// The modes.
const (
	// ActiveBackup uses one port at a time, and needs nothing from the switch.
	ActiveBackup BondMode = "active-backup"
	// LACP uses all ports, which the switch must have in one group.
	LACP BondMode = "802.3ad"
)

// LinkCheckMillis is how often a bond looks at its ports' links. By default Linux never does.
const LinkCheckMillis = 100

// The sizes of packets, in bytes.
const (
	DefaultMTU = 1500
	// MinMTU is what every IPv4 host must take.
	MinMTU = 576
	// MinIPv6MTU is the size below which Linux turns IPv6 off.
	MinIPv6MTU = 1280
	// MaxMTU is the most that common switches carry.
	MaxMTU = 9216
)

// ParseBondMode takes any case, and "lacp" too. Like the errors of this file's
// other functions, its own continues a sentence about the value and does not repeat it.
func ParseBondMode(text string) (BondMode, error) {
	switch mode := BondMode(strings.ToLower(text)); mode {
	case ActiveBackup, LACP:
		return mode, nil
	case "lacp":
		return LACP, nil
	}
	return "", errors.New("is not a bond mode that Ingot sets up")
}

// CheckMTU tells why a port cannot have that MTU.
func CheckMTU(mtu int, hasIPv6 bool) error {
	switch {
	case mtu < MinMTU || mtu > MaxMTU:
		return fmt.Errorf("is not an MTU from %d to %d", MinMTU, MaxMTU)
	case hasIPv6 && mtu < MinIPv6MTU:
		return fmt.Errorf("is too small for IPv6, which needs at least %d", MinIPv6MTU)
	}
	return nil
}

// usualIPv6Bits is the prefix length of nearly every IPv6 subnet.
const usualIPv6Bits = 64

// IsIPv6 is false for an IPv4 address in either of its forms, and for an address with a zone.
func IsIPv6(address netip.Addr) bool {
	return address.Is6() && !address.Is4In6() && address.Zone() == ""
}

// ParseIPv6 reads a machine's own address. Its prefix length may be left out, and is then 64.
func ParseIPv6(text string) (netip.Prefix, error) {
	if !strings.Contains(text, "/") {
		text = fmt.Sprintf("%s/%d", text, usualIPv6Bits)
	}
	own, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !IsIPv6(own.Addr()) || own.Bits() == 0:
		return netip.Prefix{}, errors.New("is not an IPv6 address with its prefix length")
	case !own.Addr().IsGlobalUnicast():
		return netip.Prefix{}, errors.New("is a link-local, loopback or multicast address, which cannot be a machine's own")
	case own == own.Masked() && own.Bits() < own.Addr().BitLen()-1:
		return netip.Prefix{}, errors.New("is the first address of its subnet, which stands for the subnet's routers")
	}
	return own, nil
}

// ParseIPv6Gateway reads the router of the machine that has the address own, which is zero if that is not known.
func ParseIPv6Gateway(text string, own netip.Prefix) (netip.Addr, error) {
	gateway, err := netip.ParseAddr(text)
	switch {
	case err != nil || !IsIPv6(gateway) || !gateway.IsGlobalUnicast() && !gateway.IsLinkLocalUnicast():
		return netip.Addr{}, errors.New("is not a router's IPv6 address")
	case gateway == own.Addr():
		return netip.Addr{}, errors.New("is the machine's own address")
	case own.IsValid() && !own.Contains(gateway) && !gateway.IsLinkLocalUnicast():
		return netip.Addr{}, fmt.Errorf("is outside the machine's subnet %s", own.Masked())
	}
	return gateway, nil
}

// The remedies for those errors.
const (
	BondModeFix    = "write active-backup, or 802.3ad if the switch has the ports in one LACP group"
	MTUFix         = "give the size of packet that the machine's network carries, such as 9000, or leave it empty for 1500"
	IPv6Fix        = "give the address that the machine is to have, such as fd00:1::11/64"
	IPv6GatewayFix = "give the router's address on the machine's IPv6 subnet, or its link-local one such as fe80::1"
)
