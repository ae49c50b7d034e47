package clusterfile

import (
	"fmt"
	"net/netip"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/nic"
)

// NodeIPv6MaskSize is the prefix length of each node's share of the pods' IPv6 range.
const NodeIPv6MaskSize = 64

const (
	examplePodsIPv6, exampleServicesIPv6 = "fd00:10:244::/56", "fd00:10:96::/112"
	// The largest is the limit of kubeadm and of the API server, and the smallest still has the address of DNS.
	largestServicesIPv6, smallestServicesIPv6 = 108, 124
)

// IPv6 is the second ranges of a cluster that has both families. It is zero for one that has only IPv4.
type IPv6 struct {
	Pods, Services     netip.Prefix
	PodsAt, ServicesAt finding.Place
}

// IsDualStack tells whether nodes, pods and Services have IPv6 addresses too.
func (c *Cluster) IsDualStack() bool { return c.IPv6.Pods.IsValid() }

// PodRanges returns the pods' ranges as Kubernetes takes them, with IPv4 first.
func (c *Cluster) PodRanges() []string { return rangeTexts(c.PodCIDR, c.IPv6.Pods) }

// ServiceRanges is PodRanges for Services.
func (c *Cluster) ServiceRanges() []string { return rangeTexts(c.ServiceCIDR, c.IPv6.Services) }

func rangeTexts(ranges ...netip.Prefix) (texts []string) {
	for _, r := range ranges {
		if r.IsValid() {
			texts = append(texts, r.String())
		}
	}
	return texts
}

func (n node) isIPv6Range() bool {
	prefix, err := netip.ParsePrefix(n.text())
	return err == nil && nic.IsIPv6(prefix.Addr()) && prefix.Addr().IsGlobalUnicast()
}

// readIPv6 is given the second items of the two cidrBlocks, which are nil where there is none.
func (c *Cluster) readIPv6(pods, services *node) {
	const alone = "is an IPv6 range, and %s has none"
	switch {
	case pods == nil && services == nil:
	case services == nil:
		pods.fail(fmt.Sprintf(alone, c.At.ServiceCIDR.Field), "add one there after the IPv4 range, such as "+exampleServicesIPv6)
	case pods == nil:
		services.fail(fmt.Sprintf(alone, c.At.PodCIDR.Field), "add one there after the IPv4 range, such as "+examplePodsIPv6)
	default:
		ranges := IPv6{
			Pods:     pods.ipv6Range(NodeIPv6MaskSize-maxNodeMaskGap, NodeIPv6MaskSize-1, examplePodsIPv6),
			Services: services.ipv6Range(largestServicesIPv6, smallestServicesIPv6, exampleServicesIPv6),
			PodsAt:   pods.place(), ServicesAt: services.place(),
		}
		if ranges.Pods.Overlaps(ranges.Services) {
			services.fail(fmt.Sprintf("overlaps %s %s", pods.field, ranges.Pods), "give pods and Services separate ranges")
		} else if ranges.Pods.IsValid() && ranges.Services.IsValid() {
			c.IPv6 = ranges
		}
	}
}

func (n node) ipv6Range(leastBits, mostBits int, example string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(n.text()) // isIPv6Range has seen it.
	if prefix.Bits() < leastBits || prefix.Bits() > mostBits {
		n.fail("is not of a size that Kubernetes can use here", fmt.Sprintf("give it a prefix length from %d to %d, as in %s", leastBits, mostBits, example))
		return netip.Prefix{}
	}
	return prefix.Masked()
}
