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
	"github.com/ingot/ingot/internal/base/nic"
)

// Parse reads dhcp, and reports all its faults together.
func Parse(dhcp *tinkv1.DHCP) (nic.NIC, error) {
	var (
		port   nic.NIC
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

	if port.MAC, err = net.ParseMAC(dhcp.MAC); err != nil {
		fault("mac", dhcp.MAC, "a MAC address")
	}
	if ip := dhcp.IP; ip != nil && ip.Address != "" {
		bits, size := net.IPMask(net.ParseIP(ip.Netmask).To4()).Size()
		if size == 0 {
			fault("ip.netmask", ip.Netmask, "a netmask such as 255.255.255.0")
		}
		port.Address = netip.PrefixFrom(address("ip.address", ip.Address), bits)
		if port.Address.Addr().Is6() {
			fault("ip.address", ip.Address, "an IPv4 address")
		}
		if ip.Gateway != "" {
			port.Gateway = address("ip.gateway", ip.Gateway)
		}
	}
	for _, server := range dhcp.NameServers {
		port.Nameservers = append(port.Nameservers, address("name_servers", server))
	}
	for _, server := range dhcp.TimeServers {
		port.TimeServers = append(port.TimeServers, address("time_servers", server))
	}
	for _, route := range dhcp.ClasslessStaticRoutes {
		to, err := netip.ParsePrefix(route.DestinationDescriptor)
		if err != nil {
			fault("classless_static_routes", route.DestinationDescriptor, "a subnet such as 10.0.0.0/8")
		}
		port.Routes = append(port.Routes, nic.Route{To: to, Via: address("classless_static_routes", route.Router)})
	}
	if dhcp.VLANID != "" {
		if port.VLAN, err = strconv.Atoi(dhcp.VLANID); err != nil || port.VLAN < 0 || port.VLAN > nic.MaxVLAN {
			fault("vlan_id", dhcp.VLANID, fmt.Sprintf("a number up to %d", nic.MaxVLAN))
		}
	}
	return port, errors.Join(faults...)
}
