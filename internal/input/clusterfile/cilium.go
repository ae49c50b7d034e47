package clusterfile

import (
	"net/netip"
	"slices"
	"strings"
)

// Cilium is what cniConfig.cilium says. The zero value asks for the defaults.
type Cilium struct {
	// Chart's Source and Version may be empty. Its Values are helmValues, and with those the other fields are zero.
	Chart
	PolicyEnforcementMode, EgressMasqueradeInterfaces string
	DirectRouting                                     bool
	IPv4NativeRoutingCIDR, IPv6NativeRoutingCIDR      netip.Prefix
	// SharesCNIFolder is cniExclusive: false.
	SharesCNIFolder bool
	// SkipUpgrade has Cilium installed when the cluster is made, and leaves the pod network to the user from then on.
	SkipUpgrade bool
}

var (
	ciliumSettings    = []string{"policyEnforcementMode", "egressMasqueradeInterfaces", "routingMode", "ipv4NativeRoutingCIDR", "ipv6NativeRoutingCIDR", "cniExclusive"}
	ciliumChartFields = []string{"helmValues", "chart", "repository", "version"}
)

func (c *Cluster) readCilium(n node) {
	fields := n.object(nil, slices.Concat(ciliumSettings, ciliumChartFields, []string{"skipUpgrade"})...)
	if skip := fields.get("skipUpgrade"); skip.flag() {
		c.CNI, c.At.CNI, c.Cilium.SkipUpgrade = CNINone, skip.place(), true
	}
	c.Cilium.Chart = fields.chartSource("cilium")
	if values := fields.get("helmValues").helmValues(); len(values) > 0 {
		c.Cilium.Values = []Values{values}
		fields.reportOverruled()
		return
	}
	c.Cilium.PolicyEnforcementMode = fields.get("policyEnforcementMode").choice("default", "always", "never")
	c.Cilium.EgressMasqueradeInterfaces = fields.get("egressMasqueradeInterfaces").text()
	c.Cilium.DirectRouting = fields.get("routingMode").choice("default", "overlay", "direct") == "direct"
	ipv4 := fields.get("ipv4NativeRoutingCIDR")
	if c.Cilium.DirectRouting && ipv4.blank() {
		ipv4.fail("is missing, and routingMode: direct needs it", "give the range in which your network routes pods' addresses")
	}
	c.Cilium.IPv4NativeRoutingCIDR = ipv4.rangeLike("10.0.0.0/8")
	c.Cilium.IPv6NativeRoutingCIDR = fields.get("ipv6NativeRoutingCIDR").rangeLike("fd00::/48")
	exclusive := fields.get("cniExclusive")
	c.Cilium.SharesCNIFolder = exclusive.yaml != nil && !exclusive.flag()
}

// AtCreation returns the cluster with the pod network that it starts with.
func (c *Cluster) AtCreation() *Cluster {
	// A choice of pod network overrides all that the file says of one.
	if !c.Cilium.SkipUpgrade || c.Choices.CNI != "" {
		return c
	}
	first := *c
	first.CNI = CNICilium
	return &first
}

// reportOverruled reports the settings that helmValues makes void.
func (o object) reportOverruled() {
	const problem, fix = "is ignored, since helmValues is set", "say it in helmValues, and delete it here"
	for _, name := range ciliumSettings {
		field := o.get(name)
		switch at := field.placeShowing(""); {
		case field.yaml == nil:
		case name == "policyEnforcementMode" && field.yaml.Value != "default" && field.yaml.Value != "never":
			field.report(at.Error(problem+", which may be less safe than the file asks", fix))
		default:
			field.report(at.Warning(problem, fix))
		}
	}
}

func (n node) choice(allowed ...string) string {
	text := n.text()
	if text != "" && !slices.Contains(allowed, text) {
		n.fail("is not a value that this field allows", "use "+strings.Join(allowed, ", "))
		return ""
	}
	return text
}

// rangeLike reads a range of the example's address family.
func (n node) rangeLike(example string) netip.Prefix {
	text := n.text()
	prefix, err := netip.ParsePrefix(text)
	if text != "" && (err != nil || prefix.Addr().Is4() != netip.MustParsePrefix(example).Addr().Is4()) {
		n.fail("is not a range that this field allows", "write an address and a prefix length, such as "+example)
		return netip.Prefix{}
	}
	return prefix.Masked()
}
