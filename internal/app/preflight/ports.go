package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/app/preflight/firewall"
	"github.com/ingot/ingot/internal/app/preflight/holders"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/netboot/boots"
)

var (
	dhcpPort  = holders.Port{Protocol: "udp", Number: 67}
	tftpPort  = holders.Port{Protocol: "udp", Number: 69}
	proxyPort = holders.Port{Protocol: "udp", Number: 4011}

	everyHost = netip.AddrFrom4([4]byte{255, 255, 255, 255})
)

// neededPorts are those that machines send to.
func neededPorts(request Request, mode boots.Mode) []holders.Port {
	ports := []holders.Port{dhcpPort, tftpPort}
	switch mode {
	case boots.Off:
		ports = []holders.Port{tftpPort}
	case boots.ISO:
		ports = nil
	case boots.Proxy, boots.AutoProxy:
		ports = append(ports, proxyPort)
	}
	for _, number := range append([]uint16{boots.HTTPPort}, request.TCPPorts...) {
		if port := (holders.Port{Protocol: "tcp", Number: number}); !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

// heldPorts is who holds the ports of any mode.
type heldPorts struct {
	holders []holders.Holder
	err     error
}

func findHolders(request Request) heldPorts {
	found, err := holders.Find(neededPorts(request, boots.Proxy))
	return heldPorts{found, err}
}

// check reports each holder that is in the way, once. With no place, that is
// each one that might be. Only the user may decide to share an interface with a
// DHCP server of this host, so port 67 goes by the mode that was asked for.
func (h heldPorts) check(at *place, asked, chosen boots.Mode) (findings finding.List) {
	ports := finding.Place{Field: "ports"}
	if h.err != nil {
		return finding.List{ports.Warning("cannot tell who holds Ingot's ports: "+h.err.Error(), "look with `sudo ss -lpnut`")}
	}
	for _, holder := range h.holders {
		inTheWay := only(holder.Sockets, func(s holders.Socket) bool {
			isShared := s.Port == dhcpPort && (asked.IsProxy() || !asked.AnswersDHCP())
			if isShared || s.Port == proxyPort && !chosen.IsProxy() || s.Port == tftpPort && chosen == boots.ISO {
				return false
			}
			return at == nil && !s.Address.IsLoopback() || at != nil && at.clashes(holder, s)
		})
		if len(inTheWay) == 0 {
			continue
		}
		holder.Sockets = inTheWay
		severity, problem := finding.Error, fmt.Sprintf("%s holds %s", holder.Process, join(inTheWay))
		holdsDHCP := inTheWay[0].Port == dhcpPort
		everywhere := slices.ContainsFunc(inTheWay, func(s holders.Socket) bool { return s.Device == "" && s.Address.IsUnspecified() })
		switch {
		case at == nil && !everywhere:
			severity, problem = finding.Warning, problem+", which is in the way if Ingot is to serve there"
		case at != nil && holdsDHCP:
			problem += ", and would answer DHCP on " + at.Name
		}
		ways := []string{holder.HowToStop()}
		if holdsDHCP && len(only(inTheWay, func(s holders.Socket) bool { return s.Port != dhcpPort })) == 0 {
			ways = append(ways, "leave addresses to it and add --dhcp-mode proxy")
		}
		if !everywhere {
			ways = append(ways, "serve on another interface with --interface")
		} else if holder.Program == "dnsmasq" && at != nil {
			ways = append(ways, fmt.Sprintf("restart it with bind-dynamic and except-interface=%s in its configuration", at.Name))
		}
		findings.Add(ports.Finding(severity, problem, strings.Join(ways, "; or ")))
	}
	return findings
}

// servesDHCP reports whether a DHCP server of this host answers at the place.
func (h heldPorts) servesDHCP(at *place) bool {
	return slices.ContainsFunc(h.holders, func(holder holders.Holder) bool {
		return slices.ContainsFunc(holder.Sockets, func(s holders.Socket) bool { return s.Port == dhcpPort && at.clashes(holder, s) })
	})
}

// clashes follows how the services bind: DHCP's two ports to the interface, and
// the others to the address.
func (p *place) clashes(holder holders.Holder, s holders.Socket) bool {
	if s.Port != dhcpPort && s.Port != proxyPort {
		return s.Address.IsUnspecified() || s.Address == p.address.Addr()
	}
	switch {
	case s.Device != "":
		return s.Device == p.Name
	case !s.Address.IsUnspecified():
		return s.Address == everyHost || slices.Contains(p.siblings, s.Address)
	case s.Port == dhcpPort && len(holder.Taps) > 0:
		return slices.Contains(holder.Taps, p.Name) || slices.Contains(holder.Taps, "")
	}
	// Ingot can read port 67 without binding it, but not port 4011.
	ignores, shares := holder.Ignores(p.Name, p.siblings)
	return !ignores || s.Port == proxyPort && !shares
}

func checkFirewall(rules firewall.Rules, at *place, ports []holders.Port) (findings finding.List) {
	// With no machine listed, any neighbour will do as the sender.
	source := at.address.Masked().Addr().Next()
	if source == at.address.Addr() {
		source = source.Next()
	}
	if machines := slices.Concat(at.near, at.far); len(machines) > 0 {
		source = machines[0].Address.Addr()
	}
	var packets []firewall.Packet
	for _, port := range ports {
		packet := firewall.Packet{Interface: at.Name, Protocol: port.Protocol, Port: port.Number, Source: source, Destination: at.address.Addr()}
		if port == dhcpPort && !at.onlyRelayed() {
			packet.Source, packet.Destination = netip.IPv4Unspecified(), everyHost
		}
		packets = append(packets, packet)
	}
	for _, block := range rules.Blocks(packets) {
		severity, verb := finding.Error, "drops"
		if !block.Certain {
			severity, verb = finding.Warning, "may drop"
		}
		findings.Add(finding.Place{Field: "firewall"}.Finding(severity,
			fmt.Sprintf("%s %s what machines send to %s on %s", block.Filter, verb, join(block.Dropped), at.Name),
			"run `"+block.Command+"`"))
	}
	return findings
}
