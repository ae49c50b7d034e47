// Package reservation turns the text of a Hardware's dhcp block into typed
// values, so that DHCP and the installed OS get one and the same network.
package reservation

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

const maxVLAN = 4094

// NIC is one NIC's place on the network. All but MAC may be zero.
type NIC struct {
	MAC         net.HardwareAddr
	Address     netip.Prefix
	Gateway     netip.Addr
	Nameservers []netip.Addr
	TimeServers []netip.Addr
	Routes      []Route
	VLAN        int
}

// Route leads to a subnet through a router.
type Route struct {
	To  netip.Prefix
	Via netip.Addr
}

// Parse reads dhcp, and reports all its faults together.
func Parse(dhcp *tinkv1.DHCP) (NIC, error) {
	var (
		nic    NIC
		faults []error
		err    error
	)
	fault := func(field, value, want string) {
		faults = append(faults, fmt.Errorf("dhcp.%s: %q is not %s", field, value, want))
	}
	address := func(field, value string) netip.Addr {
		addr, err := netip.ParseAddr(value)
		if err != nil || addr.Zone() != "" {
			fault(field, value, "an IP address")
		}
		return addr
	}

	if nic.MAC, err = net.ParseMAC(dhcp.MAC); err != nil {
		fault("mac", dhcp.MAC, "a MAC address")
	}
	if ip := dhcp.IP; ip != nil && ip.Address != "" {
		bits, size := net.IPMask(net.ParseIP(ip.Netmask).To4()).Size()
		if size == 0 {
			fault("ip.netmask", ip.Netmask, "a netmask such as 255.255.255.0")
		}
		nic.Address = netip.PrefixFrom(address("ip.address", ip.Address), bits)
		if nic.Address.Addr().Is6() {
			fault("ip.address", ip.Address, "an IPv4 address")
		}
		if ip.Gateway != "" {
			nic.Gateway = address("ip.gateway", ip.Gateway)
		}
	}
	for _, server := range dhcp.NameServers {
		nic.Nameservers = append(nic.Nameservers, address("name_servers", server))
	}
	for _, server := range dhcp.TimeServers {
		nic.TimeServers = append(nic.TimeServers, address("time_servers", server))
	}
	for _, route := range dhcp.ClasslessStaticRoutes {
		to, err := netip.ParsePrefix(route.DestinationDescriptor)
		if err != nil {
			fault("classless_static_routes", route.DestinationDescriptor, "a subnet such as 10.0.0.0/8")
		}
		nic.Routes = append(nic.Routes, Route{to, address("classless_static_routes", route.Router)})
	}
	if dhcp.VLANID != "" {
		if nic.VLAN, err = strconv.Atoi(dhcp.VLANID); err != nil || nic.VLAN < 0 || nic.VLAN > maxVLAN {
			fault("vlan_id", dhcp.VLANID, fmt.Sprintf("a number up to %d", maxVLAN))
		}
	}
	return nic, errors.Join(faults...)
}
