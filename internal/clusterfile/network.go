package clusterfile

import (
	"fmt"
	"net/netip"

	"github.com/ingot/ingot/internal/finding"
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

// ParseCNI reads the --cni flag. The empty string leaves the choice to the file.
func ParseCNI(name string) (CNI, error) {
	if cni := CNI(name); cni == "" || cni == CNIBridge || cni == CNICilium {
		return cni, nil
	}
	return "", fmt.Errorf("--cni %q is not a pod network: use %s or %s", name, CNIBridge, CNICilium)
}

func (c *Cluster) readNetwork(n node) {
	network := n.object(unusedInNetwork, "pods", "services", "nodes", "cniConfig", "cni")
	c.PodCIDR, c.At.PodCIDR = network.get("pods").cidr(DefaultPodCIDR)
	c.ServiceCIDR, c.At.ServiceCIDR = network.get("services").cidr(DefaultServiceCIDR)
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
	c.readCNI(network)
}

func (n node) cidr(fallback string) (netip.Prefix, finding.Place) {
	blocks := n.object(nil, "cidrBlocks").get("cidrBlocks")
	if blocks.blank() {
		return netip.MustParsePrefix(fallback), blocks.placeShowing(fallback)
	}
	items := blocks.items()
	if len(items) != 1 {
		if items != nil {
			blocks.fail("has several ranges, and must have one", "keep one IPv4 range")
		}
		return netip.Prefix{}, blocks.place()
	}
	block := items[0]
	block.field = blocks.field
	prefix, err := netip.ParsePrefix(block.text())
	if err != nil || !prefix.Addr().Is4() || !prefix.Addr().IsGlobalUnicast() {
		block.fail("is not a range of IPv4 addresses that a cluster can use", "write an address and a prefix length, such as "+fallback)
		return netip.Prefix{}, block.place()
	}
	return prefix.Masked(), block.place()
}

func (c *Cluster) readCNI(network object) {
	const fix = "delete it, and Ingot sets up its built-in network between pods"
	config := network.get("cniConfig").object(nil, "cilium", "kindnetd")
	c.CNI, c.At.CNI = CNIBridge, config.place()
	old := network.get("cni")
	switch old.text() {
	case "":
	case "cilium", "cilium-enterprise":
		c.CNI, c.At.CNI = CNICilium, old.place()
	default:
		old.fail("is not a pod network for bare metal", fix)
	}
	if cilium, ok := config.fields["cilium"]; ok {
		cilium.object(unusedInCilium)
		c.CNI, c.At.CNI = CNICilium, cilium.placeShowing("")
	}
	if kindnet, ok := config.fields["kindnetd"]; ok {
		kindnet.fail("is not a pod network for bare metal", fix)
	}
}
