package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/shell"
)

// place is an address of this host, on its interface.
type place struct {
	net.Interface
	address netip.Prefix
	// siblings are all the interface's addresses.
	siblings []netip.Addr
	// near are the machines whose subnet holds the address, and far the rest.
	near, far []hardware.Machine
	why       string
}

func (p *place) String() string { return fmt.Sprintf("%s (%s)", p.Name, p.address) }

func (p *place) has(flag net.Flags) bool { return p.Flags&flag != 0 }

var interfaceCheck = finding.Place{Field: "interface"}

// choosePlace returns nil, and an error, if there is no one place to serve from.
func choosePlace(request Request) (*place, finding.List) {
	all, err := listPlaces()
	if err != nil {
		return nil, finding.List{interfaceCheck.Error("cannot list this host's addresses: "+err.Error(), "")}
	}
	// A faulty row may lack its address.
	machines := only(request.Machines, func(m hardware.Machine) bool { return m.Address.IsValid() })
	findings := checkOwnAddresses(all, machines, request)
	candidates, faults := allowedPlaces(all, request)
	if faults != nil {
		return nil, append(findings, faults...)
	}
	chosen, fault := pick(candidates, machines, request)
	if chosen == nil {
		return nil, append(findings, fault)
	}
	for _, m := range machines {
		if m.Address.Contains(chosen.address.Addr()) {
			chosen.near = append(chosen.near, m)
		} else {
			chosen.far = append(chosen.far, m)
		}
	}
	return chosen, append(findings, chosen.check(request.Mode)...)
}

func listPlaces() ([]*place, error) {
	devices, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	// One dump for all: net.Interface.Addrs makes one for each, and hosts of
	// containers have hundreds.
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, err
	}
	var places []*place
	for _, device := range devices {
		var own []*place
		var siblings []netip.Addr
		for _, a := range addresses {
			if address, ok := netip.AddrFromSlice(a.IP.To4()); ok && a.LinkIndex == device.Index {
				bits, _ := a.Mask.Size()
				own = append(own, &place{Interface: device, address: netip.PrefixFrom(address, bits)})
				siblings = append(siblings, address)
			}
		}
		for _, p := range own {
			p.siblings = siblings
		}
		places = append(places, own...)
	}
	return places, nil
}

// allowedPlaces applies the user's flags.
func allowedPlaces(all []*place, request Request) ([]*place, finding.List) {
	usable := only(all, func(p *place) bool { return !p.has(net.FlagLoopback) })
	if request.Interface == "" && !request.Address.IsValid() {
		return usable, nil
	}
	allowed, owner := all, "this host"
	if name := request.Interface; name != "" {
		at := finding.Place{Field: "--interface", Value: name}
		if _, err := net.InterfaceByName(name); err != nil {
			return nil, finding.List{at.Error("this host has no such interface", "name one of: "+describe(usable))}
		}
		allowed, owner = only(all, func(p *place) bool { return p.Name == name }), name
		if len(allowed) == 0 {
			return nil, finding.List{at.Error("has no IPv4 address",
				fmt.Sprintf("give it a free one on the machines' subnet with `sudo ip address add ADDRESS/PREFIX dev %s`, or name one of: %s", shell.Word(name), describe(usable)))}
		}
		usable = allowed
	}
	if request.Address.IsValid() {
		allowed = only(allowed, func(p *place) bool { return p.address.Addr() == request.Address.Unmap() })
		if len(allowed) == 0 {
			at := finding.Place{Field: "--tinkerbell-bootstrap-ip", Value: request.Address.String()}
			return nil, finding.List{at.Error("is not an IPv4 address of "+owner, "leave the flag out, or name the address of one of: "+describe(usable))}
		}
	}
	return allowed, nil
}

// pick goes by the machines' subnets and never by the default route, which often
// leads to another network than theirs.
func pick(candidates []*place, machines []hardware.Machine, request Request) (*place, finding.Finding) {
	named := request.Interface != "" || request.Address.IsValid()
	why := "the only interface in use"
	onSubnet := only(candidates, func(p *place) bool {
		return slices.ContainsFunc(machines, func(m hardware.Machine) bool { return m.Address.Contains(p.address.Addr()) })
	})
	switch {
	case len(onSubnet) > 0:
		candidates, why = onSubnet, "which is on the machines' subnet"
	case len(machines) > 0 && !named:
		subnet := machines[0].Address.Masked()
		return nil, interfaceCheck.Error(
			fmt.Sprintf("no interface is on the subnet %s of machine %s; this host has: %s", subnet, machines[0].Hostname, describe(candidates)),
			fmt.Sprintf("connect this host to that network and give it a free address there (`sudo ip address add ADDRESS/%d dev INTERFACE`), "+
				"or correct ip_address and netmask; if a DHCP relay forwards to this host, name the interface with --interface", subnet.Bits()))
	case len(candidates) == 0:
		return nil, interfaceCheck.Error("no interface has an IPv4 address",
			"connect this host to the machines' network and run `sudo ip address add ADDRESS/PREFIX dev INTERFACE`")
	}
	candidates = prefer(candidates, func(p *place) bool { return p.has(net.FlagUp) })
	// A link that is idle may still be the only way to some of the machines.
	oneSubnet := !slices.ContainsFunc(candidates, func(p *place) bool { return !p.address.Overlaps(candidates[0].address) })
	if oneSubnet || len(onSubnet) == 0 {
		candidates = prefer(candidates, func(p *place) bool { return p.has(net.FlagRunning) })
	}
	// A /32 is a floating address, which may move to another host.
	candidates = prefer(candidates, func(p *place) bool { return !p.address.IsSingleIP() })
	chosen := candidates[0]
	if slices.ContainsFunc(candidates, func(p *place) bool { return p.Index != chosen.Index }) {
		problem := "several interfaces are on the machines' subnets: "
		if len(onSubnet) == 0 {
			problem = "no machine's address tells which interface to serve on: "
		}
		return nil, interfaceCheck.Error(problem+describe(candidates), "name the one that the machines netboot on with --interface")
	}
	if chosen.why = why; named {
		chosen.why = "as asked"
	}
	return chosen, finding.Finding{}
}

func describe(places []*place) string {
	return cmp.Or(join(places), "no interface with an IPv4 address")
}

// prefer keeps the better places, or all if none is better.
func prefer(places []*place, better func(*place) bool) []*place {
	if kept := only(places, better); len(kept) > 0 {
		return kept
	}
	return places
}
