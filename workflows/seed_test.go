package workflows

import (
	"net"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func TestSeed(t *testing.T) {
	const (
		match     = `match: {macaddress: "` + someMAC + `"}`
		common    = `nameservers: {addresses: [192.0.2.53]}, routes: [{to: 0.0.0.0/0, via: 192.0.2.1}]`
		otherPort = "02:00:00:00:00:77"
		bond      = `ethernets: {port0: {` + match + `, optional: true}, port1: {match: {macaddress: "` + otherPort + `"}, optional: true}}` +
			"\nbonds: {bond0: {interfaces: [port0, port1], macaddress: \"" + someMAC + `", `
	)
	for name, test := range map[string]struct {
		change              func(*tinkv1.DHCP)
		extra, want, refuse string
	}{
		"the endpoint is the node's own address": {
			extra: "192.0.2.10", want: `ethernets: {mainif: {` + match + `, addresses: [192.0.2.10/24], ` + common + `}}`,
		},
		"a VLAN with an extra address": {
			change: func(d *tinkv1.DHCP) { d.VLANID = "30" }, extra: "192.0.2.200",
			want: `ethernets: {mainif: {` + match + `, set-name: mainif}}` +
				"\nvlans: {vlan30: {id: 30, link: mainif, addresses: [192.0.2.10/24, 192.0.2.200/32], " + common + `}}`,
		},
		"a static route, and a gateway outside the subnet": {
			change: func(d *tinkv1.DHCP) {
				d.IP.Gateway, d.NameServers = "198.51.100.1", nil
				d.ClasslessStaticRoutes = []tinkv1.ClasslessStaticRoute{{DestinationDescriptor: "10.0.0.0/8", Router: "192.0.2.2"}}
			},
			want: `ethernets: {mainif: {` + match + `, addresses: [192.0.2.10/24],
  routes: [{to: 10.0.0.0/8, via: 192.0.2.2}, {to: 0.0.0.0/0, via: 198.51.100.1, on-link: true}]}}`,
		},
		"no address": {
			change: func(d *tinkv1.DHCP) { d.IP, d.NameServers, d.TimeServers = nil, nil, []string{"ntp.example.com"} },
			want:   `ethernets: {mainif: {` + match + `, dhcp4: true, dhcp-identifier: mac}}`,
		},
		"a bond with the endpoint and IPv6": {
			change: func(d *tinkv1.DHCP) {
				d.OtherPorts, d.BondMode, d.NameServers = []string{otherPort}, "active-backup", nil
				d.IPv6 = &tinkv1.IPv6{Address: "fd00:1::10/64", Gateway: "fe80::1"}
			},
			extra: "192.0.2.200",
			want: bond + `parameters: {mode: active-backup, mii-monitor-interval: 100, gratuitous-arp: 3}, accept-ra: false,
  addresses: [192.0.2.10/24, 192.0.2.200/32, "fd00:1::10/64"], routes: [{to: 0.0.0.0/0, via: 192.0.2.1}, {to: "::/0", via: "fe80::1"}]}}`,
		},
		"a VLAN on a bond, with an MTU": {
			change: func(d *tinkv1.DHCP) {
				d.OtherPorts, d.BondMode, d.VLANID, d.MTU = []string{otherPort}, "802.3ad", "30", 9000
			},
			want: bond + `mtu: 9000, parameters: {mode: 802.3ad, mii-monitor-interval: 100, lacp-rate: fast, transmit-hash-policy: layer3+4}}}` +
				"\nvlans: {vlan30: {id: 30, link: bond0, mtu: 9000, addresses: [192.0.2.10/24], " + common + `}}`,
		},
		"a bond of one port":  {change: func(d *tinkv1.DHCP) { d.BondMode = "802.3ad" }, refuse: "dhcp.bond_mode"},
		"an MTU too small":    {change: func(d *tinkv1.DHCP) { d.MTU, d.IPv6 = 1000, &tinkv1.IPv6{Address: "fd00:1::10"} }, refuse: "too small for IPv6"},
		"a bad extra address": {extra: "api.example", refuse: "EXTRA_ADDRESS"},
	} {
		t.Run(name, func(t *testing.T) {
			dhcp := &tinkv1.DHCP{
				MAC: someMAC, Hostname: "007", NameServers: []string{"192.0.2.53"},
				IP: &tinkv1.IP{Address: "192.0.2.10", Netmask: "255.255.255.0", Gateway: "192.0.2.1"},
			}
			if test.change != nil {
				test.change(dhcp)
			}
			hardware := &tinkv1.Hardware{Spec: tinkv1.HardwareSpec{Interfaces: []tinkv1.Interface{{}, {DHCP: dhcp}}}}
			if dhcp.BondMode != "" {
				// A bond is the same whichever of its ports has booted.
				hardware.Status.BootPort = otherPort
			}
			seed, err := noCloudSeed(hardware, net.HardwareAddr{2, 0, 0, 0, 0, 10}, "install-1", test.extra)
			if test.refuse != "" {
				if err == nil || !strings.Contains(err.Error(), test.refuse) {
					t.Errorf("got %v, want %q", err, test.refuse)
				}
				return
			}
			must(t, err)
			sameYAML(t, seed.NetworkConfig, "version: 2\n"+test.want)
			metaData := `instance-id: install-1, hostname: "007", local-hostname: "007"`
			if dhcp.IP != nil {
				metaData += ", local-ipv4: 192.0.2.10"
			}
			sameYAML(t, seed.MetaData, "{"+metaData+"}")
		})
	}
}

func sameYAML(t *testing.T, gotText []byte, wantText string) {
	t.Helper()
	var got, want any
	must(t, yaml.Unmarshal(gotText, &got))
	must(t, yaml.Unmarshal([]byte(wantText), &want))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
