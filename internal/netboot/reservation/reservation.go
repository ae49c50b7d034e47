// Package reservation turns the text of a Hardware's dhcp block into typed
// values, so that DHCP and the installed OS get one and the same network.
package reservation

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/ipv4"
	"github.com/ingot/ingot/internal/base/nic"
)

// Parse is Read for a caller that only needs to know whether the NIC can be used.
func Parse(dhcp *tinkv1.DHCP) (nic.NIC, error) {
	port, findings := Read(dhcp)
	var faults []error
	for _, f := range findings {
		if f.Severity == finding.Error {
			faults = append(faults, errors.New(Describe(f)))
		}
	}
	return port, errors.Join(faults...)
}

// Read returns all that is usable in dhcp, and its faults. A machine can do without the value
// that a warning names. With an error, an OS that was installed could not be reached.
func Read(dhcp *tinkv1.DHCP) (nic.NIC, finding.List) {
	var r reader
	port := nic.NIC{MAC: r.mac("mac", dhcp.MAC), VLAN: r.vlan(dhcp.VLANID)}
	for _, text := range dhcp.OtherPorts {
		if mac := r.mac("other_ports", text); mac != nil && !port.HasPort(mac) {
			port.OtherPorts = append(port.OtherPorts, mac)
		}
	}
	if ip := dhcp.IP; ip != nil && ip.Address != "" {
		port.Address = r.address(ip)
		port.Gateway = r.gateway(ip.Gateway, port.Address)
	}
	port.Bond, port.MTU = r.bond(dhcp.BondMode, len(port.OtherPorts)), r.mtu(dhcp)
	port.IPv6Address, port.IPv6Gateway = r.ipv6(dhcp.IPv6)
	port.Nameservers = r.servers("name_servers", dhcp.NameServers)
	port.TimeServers = r.servers("time_servers", dhcp.TimeServers)
	port.Routes = r.routes(dhcp.ClasslessStaticRoutes)
	return port, r.findings
}

// Describe returns a finding about a Hardware as one line.
func Describe(f finding.Finding) string {
	subject := f.Field
	if f.Value != "" {
		subject += fmt.Sprintf(" %.100q", f.Value)
	}
	return fmt.Sprintf("%s %s: %s", subject, f.Problem, f.Fix)
}

type reader struct{ findings finding.List }

func at(field, value string) finding.Place {
	return finding.Place{Field: "dhcp." + field, Value: value}
}

func (r *reader) leaveOut(place finding.Place, problem, fix string) {
	r.findings.Add(place.Warning(problem+", and is left out", fix))
}

func (r *reader) mac(field, text string) net.HardwareAddr {
	const fix = "give the MAC of the network port, such as 3c:ec:ef:12:34:56"
	mac, err := net.ParseMAC(text)
	switch {
	case err != nil || len(mac) != 6:
		r.findings.Add(at(field, text).Error("is not a MAC address", fix))
		return nil
	case bytes.Count(mac, []byte{0}) == len(mac) || bytes.Count(mac, []byte{0xff}) == len(mac):
		r.findings.Add(at(field, text).Error("is not the address of any network port", fix))
		return nil
	case mac[0]&1 != 0:
		r.findings.Add(at(field, text).Warning("is a multicast address, which no network port has", "check its first two digits"))
	}
	return mac
}

// vlan reads a list too, since Tinkerbell's schema allows one.
func (r *reader) vlan(text string) int {
	if text == "" {
		return 0
	}
	first, _, isList := strings.Cut(text, ",")
	id, err := strconv.Atoi(first)
	if err != nil || id < 0 || id > nic.MaxVLAN {
		fix := fmt.Sprintf("give a number from 1 to %d, or leave it out on an untagged network", nic.MaxVLAN)
		r.findings.Add(at("vlan_id", text).Error("is not a VLAN id", fix))
		return 0
	}
	if isList {
		r.findings.Add(at("vlan_id", text).Warning("names several VLANs, and only the first is set up", "add the others in the user data"))
	}
	return id
}

func (r *reader) address(ip *tinkv1.IP) netip.Prefix {
	address, err := ipv4.ParseHost(ip.Address)
	if err != nil {
		r.findings.Add(at("ip.address", ip.Address).Error(err.Error(), "give the machine's address, such as 192.168.1.11"))
	}
	bits, _ := net.IPMask(net.ParseIP(ip.Netmask).To4()).Size()
	if bits == 0 {
		r.findings.Add(at("ip.netmask", ip.Netmask).Error("is not a netmask", "give one such as 255.255.255.0"))
	}
	if err != nil || bits == 0 {
		return netip.Prefix{}
	}
	own := netip.PrefixFrom(address, bits)
	if ipv4.Reserved(own, address) {
		problem := fmt.Sprintf("is the first or last address of %s, which no machine may have", own.Masked())
		r.findings.Add(at("ip.address", ip.Address).Error(problem, "choose another address, or correct the netmask"))
		return netip.Prefix{}
	}
	return own
}

func (r *reader) gateway(text string, own netip.Prefix) netip.Addr {
	const fix = "give the address of the router on the machine's subnet"
	place := at("ip.gateway", text)
	gateway, err := ipv4.ParseHost(text)
	switch {
	case text == "":
	case err != nil:
		r.leaveOut(place, err.Error(), fix)
	case !own.IsValid():
	case gateway == own.Addr():
		r.leaveOut(place, "is the machine's own address", fix)
	case ipv4.Reserved(own, gateway):
		r.leaveOut(place, fmt.Sprintf("is the first or last address of %s", own.Masked()), fix)
	case !own.Contains(gateway):
		// Some hosting networks do have it there, so it is kept.
		r.findings.Add(place.Warning(fmt.Sprintf("is outside the machine's subnet %s", own.Masked()), "check it, and the netmask"))
		return gateway
	default:
		return gateway
	}
	return netip.Addr{}
}

func (r *reader) servers(field string, texts []string) (servers []netip.Addr) {
	for _, text := range texts {
		server, err := netip.ParseAddr(text)
		switch {
		case err != nil || server.Zone() != "" || server.IsUnspecified() || server.IsMulticast():
			r.leaveOut(at(field, text), "is not a server's IP address", "give its address, since DHCP carries no names")
		case server.IsLoopback():
			r.leaveOut(at(field, text), "is a loopback address", "give a server that the machine can reach")
		default:
			servers = append(servers, server)
		}
	}
	return servers
}

func (r *reader) routes(listed []tinkv1.ClasslessStaticRoute) (routes []nic.Route) {
	const field = "classless_static_routes"
	for _, route := range listed {
		to, toErr := netip.ParsePrefix(route.DestinationDescriptor)
		via, viaErr := netip.ParseAddr(route.Router)
		switch {
		case toErr != nil || !to.Addr().Is4():
			r.leaveOut(at(field, route.DestinationDescriptor), "is not an IPv4 subnet", "give one such as 10.0.0.0/8")
		case viaErr != nil || !via.Is4():
			r.leaveOut(at(field, route.Router), "is not an IPv4 address", "give the router's address")
		default:
			routes = append(routes, nic.Route{To: to, Via: via})
		}
	}
	return routes
}
