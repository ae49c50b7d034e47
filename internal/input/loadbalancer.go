package input

import (
	"cmp"
	"fmt"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// checkLoadBalancer holds the addresses of Services to the subnet of the nodes, one of which has to answer for each.
func (c *checker) checkLoadBalancer(nodes []*hardware.Machine) {
	cluster := c.Cluster
	for i, addresses := range cluster.LoadBalancerAddresses {
		const fix = "choose addresses that no device has, and that your router's DHCP does not hand out"
		at := cluster.LoadBalancerAddressesAt[i]
		stranger := cmp.Or(outside(nodes, addresses.First), outside(nodes, addresses.Last))
		switch taken := c.firstUse(addresses); {
		case cluster.CNI != clusterfile.CNIBridge:
			c.findings.Add(at.Error("is only for the built-in pod network", "delete it, and use that network's own balancer, or another"))
		case cluster.SkipServiceLoadBalancer:
			c.findings.Add(at.Error("would not be used, since the datacenter sets skipLoadBalancerDeployment", "delete one of the two"))
		case stranger != nil:
			c.findings.Add(at.Error(fmt.Sprintf("is not within the subnet %s of the machine at %s", stranger.Address.Masked(), c.where(stranger)), fix))
		case addresses.Contains(cluster.ControlPlane.Endpoint):
			c.findings.Add(at.Error("holds "+cluster.At.Endpoint.Field, fix))
		case addresses.Contains(cluster.TinkerbellIP):
			c.findings.Add(at.Error("holds "+cluster.At.TinkerbellIP.Field, fix))
		case taken != "":
			c.findings.Add(at.Error("holds "+taken, fix))
		}
	}
}
