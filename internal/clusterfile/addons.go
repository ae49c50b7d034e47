package clusterfile

import "fmt"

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
}

// addOnFields are the fields of a Cluster's spec that readAddOns reads, besides clusterNetwork's.
var addOnFields []string

var unusedInCilium = []unusedField{
	{"policyEnforcementMode", "pods' traffic is not denied by default", deniesTraffic},
	{"egressMasqueradeInterfaces", "the setting is ignored", nil},
	{"routingMode", "the setting is ignored", nil},
	{"ipv4NativeRoutingCIDR", "the setting is ignored", nil},
	{"ipv6NativeRoutingCIDR", "the setting is ignored", nil},
	{"cniExclusive", "the setting is ignored", nil},
	{"helmValues", "these values are not applied", setsSecurity},
}

// deniesTraffic takes a misspelt policyEnforcementMode for the strict one.
func deniesTraffic(n node) bool { return n.yaml.Value != "default" && n.yaml.Value != "never" }

// ParseCNI reads the --cni flag. The empty string leaves the choice to the file.
func ParseCNI(name string) (CNI, error) {
	if cni := CNI(name); cni == "" || cni == CNIBridge || cni == CNICilium || cni == CNINone {
		return cni, nil
	}
	return "", fmt.Errorf("--cni %q is not a pod network: use %s, %s or %s", name, CNIBridge, CNICilium, CNINone)
}

// readAddOns is given the Cluster's spec and its clusterNetwork.
func (c *Cluster) readAddOns(_, network object) {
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
		if skip := cilium.object(unusedInCilium, "skipUpgrade").get("skipUpgrade"); skip.flag() {
			c.CNI, c.At.CNI = CNINone, skip.place()
		}
	}
	if kindnet, ok := config.fields["kindnetd"]; ok {
		kindnet.fail("is not a pod network for bare metal", fix)
	}
}
