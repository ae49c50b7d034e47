package preflight

import (
	"net"
	"strings"
	"testing"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/netboot/boots"
)

// networkOf runs Network on a host's interfaces. Ports and firewall are read on
// other goroutines, and so in the test's own namespace, which is empty.
func networkOf(t *testing.T, host *netnstest.Namespace, request Request) (plan Plan, findings finding.List) {
	host.Do(func() { plan, findings = Network(t.Context(), request) })
	return plan, findings
}

func TestChoiceOfMode(t *testing.T) {
	const (
		pool   = "--dhcp-range=192.0.2.120,192.0.2.200 "
		static = "--dhcp-range=192.0.2.0,static "
		router = "192.0.2.1 (MAC 02:00:00:00:00:aa)"
	)
	for name, test := range map[string]struct {
		dnsmasq     string
		noMachines  bool
		asked, want boots.Mode
		why         string
		findings    []string
	}{
		"alone":                  {want: boots.Reservation, why: "no DHCP server"},
		"pool":                   {dnsmasq: pool + "--no-ping", want: boots.Proxy, why: router},
		"pool that pings first":  {dnsmasq: pool, want: boots.Proxy, why: router},
		"low pool that pings":    {dnsmasq: "--dhcp-range=192.0.2.20,192.0.2.40", want: boots.Proxy, why: router},
		"pool, no machines":      {dnsmasq: pool, noMachines: true, want: boots.Proxy, why: router},
		"second machine known":   {dnsmasq: static + "--dhcp-host=02:00:00:00:00:02,192.0.2.12", want: boots.Proxy, why: router},
		"only strangers known":   {dnsmasq: static + "--dhcp-host=02:00:00:00:00:77,192.0.2.77", want: boots.Reservation, why: "no DHCP server"},
		"our machines ignored":   {dnsmasq: pool + "--no-ping --dhcp-host=02:00:00:00:00:01,ignore --dhcp-host=02:00:00:00:00:02,ignore", want: boots.Reservation, why: router + " offers the machines no address"},
		"ignored, and it pings":  {dnsmasq: pool + "--dhcp-host=02:00:00:00:00:01,ignore --dhcp-host=02:00:00:00:00:02,ignore", want: boots.Reservation},
		"another proxy":          {dnsmasq: "--dhcp-range=192.0.2.0,proxy --pxe-service=X86-64_EFI,boot,boot", want: boots.Reservation, findings: []string{"warning: … " + router + " also offers the machines a netboot"}},
		"reservation and a pool": {dnsmasq: pool, asked: boots.Reservation, want: boots.Reservation, findings: []string{"warning: … " + router + " … --dhcp-mode proxy"}},
		"proxy and a pool":       {dnsmasq: pool, asked: boots.Proxy, want: boots.Proxy, why: "as asked, beside the DHCP server at " + router},
		"proxy alone":            {asked: boots.Proxy, want: boots.Proxy, findings: []string{"warning: … no server on eth0 … --dhcp-mode reservation"}},
		"off":                    {dnsmasq: pool + "--dhcp-boot=ours.efi", asked: boots.Off, want: boots.Off, why: "as asked"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host, other := netnstest.New(t), netnstest.New(t)
			netnstest.Connect(
				netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.2/24"},
				netnstest.Port{In: other, Name: "eth0", Address: "192.0.2.1/24", MAC: "02:00:00:00:00:aa"})
			var dnsmasq *netnstest.Process
			if test.dnsmasq != "" {
				dnsmasq = other.Dnsmasq(strings.Fields(test.dnsmasq)...)
			}
			request := Request{Mode: test.asked, Endpoint: endpoint}
			if !test.noMachines {
				request.Machines = machines("192.0.2.11/24", "192.0.2.12/24")
			}
			plan, findings := networkOf(t, host, request)
			expect(t, findings, test.findings...)
			if plan.Network.Mode != test.want || !matches(plan.Why, "eth0 … 192.0.2.2 … "+string(test.want)+" … "+test.why) {
				t.Errorf("got mode %s (%s), want %s (%s)", plan.Network.Mode, plan.Why, test.want, test.why)
			}
			if dnsmasq != nil && strings.Contains(dnsmasq.Output(), "DHCPREQUEST") {
				t.Error("the probe asked for a lease")
			}
		})
	}
}

func TestTheProbeHasTheMachinesArchitecture(t *testing.T) {
	for listed, file := range map[string]string{hardware.ArchX86_64: "x64.efi", hardware.ArchAArch64: "aa64.efi"} {
		t.Run(listed, func(t *testing.T) {
			t.Parallel()
			host, other := netnstest.New(t), netnstest.New(t)
			netnstest.Connect(
				netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.2/24"},
				netnstest.Port{In: other, Name: "eth0", Address: "192.0.2.1/24"})
			other.Dnsmasq("--dhcp-range=192.0.2.120,192.0.2.200", "--no-ping",
				"--dhcp-match=set:x86,option:client-arch,7", "--dhcp-boot=tag:x86,x64.efi",
				"--dhcp-match=set:arm,option:client-arch,11", "--dhcp-boot=tag:arm,aa64.efi")
			request := Request{Machines: machines("192.0.2.11/24")}
			request.Machines[0].Arch = listed
			_, findings := networkOf(t, host, request)
			expect(t, findings, "warning: … also offers the machines a netboot … "+file)
		})
	}
}

func TestServerOnOurSideOfARelayDoesNotCount(t *testing.T) {
	host, router := netnstest.New(t), netnstest.New(t)
	netnstest.Connect(netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.2/24"}, netnstest.Port{In: router, Name: "eth0", Address: "192.0.2.1/24"})
	host.Run("ip", "route", "add", "203.0.113.0/24", "via", "192.0.2.1")
	router.Dnsmasq("--dhcp-range=192.0.2.120,192.0.2.200", "--no-ping")
	plan, findings := networkOf(t, host, Request{Machines: machines("203.0.113.11/24"), Interface: "eth0"})
	expect(t, findings, "warning: … relay")
	if plan.Network.Mode != boots.Reservation || !strings.Contains(plan.Why, "relay") {
		t.Errorf("got %+v, want reservation because of the relay", plan)
	}
}

func TestEndpoint(t *testing.T) {
	const own, stranger = "02:00:00:00:00:01", "02:00:00:00:00:bb"
	for name, test := range map[string]struct {
		holders, want []string
		resuming      bool
	}{
		"free":                    {},
		"our own machine":         {[]string{own}, nil, true},
		"a cluster with no state": {[]string{own}, []string{"error: endpoint … " + own + " … seems to run a cluster … switch the machine off"}, false},
		"a stranger":              {[]string{stranger}, []string{"error: endpoint … " + stranger + " answers … free address"}, false},
		"both":                    {[]string{own, stranger}, []string{"warning: endpoint … " + stranger + " answers"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host, lan := netnstest.New(t), netnstest.NewSwitch(t)
			lan.Plug(netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.2/24"})
			for _, mac := range test.holders {
				lan.Plug(netnstest.Port{In: netnstest.New(t), Name: "eth0", Address: endpoint.String() + "/24", MAC: mac})
			}
			listed := machines("192.0.2.11/24")
			_, findings := networkOf(t, host, Request{
				Machines: listed, Endpoint: endpoint, EndpointAt: finding.Place{Field: "endpoint"}, OwnMACs: []net.HardwareAddr{listed[0].MAC},
				Resuming: test.resuming,
			})
			expect(t, findings, test.want...)
		})
	}
}
