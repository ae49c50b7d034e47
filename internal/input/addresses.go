package input

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/ipv4"
)

// checkAddresses checks the cluster's own addresses and ranges against the machines'.
func (c *checker) checkAddresses() {
	cluster := c.Cluster
	endpoint := cluster.ControlPlane.Endpoint
	controlPlane, nodes := c.pools[0].chosen(), c.usable()
	// With no match there is another error, but on one subnet any machine will do for these checks.
	if len(controlPlane) == 0 && len(c.Machines) > 0 && !slices.ContainsFunc(c.Machines, func(m hardware.Machine) bool {
		return m.Address.Masked() != c.Machines[0].Address.Masked()
	}) {
		controlPlane = []*hardware.Machine{&c.Machines[0]}
		nodes = append(nodes, controlPlane...)
	}

	// The user's own balancer may be anywhere, and on any host.
	balanced := cluster.ControlPlane.SkipLoadBalancer
	if m := outside(controlPlane, endpoint); m != nil && !balanced {
		subnet := m.Address.Masked()
		c.findings.Add(cluster.At.Endpoint.Error(fmt.Sprintf("is outside the subnet %s of the control plane machine at %s", subnet, c.where(m)),
			fmt.Sprintf("choose a free address in %s: one that no device has, and that your router's DHCP does not hand out", subnet)))
	}
	if m := outside(controlPlane, cluster.TinkerbellIP); m != nil {
		subnet := m.Address.Masked()
		c.findings.Add(cluster.At.TinkerbellIP.Warning(fmt.Sprintf("is outside the subnet %s of the machine at %s, so that machine's requests to boot from the network would not reach it", subnet, c.where(m)),
			fmt.Sprintf("choose a free address in the same subnet, %s, or set up a DHCP relay", subnet)))
	}
	if !balanced {
		c.checkFree(endpoint, cluster.At.Endpoint)
	}
	c.checkFree(cluster.TinkerbellIP, cluster.At.TinkerbellIP)
	if endpoint.IsValid() && endpoint == cluster.TinkerbellIP {
		c.findings.Add(cluster.At.TinkerbellIP.Error("is also "+cluster.At.Endpoint.Field, "give each a free address of its own"))
	}
	c.checkRange(cluster.PodCIDR, cluster.At.PodCIDR, nodes)
	c.checkRange(cluster.ServiceCIDR, cluster.At.ServiceCIDR, nodes)
	c.checkLoadBalancer(nodes)
	c.checkDualStack(c.usable())

	total := c.nodeCount()
	if cluster.PodCIDR.IsValid() && cluster.NodeCIDRMaskSize != 0 {
		if room := 1 << (cluster.NodeCIDRMaskSize - cluster.PodCIDR.Bits()); total > room {
			c.findings.Add(cluster.At.PodCIDR.Error(fmt.Sprintf("has room for %s at a /%d each, and the cluster has %d", finding.Plural(room, "node"), cluster.NodeCIDRMaskSize, total), "use a larger range: a smaller number after the slash"))
		}
	}
}

func (c *checker) nodeCount() (total int) {
	for _, p := range c.pools {
		total += p.Count
	}
	return total
}

// outside returns the first machine whose subnet lacks a valid address.
func outside(machines []*hardware.Machine, address netip.Addr) *hardware.Machine {
	for _, m := range machines {
		if address.IsValid() && !m.Address.Contains(address) {
			return m
		}
	}
	return nil
}

func (c *checker) checkFree(address netip.Addr, at finding.Place) {
	if use := c.firstUse(ipv4.Range{First: address, Last: address}); address.IsValid() && use != "" {
		c.findings.Add(at.Error("is "+use, "choose an address on the subnet that nothing else has"))
	}
}

// firstUse tells what the rows use one of the addresses for. It is empty if they use none.
func (c *checker) firstUse(addresses ipv4.Range) string {
	for i := range c.Machines {
		var use string
		m := &c.Machines[i]
		var bmc netip.Addr
		if m.BMC != nil {
			bmc, _ = netip.ParseAddr(m.BMC.Host) // It may be a name.
		}
		switch {
		case addresses.Contains(m.Address.Addr()):
			use = "ip_address"
		case addresses.Contains(m.Gateway):
			use = "gateway"
		case slices.ContainsFunc(m.Nameservers, addresses.Contains):
			use = "nameserver"
		case addresses.Contains(bmc):
			use = "bmc_ip"
		case m.Address.IsValid() && (ipv4.Reserved(m.Address, addresses.First) || ipv4.Reserved(m.Address, addresses.Last)):
			use = "first or last address in the subnet"
		default:
			continue
		}
		return fmt.Sprintf("the %s of the machine at %s", use, c.where(m))
	}
	return ""
}

// checkRange finds what the nodes could no longer reach once the cluster routes a range to itself.
func (c *checker) checkRange(inner netip.Prefix, at finding.Place, nodes []*hardware.Machine) {
	const fix = "this range is used only inside the cluster: choose a private one that your network does not use"
	for _, m := range nodes {
		if inner.Overlaps(m.Address) {
			c.findings.Add(at.Error(fmt.Sprintf("overlaps the subnet %s that ip_address and netmask give at %s", m.Address.Masked(), c.where(m)), fix+c.example(nodes)))
			return
		}
	}
	if inner.Contains(c.Cluster.ControlPlane.Endpoint) {
		c.findings.Add(at.Error(fmt.Sprintf("holds %s %s", c.Cluster.At.Endpoint.Field, c.Cluster.ControlPlane.Endpoint), fix+c.example(nodes)))
		return
	}
	for _, m := range nodes {
		if i := slices.IndexFunc(m.Nameservers, inner.Contains); i >= 0 {
			c.findings.Add(at.Warning(fmt.Sprintf("holds the nameserver %s of the machine at %s, which pods may then be unable to reach", m.Nameservers[i], c.where(m)), fix+c.example(nodes)))
			return
		}
	}
}

func (c *checker) example(nodes []*hardware.Machine) string {
	taken := []netip.Prefix{c.Cluster.PodCIDR, c.Cluster.ServiceCIDR}
	for _, m := range nodes {
		taken = append(taken, Networks(*m)...)
	}
	if free := ipv4.FreeRange(taken); free.IsValid() {
		return ", such as " + free.String()
	}
	return ""
}

// Networks returns what a machine must be able to reach: its subnet and its nameservers.
func Networks(m hardware.Machine) []netip.Prefix {
	networks := []netip.Prefix{m.Address.Masked()}
	for _, server := range m.Nameservers {
		networks = append(networks, netip.PrefixFrom(server, server.BitLen()))
	}
	return networks
}
