package clusterfile

import (
	"fmt"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/ipv4"
)

// CNI names a pod network.
type CNI string

// The pod networks that a file or the --cni flag can ask for.
const (
	CNIBridge CNI = "bridge"
	CNICilium CNI = "cilium"
	// CNINone leaves the network to the user.
	CNINone CNI = "none"
)

// AddOns is what is installed into the cluster once it answers.
type AddOns struct {
	CNI CNI
	// Cilium counts only if CNI says so, or does in what AtCreation returns.
	Cilium Cilium
	// LocalStorage asks for a default StorageClass on the nodes' own disks.
	LocalStorage   bool
	LocalStorageAt finding.Place
	// NoMetricsServer leaves `kubectl top` to the user.
	NoMetricsServer bool
	// LoadBalancerAddresses are for Services of that type, and each was written at its LoadBalancerAddressesAt.
	LoadBalancerAddresses   []ipv4.Range
	LoadBalancerAddressesAt []finding.Place
	// Install is in the file's order.
	Install []AddOn
}

// ParseCNI reads the --cni flag. The empty string leaves the choice to the file.
func ParseCNI(name string) (CNI, error) {
	if cni := CNI(name); cni == "" || cni == CNIBridge || cni == CNICilium || cni == CNINone {
		return cni, nil
	}
	return "", fmt.Errorf("--cni %q is not a pod network: use %s, %s or %s", name, CNIBridge, CNICilium, CNINone)
}

// readAddOns is given the Cluster's spec and its clusterNetwork.
func (c *Cluster) readAddOns(spec, network object) {
	fields := spec.get("addOns").object(nil, "localStorage", "metricsServer", "loadBalancer", "install")
	storage := fields.get("localStorage")
	c.LocalStorage, c.LocalStorageAt = storage.flag(), storage.place()
	metrics := fields.get("metricsServer")
	c.NoMetricsServer = metrics.yaml != nil && !metrics.flag()
	c.Install = fields.get("install").addOns()
	c.readCNI(network)
	c.readLoadBalancer(fields.get("loadBalancer").object(nil, "addresses").get("addresses"))
}

func (c *Cluster) readLoadBalancer(addresses node) {
	const maxRanges = 20
	for _, item := range addresses.itemsUpTo(maxRanges, "join neighbours into one range") {
		const fix = "give free addresses on the nodes' subnet, as in 192.168.1.200-192.168.1.220"
		text := item.requiredText(fix)
		if addresses, err := ipv4.ParseRange(text); err == nil {
			c.LoadBalancerAddresses = append(c.LoadBalancerAddresses, addresses)
			c.LoadBalancerAddressesAt = append(c.LoadBalancerAddressesAt, item.place())
		} else if text != "" {
			item.fail(err.Error(), fix)
		}
	}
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
		c.CNI, c.At.CNI = CNICilium, cilium.placeShowing("")
		c.readCilium(cilium)
	}
	if kindnet, ok := config.fields["kindnetd"]; ok {
		kindnet.fail("is not a pod network for bare metal", fix)
	}
}
