package hardwarecheck

import (
	"cmp"
	"fmt"
	"net/netip"

	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
)

// holders keeps the first two machines that have each key. That is enough to name
// another to each of them, and takes as long if all machines share one key.
type holders[K comparable] map[K][2]*machine

// add never notes the zero key, which a missing or faulty field leaves.
func (h holders[K]) add(key K, m *machine) {
	var zero K
	switch known := h[key]; {
	case key == zero:
	case known[0] == nil:
		h[key] = [2]*machine{m}
	case known[0] != m && known[1] == nil:
		h[key] = [2]*machine{known[0], m}
	}
}

// other returns a machine besides m that has key, or nil.
func (h holders[K]) other(key K, m *machine) *machine {
	known := h[key]
	if known[0] != m {
		return known[0]
	}
	return known[1]
}

// bmcEndpoint is all that tells one machine's BMC from another's.
type bmcEndpoint struct {
	host, system          string
	ipmiPort, redfishPort int
}

func endpointOf(connection bmcv1.Connection) bmcEndpoint {
	const usualIPMIPort, usualRedfishPort = 623, 443
	options := cmp.Or(connection.ProviderOptions, &bmcv1.ProviderOptions{})
	redfish := cmp.Or(options.Redfish, &bmcv1.RedfishOptions{})
	ipmi := cmp.Or(options.IPMITool, &bmcv1.IPMIToolOptions{})
	return bmcEndpoint{
		host: connection.Host, system: redfish.SystemName,
		ipmiPort: cmp.Or(ipmi.Port, connection.Port, usualIPMIPort), redfishPort: cmp.Or(redfish.Port, usualRedfishPort),
	}
}

// ledger finds the faults between machines. One network serves every namespace, so only names are told apart by that.
type ledger struct {
	endpoints map[client.ObjectKey]bmcEndpoint

	hostnames, agentIDs holders[client.ObjectKey]
	macs                holders[string]
	addresses, gateways holders[netip.Addr]
	subnets             holders[netip.Prefix]
	bmcs                holders[bmcEndpoint]
}

// checkTogether adds to each machine's findings those that take another machine to see.
func checkTogether(machines []*machine, bmcs []bmcv1.Machine) {
	l := ledger{
		endpoints: make(map[client.ObjectKey]bmcEndpoint, len(bmcs)),
		hostnames: holders[client.ObjectKey]{}, agentIDs: holders[client.ObjectKey]{}, macs: holders[string]{},
		addresses: holders[netip.Addr]{}, gateways: holders[netip.Addr]{}, subnets: holders[netip.Prefix]{},
		bmcs: holders[bmcEndpoint]{},
	}
	for i := range bmcs {
		l.endpoints[client.ObjectKeyFromObject(&bmcs[i])] = endpointOf(bmcs[i].Spec.Connection)
	}
	for _, m := range machines {
		l.add(m)
	}
	for _, m := range machines {
		l.checkNames(m)
		l.checkBMC(m)
		for i := range m.ports {
			l.checkPort(m, i)
		}
	}
}

// scoped returns the zero key for an empty name.
func (m *machine) scoped(name string) client.ObjectKey {
	if name == "" {
		return client.ObjectKey{}
	}
	return client.ObjectKey{Namespace: m.Namespace, Name: name}
}

func (m *machine) String() string { return "Hardware " + m.scoped(m.Name).String() }

func (l ledger) add(m *machine) {
	hostname, _ := m.hostname()
	l.hostnames.add(m.scoped(hostname), m)
	l.agentIDs.add(m.scoped(m.Spec.AgentID), m)
	for _, port := range m.ports {
		l.macs.add(string(port.MAC), m)
		l.addresses.add(port.Address.Addr(), m)
		l.gateways.add(port.Gateway, m)
		l.subnets.add(port.Address.Masked(), m)
	}
	if ref := m.Spec.BMCRef; ref != nil {
		l.bmcs.add(l.endpoints[m.scoped(ref.Name)], m)
	}
}

func (m *machine) clash(other *machine, field, value, fix string) {
	m.findings.Add(finding.Place{Field: field, Value: value}.Error(fmt.Sprintf("is also in %s", other), fix))
}

func (l ledger) checkNames(m *machine) {
	hostname, field := m.hostname()
	if other := l.hostnames.other(m.scoped(hostname), m); other != nil {
		m.clash(other, field, hostname, "give each machine its own name")
	}
	if other := l.agentIDs.other(m.scoped(m.Spec.AgentID), m); other != nil {
		m.clash(other, "agentID", m.Spec.AgentID, "give each machine its own")
	}
}

func (l ledger) checkPort(m *machine, i int) {
	port := m.ports[i]
	if other := l.macs.other(string(port.MAC), m); other != nil {
		m.clash(other, onInterface(i, "dhcp.mac"), port.MAC.String(), "correct one of the two, since neither netboots until then")
	}
	address := port.Address.Addr()
	if other := l.addresses.other(address, m); other != nil {
		m.clash(other, onInterface(i, "dhcp.ip.address"), address.String(), "give each machine its own address")
	}
	if other := l.gateways.other(address, m); other != nil {
		place := finding.Place{Field: onInterface(i, "dhcp.ip.address"), Value: address.String()}
		m.findings.Add(place.Error(fmt.Sprintf("is the gateway of %s", other), "give the machine a free address, or correct that gateway"))
	}
	// One wrong netmask must not mark a whole site, so only a subnet's first machine is told.
	if subnet := port.Address.Masked(); l.subnets[subnet][0] == m {
		l.checkSubnet(m, i, subnet)
	}
}

func (l ledger) checkSubnet(m *machine, i int, subnet netip.Prefix) {
	for bits := subnet.Bits() - 1; bits > 0; bits-- {
		wider := netip.PrefixFrom(subnet.Addr(), bits).Masked()
		if other := l.subnets[wider][0]; other != nil {
			problem := fmt.Sprintf("makes the subnet %s, which lies inside %s of %s", subnet, wider, other)
			place := finding.Place{Field: onInterface(i, "dhcp.ip.netmask")}
			m.findings.Add(place.Warning(problem, "give the machines on one network the same netmask"))
			return
		}
	}
}

func (l ledger) checkBMC(m *machine) {
	if m.Spec.BMCRef == nil {
		return
	}
	place := finding.Place{Field: "bmcRef.name", Value: m.Spec.BMCRef.Name}
	endpoint, exists := l.endpoints[m.scoped(m.Spec.BMCRef.Name)]
	if !exists {
		m.findings.Add(place.Warning("names no Machine of bmc.tinkerbell.org in this namespace", "apply that"))
		return
	}
	if other := l.bmcs.other(endpoint, m); other != nil {
		m.findings.Add(place.Error(fmt.Sprintf("leads to the same BMC as that of %s", other), "give each machine its own BMC's address"))
	}
	address, _ := netip.ParseAddr(endpoint.host) // A name gives the zero Addr.
	// Some BMCs do share their host's address, so this only warns.
	if owner := l.addresses[address][0]; owner != nil {
		problem := fmt.Sprintf("leads to a BMC at the address of %s", owner)
		m.findings.Add(place.Warning(problem, "a BMC usually has an address of its own: check both"))
	}
}
