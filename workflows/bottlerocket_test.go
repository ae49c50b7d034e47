package workflows

import (
	"net"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func TestBottlerocketSeed(t *testing.T) {
	const (
		userData = "settings.motd = 'hello'\n"
		withDNS  = userData + "settings.dns.name-servers = ['192.0.2.53']\n"
		ownDNS   = "settings.dns.name-servers = ['192.0.2.54']\nsettings.boot.kernel-parameters.console = ['ttyS1,115200n8']\n"
		byMAC    = "['" + someMAC + "']\nprimary = true\n"
		address  = "static4.addresses = ['192.0.2.10/24']\n"
		gateway  = "route = [{to = 'default', via = '192.0.2.1'}]\n"
	)
	onVLAN := func(d *tinkv1.DHCP) { d.VLANID = "30" }
	for name, test := range map[string]struct {
		change                          func(*tinkv1.DHCP)
		userData, extra, parent         string
		wantNet, wantUserData, wantBoot string
		refuse                          string
	}{
		"an extra address": {
			userData: userData, extra: "192.0.2.200", parent: "eno1", wantUserData: withDNS, wantBoot: "kernel {}\x00",
			wantNet: byMAC + "static4.addresses = ['192.0.2.10/24', '192.0.2.200/32']\n" + gateway,
		},
		"an MTU": {change: func(d *tinkv1.DHCP) { d.MTU = 9000 }, userData: userData, refuse: "does not set up on Bottlerocket"},
		"a VLAN, and the user's own name servers and console": {
			change: onVLAN, userData: ownDNS, parent: "eno1", wantUserData: ownDNS, wantBoot: "kernel {\n  console = \"ttyS1,115200n8\"\n}",
			wantNet: "[vlan30]\nkind = 'vlan'\ndevice = 'eno1'\nid = 30\nprimary = true\n" + address + gateway,
		},
		"static routes, and a gateway outside the subnet": {
			change: func(d *tinkv1.DHCP) {
				d.IP.Gateway, d.NameServers = "198.51.100.1", nil
				d.ClasslessStaticRoutes = []tinkv1.ClasslessStaticRoute{
					{DestinationDescriptor: "10.0.0.0/8", Router: "192.0.2.2"}, {DestinationDescriptor: "203.0.113.0/24", Router: "0.0.0.0"},
				}
			},
			userData: userData, wantUserData: userData,
			wantNet: byMAC + address + `route = [{to = '10.0.0.0/8', via = '192.0.2.2'}, {to = '203.0.113.0/24'},
				{to = '198.51.100.1/32'}, {to = 'default', via = '198.51.100.1'}]`,
		},
		"a VLAN without the NIC's name": {change: onVLAN, userData: userData, refuse: "IFNAME"},
		"no user data":                  {refuse: "no settings table"},
		"cloud-init's user data":        {userData: "#cloud-config\nSECRET: a\n", refuse: "not TOML on line 2"},
		"a parameter that is no list":   {userData: "settings.boot.kernel-parameters.a = 'b'", refuse: "a list of strings"},
	} {
		t.Run(name, func(t *testing.T) {
			dhcp := &tinkv1.DHCP{
				MAC: someMAC, NameServers: []string{"192.0.2.53"},
				IP: &tinkv1.IP{Address: "192.0.2.10", Netmask: "255.255.255.0", Gateway: "192.0.2.1"},
			}
			if test.change != nil {
				test.change(dhcp)
			}
			hardware := &tinkv1.Hardware{Spec: tinkv1.HardwareSpec{Interfaces: []tinkv1.Interface{{DHCP: dhcp}}, UserData: &test.userData}}
			seed, err := bottlerocketSeed(hardware, net.HardwareAddr{2, 0, 0, 0, 0, 10}, test.extra, test.parent)
			if test.refuse != "" {
				if err == nil || !strings.Contains(err.Error(), test.refuse) || strings.Contains(err.Error(), "SECRET") {
					t.Errorf("got %v, want %q", err, test.refuse)
				}
				return
			}
			must(t, err)
			sameTOML(t, seed.NetworkConfig, "version = 3\n"+test.wantNet)
			sameTOML(t, seed.UserData, test.wantUserData)
			if !strings.HasPrefix(string(seed.BootConfig), test.wantBoot) {
				t.Errorf("bootconfig.data is %q, want %q first", seed.BootConfig, test.wantBoot)
			}
		})
	}
}

func sameTOML(t *testing.T, gotText []byte, wantText string) {
	t.Helper()
	var got, want map[string]any
	must(t, toml.Unmarshal(gotText, &got))
	must(t, toml.Unmarshal([]byte(wantText), &want))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
