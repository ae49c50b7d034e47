package clusterfile

import (
	"fmt"
	"net/netip"

	"github.com/ingot/ingot/internal/base/finding"
)

// The ranges of a file that gives none, which are those that EKS Anywhere generates.
const (
	DefaultPodCIDR     = "192.168.0.0/16"
	DefaultServiceCIDR = "10.96.0.0/12"
)

const (
	defaultNodeMask = 24
	// maxNodeMaskGap is kube-controller-manager's limit.
	maxNodeMaskGap = 16
	// smallestServiceRange still holds the tenth address, which kubeadm gives to DNS.
	smallestServiceRange = 28
)

func (c *Cluster) readNetwork(spec object) {
	n := spec.get("clusterNetwork")
	network := n.object(nil, "pods", "services", "nodes", "dns", "cniConfig", "cni")
	var ipv6Pods, ipv6Services *node
	c.PodCIDR, c.At.PodCIDR, ipv6Pods = network.get("pods").cidr(DefaultPodCIDR)
	c.ServiceCIDR, c.At.ServiceCIDR, ipv6Services = network.get("services").cidr(DefaultServiceCIDR)
	if c.PodCIDR.IsValid() && c.ServiceCIDR.IsValid() {
		c.readIPv6(ipv6Pods, ipv6Services)
	}
	if c.ServiceCIDR.Bits() > smallestServiceRange {
		n.report(c.At.ServiceCIDR.Error("has too few addresses for the cluster's own Services", "use a range such as "+DefaultServiceCIDR))
		c.ServiceCIDR = netip.Prefix{}
	}
	if c.PodCIDR.Overlaps(c.ServiceCIDR) {
		n.report(c.At.ServiceCIDR.Error(fmt.Sprintf("overlaps %s %s", c.At.PodCIDR.Field, c.PodCIDR), "give pods and Services separate ranges"))
	}
	if mask, ok := network.get("nodes").object(nil, "cidrMaskSize").get("cidrMaskSize").number(defaultNodeMask, 1, 30); ok {
		if gap := mask - c.PodCIDR.Bits(); c.PodCIDR.IsValid() && (gap < 1 || gap > maxNodeMaskGap) {
			n.report(c.At.PodCIDR.Error(fmt.Sprintf("cannot be split into a /%d for each node", mask),
				fmt.Sprintf("make its prefix 1 to %d bits shorter than %s.nodes.cidrMaskSize", maxNodeMaskGap, n.field)))
		} else {
			c.NodeCIDRMaskSize = mask
		}
	}
	c.ResolvConf = network.get("dns").object(nil, "resolvConf").get("resolvConf").object(nil, "path").get("path").nodePath()
	c.readAddOns(spec, network)
}

// cidr returns the IPv4 range of a cidrBlocks, and the item after it, which is nil or an IPv6 range.
func (n node) cidr(fallback string) (netip.Prefix, finding.Place, *node) {
	blocks := n.object(nil, "cidrBlocks").get("cidrBlocks")
	if blocks.blank() {
		return netip.MustParsePrefix(fallback), blocks.placeShowing(fallback), nil
	}
	items := blocks.items()
	for i := range items {
		items[i].field = blocks.field
	}
	var second *node
	switch {
	case len(items) == 0:
		return netip.Prefix{}, blocks.place(), nil
	case len(items) == 2 && items[1].isIPv6Range():
		second = &items[1]
	case len(items) > 1:
		blocks.fail("has several ranges, and the last is not a second one for IPv6", "give one IPv4 range, and after it one IPv6 range or none")
		return netip.Prefix{}, blocks.place(), nil
	}
	block := items[0]
	prefix, err := netip.ParsePrefix(block.text())
	if err != nil || !prefix.Addr().Is4() || !prefix.Addr().IsGlobalUnicast() {
		fix := "write an address and a prefix length, such as " + fallback
		if prefix.Addr().Is6() {
			fix = "put an IPv4 range such as " + fallback + " first: a cluster cannot have IPv6 alone"
		}
		block.fail("is not a range of IPv4 addresses that a cluster can use", fix)
		return netip.Prefix{}, block.place(), second
	}
	return prefix.Masked(), block.place(), second
}
