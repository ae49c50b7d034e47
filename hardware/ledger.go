package hardware

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/nic"
)

// ledger finds the faults between rows. Its maps give the first line with each value.
type ledger struct {
	hostnames, macs             map[string]int
	addresses, gateways, bmcIPs map[netip.Addr]int
	bmcs                        map[bmcEndpoint]int
	systems                     map[bmcSystem]int
	subnets                     map[netip.Prefix]int
	subnetsInOrder              []netip.Prefix
	mtus                        map[netip.Prefix]mtuOnLine
}

type mtuOnLine struct{ mtu, line int }

type bmcEndpoint struct {
	host string
	port int
}

// bmcSystem has no name if the row takes the whole BMC.
type bmcSystem struct {
	bmcEndpoint
	name string
}

func newLedger(rows int) *ledger {
	return &ledger{
		hostnames: make(map[string]int, rows), macs: make(map[string]int, rows), addresses: make(map[netip.Addr]int, rows),
		gateways: map[netip.Addr]int{}, bmcIPs: map[netip.Addr]int{}, bmcs: map[bmcEndpoint]int{}, subnets: map[netip.Prefix]int{},
		systems: map[bmcSystem]int{}, mtus: map[netip.Prefix]mtuOnLine{},
	}
}

// claim returns the line that already has key, or notes this one and returns 0.
// The zero key, which a faulty cell leaves, is never noted.
func claim[K comparable](lines map[K]int, key K, line int) int {
	var zero K
	earlier := lines[key]
	if earlier == 0 && key != zero {
		lines[key] = line
	}
	return earlier
}

// claimBMC lets rows share a BMC only if each names another of its Systems.
func (l *ledger) claimBMC(bmc *BMC, line int) (earlier int) {
	endpoint := bmcEndpoint{bmc.Host, bmc.Port}
	first := claim(l.bmcs, endpoint, line)
	same := claim(l.systems, bmcSystem{endpoint, bmc.System}, line)
	if bmc.System == "" {
		return first
	}
	return cmp.Or(same, l.systems[bmcSystem{endpoint, ""}])
}

func (l *ledger) add(r row, m Machine) {
	both := func(earlier int, what string) string {
		return fmt.Sprintf("lines %d and %d have the same %s", earlier, r.line, what)
	}
	if earlier := claim(l.hostnames, m.Hostname, r.line); earlier != 0 {
		r.fail(colHostname, r.cells.Hostname, both(earlier, "hostname"), "give each machine its own name")
	}
	if earlier := claim(l.macs, string(m.MAC), r.line); earlier != 0 {
		problem := both(earlier, "MAC")
		if r.mayQuote(colMAC) {
			problem += fmt.Sprintf(": however they spell it, both are %s", m.MAC)
		}
		r.fail(colMAC, r.cells.MAC, problem, "correct one of them, or delete the repeated row")
	}
	for _, port := range m.OtherPorts {
		if earlier := claim(l.macs, string(port), r.line); earlier == r.line {
			r.fail(r.otherPortsColumn(), port.String(), "is in this row twice", "list each port once")
		} else if earlier != 0 {
			r.fail(r.otherPortsColumn(), port.String(), both(earlier, "MAC"), "a port belongs to one machine: correct one of them")
		}
	}
	address := m.Address.Addr()
	l.addAddress(r, colAddress, address, colGateway, m.Gateway)
	l.addAddress(r, colIPv6Address, m.IPv6Address.Addr(), colIPv6Gateway, m.IPv6Gateway)
	l.addMTU(r, m)
	// Some BMCs do share their host's address, so these two only warn.
	if earlier := l.bmcIPs[address]; earlier != 0 {
		r.report(finding.Warning, colAddress, r.cells.Address, fmt.Sprintf("is the BMC's address on line %d", earlier), "give the machine a free address")
	}
	if m.BMC != nil {
		if earlier := l.claimBMC(m.BMC, r.line); earlier != 0 {
			r.fail(colBMCAddress, r.cells.BMCAddress, both(earlier, "BMC"),
				"give each machine its own BMC's address, or its own System's URL")
		}
		bmcIP, _ := netip.ParseAddr(m.BMC.Host) // A name gives the zero Addr.
		claim(l.bmcIPs, bmcIP, r.line)
		if owner := l.addresses[bmcIP]; owner != 0 {
			r.report(finding.Warning, colBMCAddress, r.cells.BMCAddress, fmt.Sprintf("is the machine's own address on line %d", owner), "a BMC usually has an address of its own: check both")
		}
	}
	if subnet := m.Address.Masked(); subnet.IsValid() && claim(l.subnets, subnet, r.line) == 0 {
		l.subnetsInOrder = append(l.subnetsInOrder, subnet)
	}
}

// addAddress takes a row's address and gateway of one family.
func (l *ledger) addAddress(r row, column string, address netip.Addr, gatewayColumn string, gateway netip.Addr) {
	const fix = "give that machine a free address, or correct this gateway"
	if earlier := claim(l.addresses, address, r.line); earlier != 0 {
		r.fail(column, r.cell(column), fmt.Sprintf("lines %d and %d have the same address", earlier, r.line), "give each machine its own address")
	}
	if earlier := l.gateways[address]; earlier != 0 {
		r.fail(column, r.cell(column), fmt.Sprintf("is the gateway on line %d", earlier), "give the machine a free address")
	}
	if claim(l.gateways, gateway, r.line) == 0 && l.addresses[gateway] != 0 {
		r.fail(gatewayColumn, r.cell(gatewayColumn), fmt.Sprintf("is the address of the machine on line %d", l.addresses[gateway]), fix)
	}
}

// addMTU warns of neighbours that disagree. No router stands between them to say that a packet is too large.
func (l *ledger) addMTU(r row, m Machine) {
	if !m.Address.IsValid() || m.MTU == 0 && r.cells.MTU != "" {
		return
	}
	own, subnet := mtuOnLine{cmp.Or(m.MTU, nic.DefaultMTU), r.line}, m.Address.Masked()
	if first, isKnown := l.mtus[subnet]; !isKnown {
		l.mtus[subnet] = own
	} else if first.mtu != own.mtu {
		problem := fmt.Sprintf("differs from that of line %d on the same subnet, so large packets between the two would be lost", first.line)
		r.report(finding.Warning, colMTU, r.cells.MTU, problem, "give the machines on one network the same mtu")
	}
}

// subnetFindings warns of subnets inside others, which mean that a netmask is wrong.
func (l *ledger) subnetFindings(path string) Findings {
	var findings Findings
	for _, subnet := range l.subnetsInOrder {
		for bits := subnet.Bits() - 1; bits > 0; bits-- {
			wider := netip.PrefixFrom(subnet.Addr(), bits).Masked()
			if line := l.subnets[wider]; line != 0 {
				at := finding.Place{File: path, Line: l.subnets[subnet], Field: colNetmask}
				findings.Add(at.Warning(fmt.Sprintf("makes the subnet %s, which lies inside %s of line %d", subnet, wider, line), "give the machines on one network the same netmask"))
				break
			}
		}
	}
	return findings
}
