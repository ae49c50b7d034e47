package input

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ingot/ingot/workflows"
)

// withColumn gives each row of hardwareCSV a last cell.
func withColumn(csv string, ends ...string) string {
	rows := strings.Fields(csv)
	for i := range rows {
		rows[i] += "," + ends[i] + "\n"
	}
	return strings.Join(rows, "")
}

func TestDualStackPlan(t *testing.T) {
	dual := strings.NewReplacer("0/16]", `0/16, "fd00:a::/56"]`, "0/12]", `0/12, "fd00:b::/112"]`).Replace(clusterYAML(controlPlane, group{2, anyOf("w")}))
	csv := withColumn(hardwareCSV("type=cp", "type=w", "type=w", "type=w", "type=other"), "ipv6_address", "fd00:1::11", "fd00:1::12", "fd00:1::13", "fd00:1::14", "")
	const cilium = "  clusterNetwork:\n    cniConfig: {cilium: {routingMode: direct, ipv4NativeRoutingCIDR: 10.0.0.0/8}}\n"
	for name, test := range map[string]struct{ changes, want []string }{
		"sound":              {},
		"a spare lacks one":  {[]string{"fd00:1::14", ""}, []string{`c.yaml:9: error: spec.clusterNetwork.pods.cidrBlocks "fd00:a::/56": needs an IPv6 address on every node, and the machine at h.csv:5`}},
		"a mistyped address": {[]string{"fd00:1::14", "fd00:1:14"}, []string{"is not an IPv6 address"}},
		"pods on the nodes":  {[]string{"fd00:a::", "fd00:1::"}, []string{"overlaps the subnet fd00:1::/64 that ipv6_address gives at h.csv:2"}},
		"Services on them":   {[]string{"fd00:b::", "fd00:1::"}, []string{`services.cidrBlocks "fd00:1::/112": overlaps the subnet`}},
		"Services on pods":   {[]string{"fd00:b::", "fd00:a::"}, []string{"overlaps spec.clusterNetwork.pods.cidrBlocks fd00:a::/56"}},
		"only pods":          {[]string{`, "fd00:b::/112"`, ""}, []string{"and spec.clusterNetwork.services.cidrBlocks has none"}},
		"only Services":      {[]string{`, "fd00:a::/56"`, ""}, []string{"and spec.clusterNetwork.pods.cidrBlocks has none"}},
		"IPv6 alone":         {[]string{"10.244.0.0/16, ", ""}, []string{"cannot have IPv6 alone"}},
		"IPv6 first":         {[]string{`10.244.0.0/16, "fd00:a::/56"`, `"fd00:a::/56", 10.244.0.0/16`}, []string{"and after it one IPv6 range"}},
		"one subnet of pods": {[]string{"/56", "/64"}, []string{"from 48 to 63"}},
		"too few subnets":    {[]string{"/56", "/63"}, []string{"has room for 2 nodes at a /64 each, and the cluster has 3"}},
		"too many Services":  {[]string{"/112", "/64"}, []string{"from 108 to 124"}},
		"two subnets":        {[]string{"fd00:1::13", "fd00:2::13"}, []string{"all nodes on one IPv6 subnet, and those at h.csv:2 and h.csv:4"}},
		"Cilium's routes":    {[]string{"  clusterNetwork:\n", cilium}, []string{"no ipv6NativeRoutingCIDR"}},
	} {
		t.Run(name, func(t *testing.T) {
			change := strings.NewReplacer(test.changes...).Replace
			expect(t, change(dual), change(csv), test.want...)
		})
	}
	writeFiles(t, dual, csv)
	in, _ := Load("c.yaml", "h.csv", Options{})
	if got := fmt.Sprint(in.CheckBottlerocket(in.Cluster.ControlPlane.NodeGroup)); !strings.Contains(got, "kubelet takes only one address") {
		t.Errorf("on Bottlerocket: got %s", got)
	}
}

func TestWhatCannotSetUpALinkIsRefused(t *testing.T) {
	template := func(action string) string {
		return "\n  templateOverride: |\n    tasks: [{name: t, worker: '{{.device_1}}', actions: [{name: a, image: image2disk, environment: {IMG_URL: /a.img, DEST_DISK: /dev/sda}}, " + action + "]}]"
	}
	write := func(source string) string {
		return template("{name: b, image: writefile, environment: {DEST_DISK: /dev/sda2, FS_TYPE: ext4, DEST_PATH: /n, UID: '0', GID: '0', MODE: '0600', DIRMODE: '0755', " + source + "}}")
	}
	for column, cell := range map[string]string{"bond_macs": "02:00:00:00:01:00", "mtu": "9000", "ipv6_address": "fd00:1::11"} {
		for settings, isRefused := range map[string]bool{
			write("CONTENTS: dhcp"):                          true,
			write("CONTENTS: active-backup 9000 FD00:1::11"): false,
			write("STATIC_NETPLAN: 'true'"):                  false,
			template("{name: b, image: nocloud-seed}"):       false,
		} {
			writeFiles(t, clusterYAML(group{1, controlPlane.selector + settings}), withColumn(hardwareCSV("type=cp"), column, cell))
			_, findings := Load("c.yaml", "h.csv", Options{Preview: workflows.Preview})
			if got := fmt.Sprint(findings); strings.Contains(got, "does not set up the "+column[:3]) != isRefused {
				t.Errorf("%s with %s: got %s, want refused to be %t", column, settings, got, isRefused)
			}
		}
		in, _ := Load("c.yaml", "h.csv", Options{})
		if got := fmt.Sprint(in.CheckBottlerocket(in.Cluster.ControlPlane.NodeGroup)); !strings.Contains(got, "h.csv:2: error: "+column[:3]) {
			t.Errorf("%s on Bottlerocket: got %s", column, got)
		}
	}
}
