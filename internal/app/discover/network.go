package discover

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/ipv4"
	"github.com/ingot/ingot/internal/netboot/segment"
)

const (
	// firstHost leaves the lowest addresses to routers and switches. DHCP pools usually start much higher.
	firstHost = 11
	// maxProbed bounds the ARP requests.
	maxProbed = 240
)

// Network is what new rows get.
type Network struct {
	// Row has the subnet as its address, with the gateway, the name servers and the VLAN.
	Row hardware.Machine
	// Free are the addresses for which nobody answers, and that no row has, in ascending order.
	Free []netip.Addr
}

// Survey looks at the subnet of own, this host's address on the named interface. Rows that are on it are the model for new ones.
func Survey(ctx context.Context, name string, own netip.Prefix, rows []hardware.Machine) (Network, error) {
	device, err := net.InterfaceByName(name)
	if err != nil {
		return Network{}, err
	}
	subnet := own.Masked()
	n := Network{Row: hardware.Machine{Address: subnet, Gateway: gatewayOn(device, own)}}
	n.Row.Nameservers = nameservers(n.Row.Gateway)
	taken := []netip.Addr{own.Addr()}
	for _, row := range slices.Backward(rows) {
		if row.Address.Masked() == subnet && row.Gateway.IsValid() {
			n.Row.Gateway, n.Row.Nameservers, n.Row.VLAN = row.Gateway, row.Nameservers, row.VLAN
		}
		taken = append(taken, row.Address.Addr())
	}
	taken = slices.Concat(taken, n.Row.Nameservers, []netip.Addr{n.Row.Gateway})
	var low []netip.Addr
	for host, address := 0, subnet.Addr(); subnet.Contains(address) && len(n.Free) < maxProbed; host, address = host+1, address.Next() {
		switch {
		case ipv4.Reserved(subnet, address) || slices.Contains(taken, address):
		case host < firstHost:
			low = append(low, address)
		default:
			n.Free = append(n.Free, address)
		}
	}
	if len(n.Free) < firstHost {
		n.Free = append(low, n.Free...)
	}
	answer, err := segment.Ask(ctx, segment.Question{Interface: device, Address: own, Addresses: n.Free})
	n.Free = slices.DeleteFunc(n.Free, func(address netip.Addr) bool { return len(answer.Holders[address]) > 0 })
	return n, err
}

// gatewayOn returns this host's own address on a network that has no router, since a row must name one.
func gatewayOn(device *net.Interface, own netip.Prefix) netip.Addr {
	routes, _ := netlink.RouteList(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: device.Index}}, netlink.FAMILY_V4)
	for _, route := range routes {
		if router, _ := netip.AddrFromSlice(route.Gw.To4()); own.Contains(router) && (route.Dst == nil || route.Dst.IP.IsUnspecified()) {
			return router
		}
	}
	return own.Addr()
}

// nameservers returns those of this host that another can reach, or else the gateway.
func nameservers(gateway netip.Addr) (servers []netip.Addr) {
	for _, path := range []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"} {
		text, _ := os.ReadFile(path) // A host need have neither.
		for line := range strings.Lines(string(text)) {
			rest, _ := strings.CutPrefix(line, "nameserver")
			server, err := netip.ParseAddr(strings.TrimSpace(rest))
			if err == nil && server.Is4() && server.IsGlobalUnicast() && !slices.Contains(servers, server) {
				servers = append(servers, server)
			}
		}
	}
	if servers == nil {
		return []netip.Addr{gateway}
	}
	return servers
}
