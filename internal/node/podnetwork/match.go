package podnetwork

import (
	"net"
	"net/netip"

	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

const (
	// These are places in the IP headers. Only that of IPv6 names a next header.
	ipv4SourceOffset, ipv6SourceOffset, nextHeaderOffset = 12, 8, 6
	// These are types of ICMPv6.
	neighbourSolicitation, neighbourAdvertisement = 135, 136
)

// state matches a packet whose connection is in any of these.
func state(bits uint32) []expr.Any {
	mask := binaryutil.NativeEndian.PutUint32(bits)
	return append([]expr.Any{&expr.Ct{Key: expr.CtKeySTATE, Register: 1}}, masked(mask, expr.CmpOpNeq, make([]byte, len(mask)))...)
}

func meta(key expr.MetaKey, value []byte) []expr.Any {
	return []expr.Any{&expr.Meta{Key: key, Register: 1}, &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value}}
}

// source compares a packet's source with a range of the packet's own family.
func source(op expr.CmpOp, addresses netip.Prefix) []expr.Any { return address(0, op, addresses) }

// destination is like source.
func destination(op expr.CmpOp, addresses netip.Prefix) []expr.Any { return address(1, op, addresses) }

// address takes the first or the second of the two addresses that end an IP header.
func address(index uint32, op expr.CmpOp, addresses netip.Prefix) []expr.Any {
	first := addresses.Addr()
	offset, length := uint32(ipv4SourceOffset), uint32(net.IPv4len)
	if first.Is6() {
		offset, length = ipv6SourceOffset, net.IPv6len
	}
	load := &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset + index*length, Len: length}
	return append([]expr.Any{load}, masked(net.CIDRMask(addresses.Bits(), first.BitLen()), op, first.AsSlice())...)
}

func hasNextHeader(protocol byte) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: nextHeaderOffset, Len: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{protocol}},
	}
}

// isNeighbourDiscovery matches solicitations and advertisements of neighbours, and not those of routers.
func isNeighbourDiscovery() []expr.Any {
	return append(hasNextHeader(unix.IPPROTO_ICMPV6),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Len: 1},
		&expr.Cmp{Op: expr.CmpOpGte, Register: 1, Data: []byte{neighbourSolicitation}},
		&expr.Cmp{Op: expr.CmpOpLte, Register: 1, Data: []byte{neighbourAdvertisement}})
}

// masked compares some bits of what has just been loaded.
func masked(mask []byte, op expr.CmpOp, value []byte) []expr.Any {
	return []expr.Any{
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: uint32(len(mask)), Mask: mask, Xor: make([]byte, len(mask))},
		&expr.Cmp{Op: op, Register: 1, Data: value},
	}
}
