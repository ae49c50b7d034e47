package preflight

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestChoiceOfInterface(t *testing.T) {
	const (
		defaultRoute = "route add default via 198.51.100.1"
		unplugged    = "link add eth2 up type veth peer name loose"
	)
	near, far := machines("192.0.2.11/24"), machines("203.0.113.11/24")
	for name, test := range map[string]struct {
		// ip changes a host with eth0 on 198.51.100.0/24 and eth1 on 192.0.2.0/24.
		ip       []string
		request  Request
		want     string
		findings []string
	}{
		"no default route":        {request: Request{Machines: near}, want: "eth1 (192.0.2.2/24)"},
		"default route elsewhere": {ip: []string{defaultRoute}, request: Request{Machines: near}, want: "eth1 (192.0.2.2/24)"},
		"second address of a NIC": {ip: []string{"address add 203.0.113.2/24 dev eth0 label eth0:1"}, request: Request{Machines: far}, want: "eth0 (203.0.113.2/24)"},
		"floating address":        {ip: []string{"address add 192.0.2.9/32 dev eth0"}, request: Request{Machines: near}, want: "eth1 (192.0.2.2/24)"},
		"row without an address":  {request: Request{Machines: append([]hardware.Machine{{}}, near...)}, want: "eth1 (192.0.2.2/24)"},
		"twin without a link":     {ip: []string{unplugged, "address add 192.0.2.3/24 dev eth2"}, request: Request{Machines: near}, want: "eth1 (192.0.2.2/24)"},
		"twin with a link": {
			ip: []string{"address add 192.0.2.3/24 dev eth0"}, request: Request{Machines: near},
			findings: []string{"error: … several interfaces … eth0 (192.0.2.3/24), eth1 (192.0.2.2/24) … --interface"},
		},
		"machines on two NICs": {
			request:  Request{Machines: machines("192.0.2.11/24", "198.51.100.11/24")},
			findings: []string{"error: … several interfaces"},
		},
		"no NIC on the subnet": {
			ip: []string{defaultRoute}, request: Request{Machines: far},
			findings: []string{"error: … 203.0.113.0/24 of machine node1 … eth0 (198.51.100.2/24) … ip address add ADDRESS/24 … relay … --interface"},
		},
		"relay": {
			ip: []string{defaultRoute}, request: Request{Machines: far, Interface: "eth0"}, want: "eth0 (198.51.100.2/24)",
			findings: []string{"warning: … node1 … relay DHCP to 198.51.100.2"},
		},
		"relay with no route back": {
			request: Request{Machines: far, Address: netip.MustParseAddr("198.51.100.2")}, want: "eth0 (198.51.100.2/24)",
			findings: []string{"warning: … relay", "error: route … ip route add 203.0.113.0/24 via ROUTER dev eth0"},
		},
		"some behind a relay": {
			ip: []string{defaultRoute}, request: Request{Machines: machines("203.0.113.11/24", "192.0.2.11/24", "203.0.113.12/24")}, want: "eth1 (192.0.2.2/24)",
			findings: []string{"warning: … node1 (203.0.113.11/24) and 1 more"},
		},
		"no machines, one NIC":   {ip: []string{"address flush dev eth0"}, want: "eth1 (192.0.2.2/24)"},
		"no machines, one link":  {ip: []string{"address flush dev eth0", unplugged, "address add 203.0.113.2/24 dev eth2"}, want: "eth1 (192.0.2.2/24)"},
		"no machines, two NICs":  {ip: []string{defaultRoute}, findings: []string{"error: … eth0 (198.51.100.2/24), eth1 (192.0.2.2/24) … --interface"}},
		"no machines, NIC named": {request: Request{Interface: "eth1"}, want: "eth1 (192.0.2.2/24)"},
		"no machines, loopback":  {request: Request{Interface: "lo"}, want: "lo (127.0.0.1/8)"},
		"no address at all":      {ip: []string{"address flush dev eth0", "address flush dev eth1"}, findings: []string{"error: … no interface has an IPv4 address"}},
		"unknown interface":      {request: Request{Interface: "eth9"}, findings: []string{"error: --interface eth9 … no such … eth0 … eth1"}},
		"bare interface":         {ip: []string{"address flush dev eth1"}, request: Request{Interface: "eth1"}, findings: []string{"error: --interface eth1: has no IPv4 address"}},
		"address named":          {ip: []string{"address add 192.0.2.3/24 dev eth1"}, request: Request{Machines: near, Address: netip.MustParseAddr("192.0.2.3")}, want: "eth1 (192.0.2.3/24)"},
		"foreign address":        {request: Request{Address: netip.MustParseAddr("192.0.2.3")}, findings: []string{"error: --tinkerbell-bootstrap-ip 192.0.2.3 … of this host"}},
		"flags disagree":         {request: Request{Interface: "eth0", Address: netip.MustParseAddr("192.0.2.2")}, findings: []string{"error: --tinkerbell-bootstrap-ip … of eth0"}},
		"down":                   {ip: []string{"link set eth1 down"}, request: Request{Machines: near}, want: "eth1 (192.0.2.2/24)", findings: []string{"error: … ip link set eth1 up"}},
		"no link":                {ip: []string{unplugged, "address add 203.0.113.2/24 dev eth2"}, request: Request{Machines: far}, want: "eth2 (203.0.113.2/24)", findings: []string{"warning: … no link"}},
		"bridge with no guest yet": {
			ip:      []string{unplugged, "link add br0 up type bridge", "link set eth2 master br0", "address add 203.0.113.2/24 dev br0"},
			request: Request{Machines: far}, want: "br0 (203.0.113.2/24)",
		},
		"our own addresses": {
			request: Request{Machines: machines("192.0.2.2/24"), Endpoint: netip.MustParseAddr("198.51.100.2")}, want: "eth1 (192.0.2.2/24)",
			findings: []string{"error: ip_address 192.0.2.2 … node1 … own address", "error: … own address, on eth0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := netnstest.New(t)
			addNIC(t, host, "eth0", "198.51.100.2/24")
			addNIC(t, host, "eth1", "192.0.2.2/24")
			for _, command := range test.ip {
				host.Run("ip", strings.Fields(command)...)
			}
			var got string
			var findings finding.List
			host.Do(func() {
				var chosen *place
				if chosen, findings = choosePlace(test.request); chosen != nil {
					got = chosen.String()
				}
			})
			if got != test.want {
				t.Errorf("chose %q, want %q", got, test.want)
			}
			expect(t, findings, test.findings...)
		})
	}
}
