package hardware

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/ipv4"
)

const (
	macFix     = "give the MAC address of the network port that the machine boots from, such as 3c:ec:ef:12:34:56; its label or the firmware setup shows it"
	addressFix = "give the address that the machine is to have: four numbers from 0 to 255, such as 192.168.1.11"
	netmaskFix = "give a mask such as 255.255.255.0, or a prefix length such as 24"
	gatewayFix = "give the address of the router on the machine's subnet"
)

func (r row) leavesMACToBMC() bool { return r.cells.MAC == "" && r.cells.BMCAddress != "" }

func (r row) mac() net.HardwareAddr {
	const fix = macFix + "; or give the machine's BMC, or let `ingot discover` write the row"
	switch {
	case r.leavesMACToBMC():
	case r.cells.MAC == "" && slices.Contains(r.table.columns, colBMCAddress) && !slices.Contains(r.table.columns, colMAC):
		r.fail(colBMCAddress, "", "is empty, and the file has no column mac", "give the machine's BMC, or add that column")
	case r.filled(colMAC, r.cells.MAC, fix):
		return r.parseMAC(colMAC, r.cells.MAC)
	}
	return nil
}

// items cuts a list of addresses. No address holds any of these separators, so they cannot be misread.
func items(cell string) []string {
	return strings.FieldsFunc(cell, func(c rune) bool { return strings.ContainsRune("|,;", c) || unicode.IsSpace(c) })
}

func (r row) otherPorts(column, cell string) (ports []net.HardwareAddr) {
	if cell != "" && r.leavesMACToBMC() {
		r.fail(colMAC, "", "is empty, though "+column+" is not", "give the MAC of the first port")
	}
	for _, item := range items(cell) {
		if mac := r.parseMAC(column, item); mac != nil {
			ports = append(ports, mac)
		}
	}
	return ports
}

func (r row) parseMAC(column, cell string) net.HardwareAddr {
	mac, err := net.ParseMAC(cell)
	switch {
	case err != nil && strings.Contains(cell, "E+"):
		r.fail(column, cell, "was turned into a number by a spreadsheet", "type it again with colons")
	case err != nil || len(mac) != 6:
		r.fail(column, cell, "is not a MAC address of six pairs of hexadecimal digits", macFix)
	case string(mac) == "\x00\x00\x00\x00\x00\x00" || string(mac) == "\xff\xff\xff\xff\xff\xff":
		r.fail(column, cell, "is not the address of any network port", macFix)
	default:
		if mac[0]&1 != 0 {
			r.report(finding.Warning, column, cell, "is a multicast address, which no network port has", "check its first two digits")
		}
		return mac
	}
	return nil
}

// address joins ip_address and netmask. The first may carry the prefix length itself.
func (r row) address() netip.Prefix {
	cell := r.cells.Address
	host, suffix, hasSuffix := strings.Cut(cell, "/")
	var address netip.Addr
	if r.filled(colAddress, cell, addressFix) {
		var err error
		if address, err = ipv4.ParseHost(host); err != nil {
			r.fail(colAddress, cell, err.Error(), addressFix)
		}
	}
	bits := prefixLength(r.cells.Netmask)
	switch {
	case hasSuffix && r.cells.Netmask == "" && prefixLength(suffix) != 0:
		bits = prefixLength(suffix)
	case !r.filled(colNetmask, r.cells.Netmask, netmaskFix):
	case bits == 0:
		r.fail(colNetmask, r.cells.Netmask, "is not the mask of a subnet with room for a machine and its gateway", netmaskFix)
	case hasSuffix && address.IsValid() && prefixLength(suffix) != bits:
		r.fail(colAddress, cell, fmt.Sprintf("disagrees with netmask, which says /%d", bits), "delete the part from the slash on, and check netmask")
		return netip.Prefix{}
	}
	if !address.IsValid() || bits == 0 {
		return netip.Prefix{}
	}
	prefix := netip.PrefixFrom(address, bits)
	if ipv4.Reserved(prefix, address) {
		r.fail(colAddress, cell, fmt.Sprintf("is the first or last address of %s, which no machine may have", prefix.Masked()), "choose another address, or correct netmask")
		return netip.Prefix{}
	}
	return prefix
}

// prefixLength reads 255.255.255.0, /24 or 24. It returns 0 for anything unusable.
func prefixLength(text string) int {
	bits, _ := wholeNumber(strings.TrimPrefix(text, "/"))
	if mask, err := netip.ParseAddr(text); err == nil && mask.Is4() {
		bits, _ = net.IPMask(mask.AsSlice()).Size()
	}
	if bits > 31 {
		return 0
	}
	return bits
}

func (r row) gateway(own netip.Prefix) netip.Addr {
	cell := r.cells.Gateway
	if !r.filled(colGateway, cell, gatewayFix) {
		return netip.Addr{}
	}
	gateway, err := ipv4.ParseHost(cell)
	switch {
	case err != nil:
		r.fail(colGateway, cell, err.Error(), gatewayFix)
	case !own.IsValid():
		return gateway
	case !own.Contains(gateway):
		r.fail(colGateway, cell, fmt.Sprintf("is outside the machine's subnet %s", own.Masked()), gatewayFix+", or correct ip_address or netmask")
	case gateway == own.Addr():
		r.fail(colGateway, cell, "is the machine's own address", gatewayFix)
	case ipv4.Reserved(own, gateway):
		r.fail(colGateway, cell, fmt.Sprintf("is the first or last address of %s, which no router may have", own.Masked()), gatewayFix)
	default:
		return gateway
	}
	return netip.Addr{}
}

func (r row) nameservers() []netip.Addr {
	const fix = "give the addresses of DNS servers, with a vertical bar between them"
	listed := items(r.cells.Nameservers)
	if len(listed) == 0 {
		r.filled(colNameservers, "", fix)
	}
	var servers []netip.Addr
	for _, item := range listed {
		server, err := netip.ParseAddr(item)
		switch server = server.Unmap(); {
		case err != nil || server.Zone() != "" || server.IsUnspecified() || server.IsMulticast():
			r.fail(colNameservers, item, "is not a server's IP address", fix)
			return nil
		case server.IsLoopback():
			r.fail(colNameservers, item, "is a loopback address: it is this computer's own DNS stub, which the machine cannot reach", "give your network's DNS server: the upstream resolver that `resolvectl dns` shows")
			return nil
		case !slices.Contains(servers, server):
			servers = append(servers, server)
		}
	}
	return servers
}
