package dhcp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

// startDnsmasq leases host number 99 of subnet, such as "192.0.2", to the listed machine.
func startDnsmasq(on *netnstest.Namespace, subnet string, args ...string) *netnstest.Process {
	return on.Dnsmasq(append(args, "--no-ping", fmt.Sprintf("--dhcp-range=%s.0,static", subnet), fmt.Sprintf("--dhcp-host=%s,%s.99", listedMAC, subnet))...)
}

// bindings are the ways in which dnsmasq holds port 67.
var bindings = map[string][]string{
	"wildcard":                   nil,
	"bind-interfaces":            {"--bind-interfaces"},
	"bind-dynamic":               {"--bind-dynamic"},
	"bind-interfaces, no device": {"--bind-interfaces", "--interface=lo"},
}

func TestDnsmasqOnAnotherInterfaceIsNotDisturbed(t *testing.T) {
	for name, args := range bindings {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			far := s.addNetwork(s.host)
			s.host.Run("ip", "route", "add", "default", "via", "198.51.100.254")
			startDnsmasq(s.host, "198.51.100", append([]string{"--interface=other"}, args...)...)
			s.serve(Listen, listedAnswer())

			theirs := far.Udhcpc("eth0", "-B")
			checkLease(t, theirs, map[string]string{"ip": "198.51.100.99"})
			if events := s.seen(); len(events) > 0 {
				t.Errorf("heard the other interface: %+v", events)
			}
			checkLease(t, s.machine.Udhcpc("eth0", "-B"), map[string]string{"ip": "192.0.2.7"})
			renewal := s.machine.UnicastDHCP("192.0.2.7:6868", "192.0.2.1:67").Ask(message(request, holds("192.0.2.7")))
			if renewal.MessageType() != ack {
				t.Errorf("a renewal got:\n%s", renewal.Summary())
			}
		})
	}
}

func TestProxyBesideDnsmasq(t *testing.T) {
	t.Run("on another host", func(t *testing.T) {
		s := newSite(t)
		startDnsmasq(s.plug("192.0.2.2/24"), "192.0.2")
		s.serve(ListenProxy, listedAnswer())
		bootThroughProxy(t, s)
	})
	for name, args := range bindings {
		t.Run("on this host, "+name, func(t *testing.T) {
			s := newSite(t)
			args := append([]string{"--interface=lan"}, args...)
			first := startDnsmasq(s.host, "192.0.2", args...)
			s.serve(ListenProxy, listedAnswer())
			first.Stop()
			startDnsmasq(s.host, "192.0.2", args...)
			bootThroughProxy(t, s)
		})
	}
}

// bootThroughProxy takes the steps of UEFI firmware.
func bootThroughProxy(t *testing.T, s *site) {
	wire, uefi := s.machine.BroadcastDHCP("eth0"), firmware("PXEClient", 7)
	lease := wire.Ask(message(discover, uefi))
	proxy, _ := wire.Receive()
	if lease.YourIPAddr.IsUnspecified() {
		lease, proxy = proxy, lease
	}
	if lease.YourIPAddr.String() != "192.0.2.99" || !proxy.YourIPAddr.IsUnspecified() ||
		proxy.MessageType() != offer || proxy.ClassIdentifier() != "PXEClient" {
		t.Fatalf("want dnsmasq's lease and a proxy offer:\n%s%s", lease.Summary(), proxy.Summary())
	}
	granted := wire.Ask(message(request, uefi, wants("192.0.2.99"), chooses(lease.ServerIdentifier().String())))
	if granted.MessageType() != ack || granted.YourIPAddr.String() != "192.0.2.99" {
		t.Fatalf("want dnsmasq's ACK:\n%s", granted.Summary())
	}
	s.machine.Run("ip", "address", "add", "192.0.2.99/24", "dev", "eth0")
	second := s.machine.UnicastDHCP("192.0.2.99:4011", proxy.ServerIPAddr.String()+":4011")
	second.Send(message(request, uefi, holds("192.0.2.99")).ToBytes())
	if got, from := second.Receive(); from != "192.0.2.1:4011" || got.MessageType() != ack || got.BootFileName != "loader" {
		t.Errorf("want the boot file from port 4011, got from %s:\n%s", from, got.Summary())
	}
}

func TestMachineTakesAnotherServersOffer(t *testing.T) {
	s := newSite(t)
	startDnsmasq(s.plug("192.0.2.2/24"), "192.0.2")
	// The sockets keep the requests until the rival has won the race.
	listener := s.listen(Listen, ourAddress)
	checkLease(t, s.machine.Udhcpc("eth0"), map[string]string{"ip": "192.0.2.99"})
	s.serveOn(listener, listing(listedAnswer()))
	if got := s.await(WentElsewhere).Address; got != addr("192.0.2.2") {
		t.Errorf("got the rival %s, want 192.0.2.2", got)
	}
}

func TestListenSaysWhatIsWrong(t *testing.T) {
	s := newSite(t)
	s.host.ListenUDP("0.0.0.0:4011")
	s.host.Do(func() {
		for _, test := range []struct{ name, address, want string }{
			{"lan", "192.0.2.1", "UDP port 4011 of lan"},
			{"absent", "192.0.2.1", `interface "absent"`},
			{"lan", "2001:db8::1", "not an IPv4 address"},
		} {
			if _, err := ListenProxy(test.name, addr(test.address)); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		}
	})
}

func TestWithoutAPacketSocketOffersAreBroadcast(t *testing.T) {
	s := newSite(t)
	listener := s.listen(Listen, ourAddress)
	listener.frames.Close()
	listener.frames = nil
	s.serveOn(listener, listing(listedAnswer()))
	if got := s.machine.BroadcastDHCP("eth0").Ask(message(discover, dhcpv4.WithBroadcast(false))); got.YourIPAddr.String() != "192.0.2.7" {
		t.Errorf("want an offer of 192.0.2.7:\n%s", got.Summary())
	}
}
