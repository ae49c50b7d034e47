package preflight

import (
	"fmt"
	"net"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/shell"
	"github.com/ingot/ingot/internal/netboot/boots"
)

func (p *place) check(mode boots.Mode) (findings finding.List) {
	switch {
	case !p.has(net.FlagUp):
		findings.Add(interfaceCheck.Error(p.String()+" is down", fmt.Sprintf("run `sudo ip link set %s up`", shell.Word(p.Name))))
	case !p.has(net.FlagRunning) && !p.isBridge():
		findings.Add(interfaceCheck.Warning(p.String()+" has no link", "check its cable, unless that leads straight to a machine that is off"))
	}
	if len(p.far) == 0 {
		return findings
	}
	first := p.far[0]
	who := fmt.Sprintf("machine %s (%s)", first.Hostname, first.Address)
	if len(p.far) > 1 {
		who += fmt.Sprintf(" and %d more", len(p.far)-1)
	}
	if mode != boots.ISO {
		findings.Add(interfaceCheck.Warning(fmt.Sprintf("%s is not on the subnet of %s, which can netboot only through a DHCP relay", p, who),
			fmt.Sprintf("have the router of %s relay DHCP to %s", first.Address.Masked(), p.address.Addr())))
	}
	if _, err := netlink.RouteGet(first.Address.Addr().AsSlice()); err != nil {
		severity := finding.Warning
		if len(p.near) == 0 {
			severity = finding.Error
		}
		findings.Add(finding.Place{Field: "route"}.Finding(severity,
			fmt.Sprintf("this host has no route to machine %s (%s)", first.Hostname, first.Address),
			fmt.Sprintf("run `sudo ip route add %s via ROUTER dev %s`", first.Address.Masked(), shell.Word(p.Name))))
	}
	return findings
}

// isBridge matters because a bridge has no link until its first guest starts.
func (p *place) isBridge() bool {
	link, err := netlink.LinkByIndex(p.Index)
	return err == nil && link.Type() == "bridge"
}

// checkOwnAddresses finds the clashes that ARP cannot, since no host answers itself.
func checkOwnAddresses(all []*place, machines []hardware.Machine, request Request) (findings finding.List) {
	for _, p := range all {
		if p.address.Addr() == request.Endpoint {
			findings.Add(request.EndpointAt.Error("is this host's own address, on "+p.Name, endpointFix))
		}
		if i := slices.IndexFunc(machines, func(m hardware.Machine) bool { return m.Address.Addr() == p.address.Addr() }); i >= 0 {
			findings.Add(finding.Place{Field: "ip_address", Value: p.address.Addr().String()}.Error(
				fmt.Sprintf("is given to machine %s, but is this host's own address, on %s", machines[i].Hostname, p.Name),
				"give the machine a free address"))
		}
	}
	return findings
}
