package preflight

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/netboot/segment"
)

const (
	// maxClients keeps the probe from tying up a small pool with offers.
	maxClients = 4

	endpointFix = "choose a free address on the machines' subnet, outside any DHCP pool"
)

var serversCheck = finding.Place{Field: "DHCP"}

// neighbours is what other hosts on the segment do.
type neighbours struct {
	segment.Answer
	at *place
	// unasked is why DHCP was not probed, if it was not.
	unasked string
	// unsure are hosts that may be servers. They do not sway the mode, since
	// proxy mode with no server leaves machines with no address.
	unsure []segment.Server
}

// onlyRelayed reports whether every machine is behind a router.
func (p *place) onlyRelayed() bool { return len(p.near) == 0 && len(p.far) > 0 }

func survey(ctx context.Context, request Request, at *place, mayProbe bool) (neighbours, finding.List) {
	n := neighbours{at: at}
	switch {
	case !mayProbe:
		n.unasked = "Ingot may not look for other DHCP servers"
	case !at.has(net.FlagRunning):
		n.unasked = at.Name + " has no link yet on which to look for other DHCP servers"
	case len(at.HardwareAddr) != 6:
		n.unasked = at.Name + " is not an Ethernet interface"
	case at.onlyRelayed():
		n.unasked = "DHCP servers on the machines' side of the relay cannot be seen from here"
	}
	if n.unasked != "" {
		return n, nil
	}
	question := segment.Question{Interface: &at.Interface, Address: at.address}
	if request.Mode.AnswersDHCP() {
		question.Clients = at.clients()
	}
	if request.Endpoint.Is4() {
		question.Addresses = []netip.Addr{request.Endpoint}
	}
	if len(question.Clients)+len(question.Addresses) == 0 {
		return n, nil
	}
	var err error
	if n.Answer, err = segment.Ask(ctx, question); err != nil {
		n.unasked = "the search for other DHCP servers failed"
		return n, finding.List{serversCheck.Warning(
			fmt.Sprintf("cannot look for other DHCP servers or taken addresses on %s: %v", at.Name, err),
			"if the network has a DHCP server, add --dhcp-mode proxy")}
	}
	n.unsure = only(n.Servers, func(s segment.Server) bool { return s.Unsure })
	n.Servers = only(n.Servers, func(s segment.Server) bool { return !s.Unsure })
	return n, nil
}

// clients are the machines in whose name to ask for an offer.
func (p *place) clients() []segment.Client {
	var clients []segment.Client
	for _, m := range p.near {
		if len(m.MAC) == 6 && len(clients) < maxClients {
			listed, _ := arch.Parse(m.Arch) // The reader of the file reports a wrong one.
			clients = append(clients, segment.Client{MAC: m.MAC, Arch: listed})
		}
	}
	if len(clients) == 0 {
		// A locally administered MAC stands in for the machines to come.
		return []segment.Client{{MAC: net.HardwareAddr{0x02, 'i', 'n', 'g', 'o', 't'}}}
	}
	return clients
}

func (n neighbours) leasing() []segment.Server {
	return only(n.Servers, func(s segment.Server) bool { return s.Leases })
}

func (n neighbours) chooseMode(asked boots.Mode) (mode boots.Mode, why string) {
	switch leasing := n.leasing(); {
	case asked == boots.ISO:
		return asked, "since the machines start from an ISO"
	case asked != boots.Auto && len(n.Servers) > 0:
		return asked, "as asked, beside the DHCP server at " + join(n.Servers)
	case asked != boots.Auto:
		return asked, "as asked"
	case n.unasked != "":
		return boots.Reservation, "the default, since " + n.unasked
	case len(leasing) > 0:
		return boots.Proxy, fmt.Sprintf("because the DHCP server at %s would give the machines addresses", join(leasing))
	case len(n.Servers) > 0:
		return boots.Reservation, fmt.Sprintf("because the DHCP server at %s offers the machines no address", join(n.Servers))
	}
	return boots.Reservation, "because no DHCP server on another host answered"
}

func (n neighbours) nameAFile() bool {
	for _, server := range n.Servers {
		if server.Leases && server.BootFile != "" {
			return true
		}
	}
	return false
}

func (n neighbours) checkServers(mode boots.Mode, servedLocally bool) (findings finding.List) {
	for _, server := range n.Servers {
		if server.Leases && mode == boots.Reservation {
			findings.Add(serversCheck.Warning(
				fmt.Sprintf("the server at %s would also give the machines addresses, and a machine that takes its offer will not netboot", server),
				"use --dhcp-mode proxy, or have that server ignore the machines' MACs"))
		}
		if server.Boots {
			file := ""
			if server.BootFile != "" {
				file = fmt.Sprintf(" (boot file %q)", server.BootFile)
			}
			problem := fmt.Sprintf("the server at %s also offers the machines a netboot%s, which they may take instead of Ingot's", server, file)
			if mode.IsProxy() && n.nameAFile() {
				problem += ", and beside which none can netboot with Secure Boot on"
			}
			findings.Add(serversCheck.Warning(problem,
				"turn off netbooting on that server, or have it ignore the machines' MACs"))
		}
	}
	if mode == boots.Reservation && len(n.unsure) > 0 {
		findings.Add(serversCheck.Warning(join(n.unsure)+" may be a DHCP server that is slow to answer", "if it is, use --dhcp-mode proxy"))
	}
	if mode.IsProxy() && n.unasked == "" && len(n.leasing())+len(n.unsure) == 0 && !servedLocally {
		findings.Add(serversCheck.Warning(
			fmt.Sprintf("no server on %s offered the machines an address, and in proxy mode Ingot gives none", n.at.Name),
			"start the network's DHCP server, or use --dhcp-mode reservation"))
	}
	return findings
}

func (n neighbours) checkEndpoint(request Request) finding.List {
	all := n.Holders[request.Endpoint]
	strangers := only(all, func(mac net.HardwareAddr) bool {
		return !slices.ContainsFunc(request.OwnMACs, func(own net.HardwareAddr) bool { return bytes.Equal(own, mac) })
	})
	if len(strangers) < len(all) && !request.Resuming {
		return finding.List{request.EndpointAt.Error(
			fmt.Sprintf("is in use by a listed machine (%s), which seems to run a cluster that was not made from this folder", join(all)),
			"to go on with that cluster, run this where it was made; to erase it, switch the machine off and pass --reimage=HOSTNAME")}
	}
	problem := fmt.Sprintf("is in use: %s answers for it on %s", join(strangers), n.at.Name)
	switch len(strangers) {
	case 0:
		return nil
	case len(all):
		return finding.List{request.EndpointAt.Error(problem, endpointFix+"; if that MAC is this cluster's own, add --skip-ip-check")}
	}
	// Linux answers for an address on every port that it has on the segment.
	return finding.List{request.EndpointAt.Warning(problem+", besides the cluster's own machine",
		"unless that is another port of the same machine, "+endpointFix)}
}
