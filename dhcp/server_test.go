package dhcp

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestUdhcpcLeasesRenewsAndReleases(t *testing.T) {
	s := newSite(t)
	s.serve(Listen, listedAnswer())
	client := s.machine.Udhcpc("eth0", "-O", "staticroutes", "-V", "PXEClient")
	checkLease(t, client, map[string]string{
		"ip": "192.0.2.7", "mask": "24", "router": "192.0.2.254", "dns": "192.0.2.53 192.0.2.54", "ntpsrv": "192.0.2.123",
		"hostname": "node7", "domain": "example.test", "lease": "3600", "serverid": "192.0.2.1",
		"staticroutes": "203.0.113.0/24 192.0.2.253 0.0.0.0/0 192.0.2.254", "siaddr": "192.0.2.1", "boot_file": "loader",
	})
	signal(t, client, syscall.SIGUSR1)
	client.Await("done: renew")
	if output := client.Output(); !strings.Contains(output, "sending renew to server 192.0.2.1") {
		t.Errorf("udhcpc did not renew by unicast")
	}
	signal(t, client, syscall.SIGUSR2)
	s.await(Released)
}

func signal(t *testing.T, process *netnstest.Process, number syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(process.PID(), number); err != nil {
		t.Fatal(err)
	}
}

func TestUdhcpcDeclinesAnAddressInUse(t *testing.T) {
	s := newSite(t)
	s.plug("192.0.2.7/24")
	s.serve(Listen, listedAnswer())
	s.machine.Udhcpc("eth0", "-a")
	if got := s.await(Declined).Address; got != addr("192.0.2.7") {
		t.Errorf("got a decline of %s, want 192.0.2.7", got)
	}
}

func TestUdhcpcMovesToItsNewAddressAfterANAK(t *testing.T) {
	s := newSite(t)
	moved := make(chan struct{})
	s.serveOn(s.listen(Listen, ourAddress), func(Client) (Answer, bool) {
		select {
		case <-moved:
			return Answer{Lease: Lease{Address: netip.MustParsePrefix("192.0.2.70/24")}}, true
		default:
			return listedAnswer(), true
		}
	})
	client := s.machine.Udhcpc("eth0")
	client.Lease()
	close(moved)
	signal(t, client, syscall.SIGUSR1)
	client.Await("received DHCP NAK")
	client.Await("lease of 192.0.2.70 ")
}

func TestInformGetsSettingsAndNoLease(t *testing.T) {
	s := newSite(t)
	s.serve(Listen, listedAnswer())
	got := s.plug("192.0.2.7/24").UnicastDHCP("192.0.2.7:68", "192.0.2.1:67").Ask(message(inform, holds("192.0.2.7")))
	if got.MessageType() != ack || !got.YourIPAddr.IsUnspecified() || got.DomainName() != "example.test" {
		t.Errorf("want an ACK with a domain and no address:\n%s", got.Summary())
	}
}

// Requests are answered in order, so the first reply shows that those before it got none.
func TestSilence(t *testing.T) {
	for name, listen := range map[string]listenFunc{"reservation": Listen, "proxy": ListenProxy} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.serve(listen, listedAnswer())
			wire, pxe := s.machine.BroadcastDHCP("eth0"), firmware("PXEClient", 7)
			wire.Send(message(discover, pxe, dhcpv4.WithHwAddr(unlistedMAC)).ToBytes())
			wire.Send(message(request, pxe, dhcpv4.WithHwAddr(unlistedMAC), wants("192.0.2.7")).ToBytes())
			wire.Send(message(request, pxe, chooses("192.0.2.2"), wants("192.0.2.99")).ToBytes())
			wire.Send([]byte("not DHCP"))
			wire.Send(nil)
			last := message(discover, pxe)
			if got := wire.Ask(last); got.TransactionID != last.TransactionID {
				t.Errorf("a packet that should get no answer got:\n%s", got.Summary())
			}
		})
	}
}

func TestUdhcpcBehindARelay(t *testing.T) {
	s := newSite(t)
	router := s.plug("192.0.2.254/24")
	far := s.addNetwork(router)
	s.host.Run("ip", "route", "add", "198.51.100.0/24", "via", "192.0.2.254")
	s.serve(Listen, Answer{Lease: Lease{Address: netip.MustParsePrefix("198.51.100.7/24")}})
	// With -a it adds option 82, and with -D it drops replies that do not echo it.
	router.Start("dhcrelay", "-4", "-d", "--no-pid", "-a", "-D", "-id", "other", "-iu", "lan", "192.0.2.1").Await("Socket/fallback")
	checkLease(t, far.Udhcpc("eth0"), map[string]string{"ip": "198.51.100.7", "serverid": "192.0.2.1", "lease": "604800"})
	if got := s.await(Acknowledged).Link; got != addr("198.51.100.1") {
		t.Errorf("got link %s, want the relay's 198.51.100.1", got)
	}
}

func TestRelayIsAnsweredAtItsGatewayAddress(t *testing.T) {
	for name, listen := range map[string]listenFunc{"reservation": Listen, "proxy": ListenProxy} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.serve(listen, listedAnswer())
			gateway := s.plug("192.0.2.254/24").UnicastDHCP("192.0.2.254:67", "192.0.2.1:67")
			s.plug("192.0.2.253/24").UnicastDHCP("192.0.2.253:6767", "192.0.2.1:67").
				Send(message(discover, firmware("PXEClient", 7), via("192.0.2.254"), option(82, 1, 2, 'p', '1')).ToBytes())
			if got, from := gateway.Receive(); string(got.Options[82]) != "\x01\x02p1" || from != "192.0.2.1:67" {
				t.Errorf("want option 82 from 192.0.2.1:67, got from %s:\n%s", from, got.Summary())
			}
		})
	}
}

func TestRepliesComeFromTheChosenAddress(t *testing.T) {
	s := newSite(t)
	s.host.Run("ip", "address", "add", "192.0.2.3/24", "dev", "lan")
	s.serveOn(s.listen(Listen, addr("192.0.2.3")), listing(listedAnswer()))
	wire := s.machine.BroadcastDHCP("eth0")
	for _, broadcast := range []bool{true, false} {
		wire.Send(message(discover, dhcpv4.WithBroadcast(broadcast)).ToBytes())
		if got, from := wire.Receive(); from != "192.0.2.3:67" || got.ServerIdentifier().String() != "192.0.2.3" {
			t.Errorf("with the broadcast flag %t, got server %s from %s; want 192.0.2.3", broadcast, got.ServerIdentifier(), from)
		}
	}
}

func TestServeEndsWhenASocketDies(t *testing.T) {
	s := newSite(t)
	for port, listen := range map[string]listenFunc{"port 67": Listen, "port 4011": ListenProxy} {
		listener := s.listen(listen, ourAddress)
		listener.ports[len(listener.ports)-1].socket.Close()
		err := (&Server{Lookup: listing(listedAnswer())}).Serve(t.Context(), listener)
		if !errors.Is(err, net.ErrClosed) || !strings.Contains(err.Error(), port) {
			t.Errorf("got %v, want an error that names %s", err, port)
		}
	}
}

func TestFullQueueDropsRequestsAndRecovers(t *testing.T) {
	s := newSite(t)
	resume := make(chan struct{})
	s.serveOn(s.listen(Listen, ourAddress), func(client Client) (Answer, bool) {
		select {
		case <-resume:
		case <-t.Context().Done():
		}
		return listing(listedAnswer())(client)
	})
	wire, stranger := s.machine.BroadcastDHCP("eth0"), message(discover, dhcpv4.WithHwAddr(unlistedMAC)).ToBytes()
	netnstest.Await(t, "a dropped request", func() bool {
		for range 200 {
			wire.Send(stranger)
		}
		return len(s.seen()) > 0
	})
	if got := s.seen()[0].Outcome; got != Dropped {
		t.Errorf("got %s, want dropped", got)
	}
	close(resume)
	checkLease(t, s.machine.Udhcpc("eth0"), map[string]string{"ip": "192.0.2.7"})
}

func TestRelaysThatDoNotExistHoldNobodyUp(t *testing.T) {
	s := newSite(t)
	s.serve(Listen, listedAnswer())
	wire := s.machine.BroadcastDHCP("eth0")
	for i := range 20_000 {
		wire.Send(message(discover, dhcpv4.WithGatewayIP(net.IP{192, 0, 2, byte(100 + i%100)})).ToBytes())
	}
	checkLease(t, s.machine.Udhcpc("eth0"), map[string]string{"ip": "192.0.2.7"})
}

func TestLinuxTakesTheAdvertisementAndLearnsNoRoute(t *testing.T) {
	s := newSite(t)
	answer := listedAnswer()
	answer.EndIPv6Wait = true
	s.serve(Listen, answer)
	wire := s.machine.BroadcastDHCP("eth0")
	// The kernel enters an advertisement's sender only if it is well formed.
	netnstest.Await(t, "the advertisement", func() bool {
		wire.Ask(message(discover, fullIPXE))
		return strings.Contains(s.machine.Run("ip", "-6", "neighbour", "show", "nud", "all"), "fe80::c000:201")
	})
	if routes := s.machine.Run("ip", "-6", "route"); strings.Contains(routes, "via") {
		t.Errorf("the machine has learned a route:\n%s", routes)
	}
}
