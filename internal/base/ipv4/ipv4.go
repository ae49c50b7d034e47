// Package ipv4 reads the addresses in both input files, and knows which
// addresses of a subnet a host may have.
package ipv4

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"regexp"
	"slices"
)

var leadingZero = regexp.MustCompile(`(^|\.)0\d`)

// ParseHost reads an address that a host on a network can have. Its errors do
// not repeat the text, which may be a misplaced secret.
func ParseHost(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	switch {
	case err != nil && leadingZero.MatchString(text):
		return netip.Addr{}, errors.New("is not an IPv4 address: its numbers may have no leading zeros")
	case err != nil:
		return netip.Addr{}, errors.New("is not an IPv4 address")
	case !address.Is4():
		return netip.Addr{}, errors.New("is an IPv6 address, and Ingot sets up IPv4 only")
	case !address.IsGlobalUnicast() && !address.IsLinkLocalUnicast():
		return netip.Addr{}, errors.New("is a loopback, multicast or reserved address")
	}
	return address, nil
}

// Last returns the highest address of an IPv4 subnet.
func Last(subnet netip.Prefix) netip.Addr {
	bytes := subnet.Addr().As4()
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])|^uint32(0)>>subnet.Bits())
	return netip.AddrFrom4(bytes)
}

// Reserved reports whether address is the subnet's own or its broadcast address.
// A /31 has neither (RFC 3021).
func Reserved(subnet netip.Prefix, address netip.Addr) bool {
	return subnet.Bits() < 31 && (address == subnet.Masked().Addr() || address == Last(subnet))
}

// FreeRange returns the first of preferred, or else of a few private /16 ranges,
// that overlaps nothing taken. It returns the zero Prefix if all do.
func FreeRange(taken []netip.Prefix, preferred ...string) netip.Prefix {
	for _, text := range slices.Concat(preferred, []string{"10.244.0.0/16", "10.245.0.0/16", "172.28.0.0/16", "172.29.0.0/16", "100.96.0.0/16", "100.97.0.0/16"}) {
		if candidate := netip.MustParsePrefix(text); !slices.ContainsFunc(taken, candidate.Overlaps) {
			return candidate
		}
	}
	return netip.Prefix{}
}
