package boots

import (
	"net"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/ipxe"
)

func TestEveryAdvertisedFileIsServed(t *testing.T) {
	// In proxy mode the machine has another address than the one that is listed.
	for mode, address := range map[Mode]string{Reservation: "192.0.2.7/24", Proxy: "192.0.2.99/24"} {
		t.Run(string(mode), func(t *testing.T) {
			s := newSite(t, mode).connect(address).serve()
			wire := s.machine.BroadcastDHCP("eth0")
			for _, test := range []struct {
				firmware     firmware
				scheme, want string
			}{
				// First, since a limited iPXE that follows a loader is taken for that loader.
				{limitedIPXE, "tftp", "ipxe.efi"},
				{firmware{class: "PXEClient", arch: 0}, "tftp", "undionly.kpxe"},
				{uefi, "tftp", "snponly.efi"},
				{firmware{class: "PXEClient", arch: 9}, "tftp", "snponly.efi"},
				{firmware{class: "PXEClient", arch: 11}, "tftp", "ipxe-arm64.efi"},
				{httpBoot, "http", "snponly.efi"},
				{firmware{class: "HTTPClient", arch: 19}, "http", "ipxe-arm64.efi"},
			} {
				url := bootURL(wire.Ask(test.firmware.discovers()))
				if got := fetch(s.machine, url); got != "stock "+test.want || !strings.HasPrefix(url, test.scheme) {
					t.Errorf("%+v was sent to %s and got %q, want %s by %s", test.firmware, url, got, test.want, test.scheme)
				}
				checkHolds(t, fetch(s.machine, strings.TrimSuffix(url, test.want)+"autoexec.ipxe"), scriptURL)
			}
			for _, ipxe := range []firmware{fullIPXE, limitedIPXE} {
				script := fetch(s.machine, bootURL(wire.Ask(ipxe.discovers())))
				urls := regexp.MustCompile(`(?m)^(?:kernel|initrd) .*?(http://\S+)`).FindAllStringSubmatch(script, -1)
				if len(urls) != 3 {
					t.Errorf("want a kernel, an initramfs and a nonce in:\n%s", script)
				}
				for _, url := range urls {
					if got := fetch(s.machine, url[1]); !strings.Contains(got, "stock "+path.Base(url[1])) {
						t.Errorf("%s is %q", url[1], got)
					}
				}
			}
		})
	}
}

func TestMachineWithoutAnAddressBootsBesideAnotherServer(t *testing.T) {
	s := newSite(t, Proxy, func(n *port) { n.DHCP.IP = nil }).connect("192.0.2.99/24").serve()
	wire := s.machine.BroadcastDHCP("eth0")
	checkHolds(t, fetch(s.machine, bootURL(wire.Ask(uefi.discovers()))), "stock snponly.efi")
	script := fetch(s.machine, bootURL(wire.Ask(fullIPXE.discovers())))
	if checkHolds(t, script, hookOSURL+"vmlinuz-x86_64"); strings.Contains(script, "ifclose") {
		t.Errorf("iPXE is to keep the other server's address, but the script is:\n%s", script)
	}
	checkHolds(t, fetch(s.machine, hookOSURL+"nonce"), "stock nonce")
}

func TestTimelineOfABoot(t *testing.T) {
	s := newSite(t, Reservation).connect("192.0.2.7/24").serve()
	wire := s.machine.BroadcastDHCP("eth0")
	wire.Ask(uefi.discovers())
	loader := bootURL(wire.Ask(uefi.requests()))
	s.awaitNews("loader offered")
	fetch(s.machine, loader)
	s.awaitNews("loader reached")
	wire.Ask(fullIPXE.discovers())
	script := bootURL(wire.Ask(fullIPXE.requests()))
	s.awaitNews("took 192.0.2.7 (iPXE)")
	fetch(s.machine, script)
	s.awaitNews("script reached")
	fetch(s.machine, hookOSURL+"nonce")
	s.awaitNews("kernel reached")
	want := []string{
		"node7 dhcp offered: offered 192.0.2.7",
		"node7 dhcp reached: took 192.0.2.7",
		"node7 loader offered: offered snponly.efi",
		"node7 loader reached: fetched snponly.efi",
		"node7 dhcp offered: offered 192.0.2.7 (iPXE)",
		"node7 dhcp reached: took 192.0.2.7 (iPXE)",
		"node7 script reached: fetched its boot script",
		"node7 kernel reached: fetched the kernel and initramfs",
	}
	if got := s.news(); !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestOneDecisionGovernsEveryRoute(t *testing.T) {
	urls := []string{
		"tftp://192.0.2.1/" + macPath + "/ipxe.efi", "tftp://192.0.2.1/ipxe.efi", "tftp://192.0.2.1/autoexec.ipxe",
		ourURL + "/ipxe/binary/" + macPath + "/ipxe.efi", ourURL + "/ipxe/binary/ipxe.efi",
		scriptURL, ourURL + "/ipxe/script/auto.ipxe", hookOSURL + "vmlinuz-x86_64", hookOSURL + "nonce",
	}
	for mode, address := range map[Mode]string{Reservation: "192.0.2.7/24", Proxy: "192.0.2.99/24"} {
		t.Run(string(mode), func(t *testing.T) {
			s := newSite(t, mode).connect(address).serve()
			wire := s.machine.BroadcastDHCP("eth0")
			check := func(state string, want bool) {
				for _, url := range urls {
					if got := fetch(s.machine, url) != ""; got != want {
						t.Errorf("%s: %s is served: %t", state, url, got)
					}
				}
				if got := wire.Ask(uefi.discovers()).BootFileName; (got != "") != want {
					t.Errorf("%s: DHCP names %q", state, got)
				}
			}
			check("claimed", true)
			s.put(node(), false)
			check("installed", false)
			s.put(node(func(nic *tinkv1.Interface) { nic.Netboot.AllowPXE = new(false) }), true)
			check("allowPXE is false", false)
		})
	}
}

func TestStrangerGetsNoAnswerAndIsReportedOnce(t *testing.T) {
	s := newSite(t, Reservation).connect("").serve()
	wire := s.machine.BroadcastDHCP("eth0")
	for range 5 {
		wire.Send(uefi.discovers(dhcpv4.WithHwAddr(net.HardwareAddr{2, 0, 0, 0, 0, 8})).ToBytes())
	}
	if got := wire.Ask(uefi.discovers()).ClientHWAddr; !slices.Equal(got, listedMAC) {
		t.Errorf("%s got an answer", got)
	}
	s.awaitNews("node7 dhcp offered")
	if got := s.news(); len(got) != 2 || !strings.Contains(got[0], "unlisted") {
		t.Errorf("got %q, want one report of the stranger", got)
	}
}

func TestRivalAndTakenAddressAreReported(t *testing.T) {
	s := newSite(t, Reservation).connect("").serve()
	wire := s.machine.BroadcastDHCP("eth0")
	wire.Send(uefi.requests(dhcpv4.WithOption(dhcpv4.OptServerIdentifier(net.IP{192, 0, 2, 2}))).ToBytes())
	s.awaitNews("warning: it took the offer of the DHCP server at 192.0.2.2")
	s.plug("192.0.2.7/24")
	s.machine.Udhcpc("eth0", "-a")
	s.awaitNews("warning: it declined 192.0.2.7")
}

func TestModeOffServesWhatAnotherServerNames(t *testing.T) {
	s := newSite(t, Off).connect("").serve()
	s.host.Dnsmasq("--interface=lan", "--no-ping", "--dhcp-range=192.0.2.99,192.0.2.99", "--dhcp-boot=ipxe.efi,,192.0.2.1")
	lease := s.machine.Udhcpc("eth0", "-V", "PXEClient").Lease()
	if got := fetch(s.machine, "tftp://"+lease["siaddr"]+"/"+lease["boot_file"]); got != "stock ipxe.efi" || lease["ip"] != "192.0.2.99" {
		t.Errorf("got %q with the lease %v, want the loader with dnsmasq's lease", got, lease)
	}
	s.awaitNews("node7 loader reached")
	checkHolds(t, fetch(s.machine, ourURL+"/ipxe/script/auto.ipxe"), hookOSURL+"vmlinuz-x86_64")
}

func TestOnlyTheMachineGetsItsNonceAndNobodyOtherFiles(t *testing.T) {
	s := newSite(t, Reservation).connect("192.0.2.7/24").serve()
	if got := fetch(s.plug("192.0.2.66/24"), hookOSURL+"nonce"); got != "" {
		t.Errorf("another host got %q", got)
	}
	s.awaitNews("its nonce was refused to 192.0.2.66")
	checkHolds(t, fetch(s.machine, hookOSURL+"nonce", "--head"), "200 OK", "no-store")
	if made := s.agent.nonces.Load(); made != 0 {
		t.Errorf("%d nonces were made for requests that got none", made)
	}
	for _, url := range []string{
		"tftp://192.0.2.1/secret", "tftp://192.0.2.1/" + macPath + "/../secret", "tftp://192.0.2.1//" + s.BootDir + "/ipxe.efi",
		ourURL + "/ipxe/binary/secret", hookOSURL + "secret", hookOSURL + "../secret", ourURL + "/hookos/02-00-00-00-00-08/vmlinuz-x86_64",
	} {
		if got := fetch(s.machine, url); got != "" {
			t.Errorf("%s is %q, want a refusal", url, got)
		}
	}
}

func TestAListedMachineGetsModulesThoughItMayNoLongerNetboot(t *testing.T) {
	s := newSite(t, Reservation).connect("192.0.2.7/24").serve()
	s.put(node(), false)
	if got := fetch(s.machine, hookOSURL+"modules-x86_64", "--range", "6-12"); got != "modules" {
		t.Errorf("got %q, want that part of the file", got)
	}
	if got := fetch(s.machine, ourURL+"/hookos/02-00-00-00-00-08/modules-x86_64"); got != "" {
		t.Errorf("a stranger got %q", got)
	}
}

func TestOnlyFirmwareThatGetsABIOSLoaderGetsAScriptlet(t *testing.T) {
	wire := newSite(t, Reservation).connect("").serve().machine.BroadcastDHCP("eth0")
	for f, want := range map[firmware]bool{{class: "PXEClient"}: true, {"PXEClient", 0, fullIPXE.ipxe}: false, uefi: false} {
		private := wire.Ask(f.requests()).Options.Get(dhcpv4.OptionEtherboot)
		if got := strings.Contains(string(private), ipxe.Scriptlet()); got != want {
			t.Errorf("%+v got the options %q, want the scriptlet: %t", f, private, want)
		}
	}
}

func TestOwnLoadersWin(t *testing.T) {
	s := newSite(t, Reservation)
	s.IPXEDir = folder(t, "own ", "ipxe.efi", "special.kpxe")
	wire := s.connect("192.0.2.7/24").serve().machine.BroadcastDHCP("eth0")
	check := func(f firmware, want string) {
		if got := fetch(s.machine, bootURL(wire.Ask(f.discovers()))); got != want {
			t.Errorf("%+v got %q, want %q", f, got, want)
		}
	}
	check(uefi, "own ipxe.efi")
	check(firmware{class: "PXEClient"}, "stock undionly.kpxe")
	s.put(node(func(nic *tinkv1.Interface) { nic.Netboot.IPXE.Binary = "special.kpxe" }), true)
	check(firmware{class: "PXEClient"}, "own special.kpxe")
}
