package reservation

import (
	"net/netip"
	"strconv"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/nic"
)

func (r *reader) bond(text string, otherPorts int) nic.BondMode {
	if text == "" {
		return ""
	}
	mode, err := nic.ParseBondMode(text)
	switch {
	case err != nil:
		r.findings.Add(at("bond_mode", text).Error(err.Error(), nic.BondModeFix))
	case otherPorts == 0:
		r.findings.Add(at("bond_mode", text).Error("is given, and other_ports names no other port", "list the bond's other ports there"))
		return ""
	}
	return mode
}

func (r *reader) mtu(dhcp *tinkv1.DHCP) int {
	if err := nic.CheckMTU(dhcp.MTU, dhcp.IPv6 != nil); dhcp.MTU != 0 && err != nil {
		r.findings.Add(at("mtu", strconv.Itoa(dhcp.MTU)).Error(err.Error(), nic.MTUFix))
		return 0
	}
	return dhcp.MTU
}

func (r *reader) ipv6(listed *tinkv1.IPv6) (own netip.Prefix, gateway netip.Addr) {
	if listed == nil {
		return own, gateway
	}
	own, err := nic.ParseIPv6(listed.Address)
	if err != nil {
		r.findings.Add(at("ipv6.address", listed.Address).Error(err.Error(), nic.IPv6Fix))
		return own, gateway
	}
	if gateway, err = nic.ParseIPv6Gateway(listed.Gateway, own); listed.Gateway != "" && err != nil {
		r.leaveOut(at("ipv6.gateway", listed.Gateway), err.Error(), nic.IPv6GatewayFix)
	}
	return own, gateway
}
