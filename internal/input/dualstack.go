package input

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// checkDualStack is given the spare machines too, since one may become a node with no further look at the files.
func (c *checker) checkDualStack(machines []*hardware.Machine) {
	if !c.Cluster.IsDualStack() {
		return
	}
	ranges := c.Cluster.IPv6
	var addressed []*hardware.Machine
	for _, m := range machines {
		if m.IPv6Address.IsValid() {
			addressed = append(addressed, m)
		} else if !c.hasFault(m, "ipv6_address") {
			c.findings.Add(ranges.PodsAt.Error("needs an IPv6 address on every node, and the machine at "+c.where(m)+" has none",
				"fill in its ipv6_address, or delete the IPv6 ranges"))
		}
	}
	c.checkIPv6Range(ranges.Pods, ranges.PodsAt, addressed)
	c.checkIPv6Range(ranges.Services, ranges.ServicesAt, addressed)
	if room := 1 << (clusterfile.NodeIPv6MaskSize - ranges.Pods.Bits()); c.nodeCount() > room {
		problem := fmt.Sprintf("has room for %d nodes at a /%d each, and the cluster has %d", room, clusterfile.NodeIPv6MaskSize, c.nodeCount())
		c.findings.Add(ranges.PodsAt.Error(problem, "use a larger range: a smaller number after the slash"))
	}
	c.checkIPv6Routes(addressed)
}

func (c *checker) hasFault(m *hardware.Machine, column string) bool {
	return slices.ContainsFunc(c.findings, func(f finding.Finding) bool {
		return f.File == c.csvPath && f.Line == m.Line && f.Field == column
	})
}

func (c *checker) checkIPv6Range(inner netip.Prefix, at finding.Place, machines []*hardware.Machine) {
	for _, m := range machines {
		if inner.Overlaps(m.IPv6Address) {
			c.findings.Add(at.Error(fmt.Sprintf("overlaps the subnet %s that ipv6_address gives at %s", m.IPv6Address.Masked(), c.where(m)),
				"this range is used only inside the cluster: choose one in fd00::/8 that your network does not use"))
			return
		}
	}
}

// checkIPv6Routes finds what would keep the pod network from carrying IPv6 between nodes.
func (c *checker) checkIPv6Routes(machines []*hardware.Machine) {
	cluster := c.Cluster
	if cluster.CNI == clusterfile.CNICilium && cluster.Cilium.DirectRouting && !cluster.Cilium.IPv6NativeRoutingCIDR.IsValid() {
		c.findings.Add(cluster.At.CNI.Error("has routingMode: direct and no ipv6NativeRoutingCIDR, which the IPv6 ranges need",
			"give the IPv6 range in which your network routes pods' addresses"))
	}
	if cluster.CNI != clusterfile.CNIBridge || c.nodeCount() < 2 {
		return
	}
	for _, m := range machines {
		if first := machines[0]; !first.IPv6Address.Contains(m.IPv6Address.Addr()) || !m.IPv6Address.Contains(first.IPv6Address.Addr()) {
			problem := fmt.Sprintf("the built-in pod network needs all nodes on one IPv6 subnet, and those at %s and %s are not", c.where(first), c.where(m))
			c.findings.Add(cluster.IPv6.PodsAt.Error(problem, "correct their ipv6_address, or use Cilium"))
			return
		}
	}
}
