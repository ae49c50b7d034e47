//go:build e2e

package boots

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/internal/lab/netnstest"
)

// forwardDelay is how long a switch port with the first spanning tree protocol drops frames after its link comes up.
const forwardDelay = 30 * time.Second

// slowPort stands between the DHCP server and a QEMU machine with a BIOS.
type slowPort struct {
	services *Services

	mu sync.Mutex
	// cameUp is when the loader first asked, having reset the NIC.
	cameUp time.Time
}

func (p *slowPort) answer(client dhcp.Client) (dhcp.Answer, bool) {
	if !p.services.justLoaded.has(client.MAC) {
		// QEMU's only ROM for a BIOS is an iPXE, which would get no loader. A server's is plain PXE.
		client.Kind = dhcp.PXE
		return p.services.answer(client)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cameUp.IsZero() {
		p.cameUp = time.Now()
	}
	if time.Since(p.cameUp) < forwardDelay {
		return dhcp.Answer{}, false
	}
	return p.services.answer(client)
}

func TestTheBIOSLoaderOutlastsAPortThatIsSlowToForward(t *testing.T) {
	s, host := newSite(t, Off), netnstest.Own(t)
	// `make e2e` fills this folder.
	s.BootDir = "../../../bin/hookos"
	host.Run("ip", "tuntap", "add", "lan", "mode", "tap")
	t.Cleanup(func() { host.Run("ip", "link", "delete", "lan") })
	host.Run("ip", "address", "add", "192.0.2.1/24", "dev", "lan")
	host.Run("ip", "link", "set", "lan", "up")
	port := &slowPort{services: s.listen()}
	leases, err := dhcp.Listen("lan", s.Network.Address)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var servers sync.WaitGroup
	defer servers.Wait()
	defer stop()
	// A server that fails shows as a machine that does not boot.
	servers.Go(func() { _ = port.services.Serve(ctx) })
	servers.Go(func() { _ = (&dhcp.Server{Lookup: port.answer}).Serve(ctx, leases) })

	machine := host.Start("qemu-system-x86_64", "-nodefaults", "-display", "none", "-machine", "q35,graphics=off", "-serial", "stdio",
		"-boot", "strict=on", "-netdev", "tap,id=net,script=no,downscript=no,ifname=lan",
		"-device", "e1000,netdev=net,bootindex=0,mac="+listedMAC.String())
	defer machine.Stop()
	hasScript := func(line string) bool { return strings.Contains(line, "fetched its boot script") }
	for deadline := time.Now().Add(5 * time.Minute); !slices.ContainsFunc(s.news(), hasScript); time.Sleep(100 * time.Millisecond) {
		if console := machine.Output(); strings.Contains(console, "No bootable device") || time.Now().After(deadline) {
			t.Fatalf("the machine has not fetched its script:\n%s", console)
		}
	}
	s.awaitNews("fetched undionly.kpxe")
}
