package boots

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/ipxe"
)

type port = tinkv1.Interface

func unchanged(*port) {}

func loader(name string) func(*port) { return func(n *port) { n.Netboot.IPXE.Binary = name } }

func TestScripts(t *testing.T) {
	for _, test := range []struct {
		name, hookImages, from string
		change                 func(*port)
		want                   []string
		unwanted               string
	}{
		{name: "plain", change: unchanged, unwanted: "ifclose",
			want: []string{hookOSURL + "vmlinuz-x86_64 initrd=initrd1 initrd=initrd0 ingot_modules=" + hookOSURL + "modules-x86_64 ",
				" console=tty0 console=ttyS0,115200 quiet panic=10 ingot_server=192.0.2.1:42113 ", " hw_addr=02:00:00:00:00:07 "}},
		{name: "modules beside the kernel", hookImages: "http://192.0.2.9/hook", change: unchanged, unwanted: hookOSURL + "modules",
			want: []string{" ingot_modules=http://192.0.2.9/hook/modules-x86_64 "}},
		{name: "no modules by TFTP", hookImages: "tftp://192.0.2.9", change: unchanged, unwanted: "=tftp",
			want: []string{" ingot_modules=" + hookOSURL + "modules-x86_64 "}},
		{name: "ipxe.url", change: func(n *port) { n.Netboot.IPXE.URL = "http://192.0.2.9/menu" }, unwanted: "kernel",
			want: []string{"chain --autofree http://192.0.2.9/menu "}},
		{name: "settings in ipxe.url", change: func(n *port) { n.Netboot.IPXE.URL = "http://${next-server}/b?mac=${net0/mac:hexhyp}" },
			want: []string{"chain --autofree http://${next-server}/b?mac=${net0/mac:hexhyp} "}, unwanted: "Cannot"},
		{name: "a bad kernel parameter", change: func(n *port) { n.Netboot.OSIE.KernelParams = []string{"a", "b\nshell", "c"} },
			want: []string{" a c ||"}, unwanted: "shell"},
		{name: "ipxe.contents", change: func(n *port) { n.Netboot.IPXE.Contents = "shell" }, want: []string{"#!ipxe\nshell"}, unwanted: "kernel"},
		{name: "whole ipxe.contents", change: func(n *port) { n.Netboot.IPXE.Contents = "#!ipxe\nshell" }, want: []string{"#!ipxe\nshell"}, unwanted: "\n#!ipxe"},
		{name: "hookImagesURLPath", hookImages: "http://192.0.2.9/hook/", change: unchanged, unwanted: hookOSURL + "vmlinuz",
			want: []string{" http://192.0.2.9/hook/vmlinuz-x86_64 ", " http://192.0.2.9/hook/initramfs-x86_64 ", hookOSURL + "nonce"}},
		{name: "arm64", hookImages: "http://192.0.2.9", change: func(n *port) { n.DHCP.Arch = "arm64" }, unwanted: "vmlinuz-x86",
			want: []string{" http://192.0.2.9/vmlinuz-aarch64 ", "console=ttyAMA0"}},
		{name: "arm64 with no HookOS", change: func(n *port) { n.DHCP.Arch = "aarch64" }, unwanted: "kernel",
			want: []string{`Cannot netboot: this host's HookOS has no "vmlinuz-aarch64"`}},
		{name: "osie", hookImages: "http://192.0.2.9/hook", unwanted: "192.0.2.9",
			change: func(n *port) {
				*n.Netboot.OSIE = tinkv1.OSIE{BaseURL: "http://192.0.2.8/os", Kernel: "k", Initrd: "i", KernelParams: []string{"a=1", "b"}}
			},
			want: []string{" http://192.0.2.8/os/k ", " http://192.0.2.8/os/i ", " a=1 b ||"}},
		{name: "file names stay text", hookImages: "http://192.0.2.9", unwanted: "\nshell",
			change: func(n *port) { n.Netboot.OSIE.Kernel = "k || ${x}\nshell" },
			want:   []string{" http://192.0.2.9/k%20%7C%7C%20$%7Bx%7D%0Ashell "}},
		{name: "missing file's name stays text", change: func(n *port) { n.Netboot.OSIE.Kernel = "k && ${x}\nshell" },
			want: []string{"Cannot netboot"}, unwanted: "k &&"},
		{name: "already on its VLAN", change: func(n *port) { n.DHCP.VLANID = "120" }, want: []string{"vlan_id=120"}, unwanted: "vcreate"},
		{name: "on the native VLAN", from: "198.51.100.9", change: func(n *port) { n.DHCP.VLANID = "120" },
			want: []string{"vcreate --tag 120 ", "/ip 192.0.2.7\n", "/gateway 192.0.2.254\n", "vlan_id=120"}, unwanted: "Cannot"},
		{name: "another server's lease behind a router", from: "192.0.2.99", change: unchanged, want: []string{"/ip 192.0.2.7\n"}, unwanted: "vcreate"},
		{name: "no address, behind a router", change: func(n *port) { n.DHCP.IP = nil }, want: []string{"set dhcp.ip in Hardware ns/node7"}, unwanted: "kernel"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newSite(t, Reservation, test.change)
			s.HookImagesURL = test.hookImages
			script := string(booter{s.unbound()}.Script(ipxe.Client{MAC: listedMAC, Address: netip.MustParseAddr(cmp.Or(test.from, "192.0.2.7"))}))
			if checkHolds(t, script, test.want...); strings.Contains(script, test.unwanted) {
				t.Errorf("want no %q in:\n%s", test.unwanted, script)
			}
		})
	}
}

func TestAnswersAndWarnings(t *testing.T) {
	for _, test := range []struct {
		name          string
		change        func(*port)
		kind          dhcp.Kind
		arch          uint16
		link          string
		file, warning string
	}{
		{name: "OS", change: unchanged, kind: dhcp.OS},
		{name: "iPXE ROM", change: unchanged, kind: dhcp.IPXE, file: scriptURL},
		{name: "RISC-V", change: unchanged, kind: dhcp.PXE, arch: 27, warning: "no loader for its architecture (code 27)"},
		{name: "32-bit UEFI", change: unchanged, kind: dhcp.PXE, arch: 6, warning: "no loader for its firmware (32-bit x86 UEFI)"},
		{name: "wrong architecture", change: listedAs("x86_64"), kind: dhcp.PXE, arch: 11, file: macPath + "/ipxe-arm64.efi", warning: "listed as x86_64"},
		{name: "missing ipxe.binary", change: func(n *port) { n.Netboot.IPXE.Binary = "../own.efi" }, kind: dhcp.PXE, warning: "no loader"},
		{name: "Tinkerbell's loader for x86", change: loader("snp-x86_64.efi"), kind: dhcp.PXE, arch: 7, file: macPath + "/snponly.efi"},
		{name: "Tinkerbell's loader for Arm", change: loader("snp-arm64.efi"), kind: dhcp.PXE, arch: 11, file: macPath + "/ipxe-arm64.efi"},
		{name: "a time server's name", change: func(n *port) { n.DHCP.TimeServers = []string{"ntp.example.com"} }, kind: dhcp.IPXE, file: scriptURL},
		{name: "unknown arch", change: listedAs("mips"), kind: dhcp.IPXE, file: scriptURL},
		{name: "bad VLAN", change: func(n *port) { n.DHCP.VLANID = "4095" }, kind: dhcp.IPXE, warning: `no boot file: dhcp.vlan_id "4095"`},
		{name: "half a boot file", change: func(n *port) { n.DHCP.BootFileName = "f" }, kind: dhcp.PXE, warning: "set both or neither"},
		{name: "long boot file", change: func(n *port) { n.DHCP.TFTPServerName, n.DHCP.BootFileName = "s", strings.Repeat("f", 128) },
			kind: dhcp.PXE, warning: "up to 127 bytes"},
		{name: "bad ipxe.url", change: func(n *port) { n.Netboot.IPXE.URL = "http://192.0.2.9/${a} && shell" }, kind: dhcp.IPXE, warning: "ipxe.url"},
		{name: "bad baseURL", change: func(n *port) { n.Netboot.OSIE.BaseURL = "/srv/hook" }, kind: dhcp.IPXE, warning: "osie.baseURL"},
		{name: "own boot file", change: func(n *port) { n.DHCP.TFTPServerName, n.DHCP.BootFileName = "192.0.2.9", "f" }, kind: dhcp.PXE, arch: 27, file: "f"},
		{name: "wrong relay", change: unchanged, kind: dhcp.OS, link: "198.51.100.1", warning: "its relay is at 198.51.100.1, outside its subnet 192.0.2.0/24"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newSite(t, Reservation, test.change)
			services, client := s.unbound(), dhcp.Client{MAC: listedMAC, Kind: test.kind, Arch: test.arch}
			answer, known := services.answer(client)
			if !known || answer.BootFile != test.file || answer.Lease.Address.String() != "192.0.2.7/24" {
				t.Errorf("got %+v, %t; want a lease and the file %q", answer, known, test.file)
			}
			link, _ := netip.ParseAddr(test.link)
			services.observeDHCP(dhcp.Event{Outcome: dhcp.Offered, Client: client, Answer: answer, Link: link})
			// Only a machine that is sent on its way to HookOS owes a call of the agent.
			netboots := func(event timeline.Event) bool { return event.Netboots }
			if got, want := slices.ContainsFunc(s.events, netboots), test.file != "" && test.file != "f"; got != want {
				t.Errorf("netboots is %t in %+v", got, s.events)
			}
			news := strings.Join(s.news(), "\n")
			if checkHolds(t, news, test.warning); test.warning == "" && strings.Contains(news, "warning") {
				t.Errorf("want no warning in:\n%s", news)
			}
		})
	}
}

func TestDisableDHCPMeansSilence(t *testing.T) {
	services := newSite(t, Reservation, func(n *port) { n.DisableDHCP = true }).unbound()
	if answer, known := services.answer(dhcp.Client{MAC: listedMAC}); known {
		t.Errorf("got %+v", answer)
	}
}

func TestMachineWithoutALeaseIsToldWhyAndIsNotCalledUnlisted(t *testing.T) {
	for want, change := range map[string]func(*port){
		"dhcp.ip.address is not set": func(n *port) { n.DHCP.IP = nil },
		`dhcp.ip.netmask "24"`:       func(n *port) { n.DHCP.IP.Netmask = "24" },
	} {
		s := newSite(t, Reservation, change)
		s.unbound().observeDHCP(dhcp.Event{Outcome: dhcp.Ignored, Client: dhcp.Client{MAC: listedMAC, Kind: dhcp.PXE}})
		checkHolds(t, strings.Join(s.news(), "\n"), "node7 dhcp warning: it gets no lease: "+want)
	}
}

func TestContestedMACDoesNotNetboot(t *testing.T) {
	index, twin := newSite(t, Reservation).Index, node()
	twin.Name = "twin"
	index.Put(twin, true)
	if m := index.decide(listedMAC); m.mayNetboot || !strings.Contains(m.fault, "ns/twin") {
		t.Errorf("got %+v, want a fault that names twin, and no netboot", m)
	}
	index.Remove("ns", "node7")
	if m := index.decide(listedMAC); m == nil || !m.mayNetboot || m.owner.name != "twin" {
		t.Errorf("got %+v, want twin to netboot", m)
	}
	index.Remove("ns", "twin")
	if len(index.byMAC)+len(index.byAddress)+len(index.byObject) != 0 {
		t.Errorf("an empty index holds %v, %v and %v", index.byMAC, index.byAddress, index.byObject)
	}
}

func TestParseMode(t *testing.T) {
	for text, valid := range map[string]bool{"": true, "reservation": true, "proxy": true, "off": true, "Proxy": false, "auto-proxy": true, "none": false} {
		if got, err := ParseMode(text); (err == nil) != valid || valid && string(got) != text {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func FuzzHTTP(f *testing.F) {
	for _, url := range []string{scriptURL, hookOSURL + "nonce", hookOSURL + "../secret", ourURL + "/ipxe/binary/ipxe.efi"} {
		f.Add(strings.TrimPrefix(url, ourURL), "bytes=1-")
	}
	handler := newSite(f, Reservation).unbound().handler
	f.Fuzz(func(t *testing.T, path, byteRange string) {
		request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.URL.Path, request.RemoteAddr = path, "192.0.2.66:1024"
		request.Header.Set("Range", byteRange)
		handler.ServeHTTP(response, request)
		if body := response.Body.String(); strings.Contains(body, "secret") || strings.Contains(body, "stock nonce") || response.Code >= 500 {
			t.Errorf("another host's request for %q gets %d, %q", path, response.Code, body)
		}
	})
}
