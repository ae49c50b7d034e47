package boots

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestReadinessMetricsAndImages(t *testing.T) {
	s := newSite(t, Reservation)
	var ready atomic.Bool
	s.Ready = ready.Load
	s.Images = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
	s.connect("192.0.2.7/24").serve()
	if got := fetch(s.machine, ourURL+"/readyz", "--write-out", "%{http_code}"); got != "503" {
		t.Errorf("got %q before the index is full, want 503", got)
	}
	ready.Store(true)
	checkHolds(t, fetch(s.host, "http://127.0.0.1:7171/readyz"), "ok")
	if got := fetch(s.machine, ourURL+"/images/a/b"); got != "/a/b" {
		t.Errorf("the images' handler saw %q, want /a/b", got)
	}
	fetch(s.machine, bootURL(s.machine.BroadcastDHCP("eth0").Ask(uefi.discovers())))
	s.awaitNews("dhcp offered")
	s.awaitNews("loader reached")
	checkHolds(t, fetch(s.machine, ourURL+"/metrics"),
		"# TYPE ingot_dhcp_requests_total counter\n", `ingot_dhcp_requests_total{outcome="offered"} 1`+"\n",
		`ingot_dhcp_requests_total{outcome="dropped"} 0`+"\n", `ingot_tftp_requests_total{outcome="sent"} 1`+"\n",
		`ingot_http_requests_total{code="503"} 1`+"\n", "ingot_listed_nics 1\n", "go_goroutines ")
}

func TestDeathOfAListenerEndsServeAndFreesTheRest(t *testing.T) {
	s := newSite(t, Proxy).connect("")
	for _, test := range []struct {
		want string
		kill func(*Services)
	}{
		{"read from UDP port", func(services *Services) { services.dhcp.Close() }},
		{"192.0.2.1:69: use of closed", func(services *Services) { services.tftp.Close() }},
		{"serve boot files", func(services *Services) { services.http[0].Close() }},
		{"interface lan does not have the address 192.0.2.1", func(*Services) { s.host.Run("ip", "address", "flush", "dev", "lan") }},
	} {
		services := s.listen()
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		test.kill(services)
		checkHolds(t, fmt.Sprint(services.Serve(ctx)), test.want)
		stop()
	}
	// These do not share a port.
	for _, port := range []string{"69", "4011"} {
		s.host.ListenUDP("0.0.0.0:" + port)
	}
}

func TestListenBindsEverySocketOrNone(t *testing.T) {
	s := newSite(t, Proxy).connect("")
	for port, want := range map[string]string{"69": "serve TFTP", "4011": "UDP port 4011"} {
		holder := s.host.ListenUDP("0.0.0.0:" + port)
		_, err := Listen(s.Config)
		checkHolds(t, fmt.Sprint(err), want, "address already in use")
		holder.Close()
	}
	s.listen().Close()
	for want, change := range map[string]func(*Config){
		"does not have the address 192.0.2.9": func(c *Config) { c.Network.Address = netip.MustParseAddr("192.0.2.9") },
		`interface "absent"`:                  func(c *Config) { c.Network.Interface = "absent" },
		"no DHCP mode":                        func(c *Config) { c.Network.Mode = Auto },
		"hookImagesURLPath":                   func(c *Config) { c.HookImagesURL = "/srv/hook" },
		"look for iPXE loaders":               func(c *Config) { c.IPXEDir = c.BootDir + "/absent" },
	} {
		config := s.Config
		change(&config)
		_, err := Listen(config)
		checkHolds(t, fmt.Sprint(err), want)
	}
}

func TestTFTPBesideADnsmasqThatServesAnotherInterface(t *testing.T) {
	s, far := newSite(t, Reservation).connect("192.0.2.7/24"), netnstest.New(t)
	netnstest.Connect(
		netnstest.Port{In: s.host, Name: "other", Address: "198.51.100.1/24"},
		netnstest.Port{In: far, Name: "eth0", Address: "198.51.100.7/24"})
	s.host.Dnsmasq("--interface=other", "--enable-tftp", "--tftp-root="+folder(t, "their ", "ipxe.efi"))
	s.serve()
	checkHolds(t, fetch(far, "tftp://198.51.100.1/ipxe.efi"), "their ipxe.efi")
	checkHolds(t, fetch(s.machine, "tftp://192.0.2.1/ipxe.efi"), "stock ipxe.efi")
}

func TestFloodLeavesGoroutinesLogsAndNewsBounded(t *testing.T) {
	const (
		packets = 12_000
		// The TFTP server's transfers, and room for refusals on their way out.
		maxGoroutines = 4096 + 2000
	)
	s := newSite(t, Reservation)
	core, logs := observer.New(zap.DebugLevel)
	s.Log = zap.New(core)
	s.connect("192.0.2.7/24").serve()
	wire, flooder := s.machine.BroadcastDHCP("eth0"), s.plug("192.0.2.66/24").ListenUDP("192.0.2.66:0")
	begun, peak := time.Now(), 0
	for i := range packets {
		wire.Send(uefi.discovers(dhcpv4.WithHwAddr(net.HardwareAddr{2, 1, 0, 0, byte(i >> 8), byte(i)})).ToBytes())
		wire.Send(uefi.requests(dhcpv4.WithOption(dhcpv4.OptServerIdentifier(net.IP{10, 0, byte(i >> 8), byte(i)}))).ToBytes())
		wire.Send([]byte{byte(i)})
		if _, err := flooder.WriteToUDPAddrPort([]byte("\x00\x01"+macPath+"/ipxe.efi\x00octet\x00"), netip.MustParseAddrPort("192.0.2.1:69")); err != nil {
			t.Fatal(err)
		}
		peak = max(peak, runtime.NumGoroutine())
	}
	if got := s.machine.Udhcpc("eth0").Lease()["ip"]; got != "192.0.2.7" {
		t.Errorf("after the flood, got the address %q", got)
	}
	seconds := int(time.Since(begun).Seconds()) + 2
	if peak > maxGoroutines {
		t.Errorf("got %d goroutines, want up to %d", peak, maxGoroutines)
	}
	const messages = 2
	if got, most := logs.Len(), messages*logLinesPerSecond*seconds; got == 0 || got > most {
		t.Errorf("got %d log lines, want 1 to %d", got, most)
	}
	news := strings.Join(s.news(), "\n")
	for text, most := range map[string]int{
		"unlisted":       strangerBurst + strangersPerSecond*seconds,
		"took the offer": warningBurst + warningsPerSecond*seconds,
	} {
		if got := strings.Count(news, text); got == 0 || got > most {
			t.Errorf("got %d reports of %q, want 1 to %d", got, text, most)
		}
	}
}
