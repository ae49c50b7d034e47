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
		match  = `match: {macaddress: "` + someMAC + `"}`
		common = `nameservers: {addresses: [192.0.2.53]}, routes: [{to: 0.0.0.0/0, via: 192.0.2.1}]`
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
