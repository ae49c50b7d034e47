package dhcp

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

func TestClientsAreToldApart(t *testing.T) {
	for _, test := range []struct {
		name    string
		request *dhcpv4.DHCPv4
		kind    Kind
		arch    uint16
	}{
		{"OS", message(discover, option(60, []byte("udhcp 1.35")...)), OS, 0},
		{"PXE with no architecture", message(discover, option(60, []byte("PXEClient")...)), PXE, 0},
		{"UEFI PXE", message(discover, firmware("PXEClient", 7)), PXE, 7},
		{"HTTP boot", message(discover, firmware("HTTPClient", 19)), HTTPBoot, 19},
		{"iPXE with bzImage", message(discover, fullIPXE), IPXE, 0},
		{"iPXE after HTTP boot", message(discover, firmware("HTTPClient", 16), option(175, 0x13, 1, 1, 0x24, 1, 1)), IPXE, 16},
		{"iPXE ROM without HTTP", message(discover, fullIPXE, option(175, 0x15, 1, 1, 0x18, 1, 1)), LimitedIPXE, 0},
		{"iPXE ROM without an image format", message(discover, fullIPXE, option(175, 0x13, 1, 1)), LimitedIPXE, 0},
		{"bare user class", message(discover, firmware("PXEClient", 7), option(77, []byte("iPXE")...)), IPXE, 7},
		{"counted user class", message(discover, firmware("PXEClient", 7), option(77, []byte("\x04iPXE")...)), IPXE, 7},
		{"Tinkerbell's build", message(discover, firmware("PXEClient", 0), option(77, []byte("Tinkerbell")...)), IPXE, 0},
	} {
		if got := clientOf(test.request); got.Kind != test.kind || got.Arch != test.arch {
			t.Errorf("%s: got kind %d and architecture %d, want %d and %d", test.name, got.Kind, got.Arch, test.kind, test.arch)
		}
	}
}

// bootFields is what firmware reads of a reply. vendor and ipxe are options 43 and 175.
type bootFields struct{ class, server, file, vendor, ipxe string }

func TestBootFields(t *testing.T) {
	const (
		us, nobody = "192.0.2.1", "0.0.0.0"
		localBoot  = "\x06\x01\x03\x09\x11\x00\x00\x0eBoot from disk\x0a\x0f\x00Boot from disk\xff"
	)
	bios, uefi, http := firmware("PXEClient", 0), firmware("PXEClient", 7), firmware("HTTPClient", 16)
	var silence bootFields
	for _, test := range []struct {
		name    string
		role    role
		request *dhcpv4.DHCPv4
		file    string
		want    bootFields
	}{
		{"lease for an OS", leasing, message(discover), "f", bootFields{server: nobody}},
		{"lease for PXE", leasing, message(discover, uefi), "f", bootFields{server: us, file: "f"}},
		{"lease for HTTP boot", leasing, message(discover, http), "f", bootFields{class: "HTTPClient", server: us, file: "f"}},
		{"lease for iPXE skips the wait for proxies", leasing, message(discover, fullIPXE), "f", bootFields{server: us, file: "f", ipxe: "\x01\x01\x01\xb0\x01\x01"}},
		{"lease for installed PXE", leasing, message(discover, uefi), "", bootFields{class: "PXEClient", server: nobody, vendor: localBoot}},
		{"lease for installed HTTP boot", leasing, message(discover, http), "", bootFields{server: nobody}},
		{"proxy for BIOS", proxying, message(discover, bios), "f", bootFields{class: "PXEClient", server: us, file: "f", vendor: "\x06\x01\x08\xff"}},
		{"proxy for UEFI", proxying, message(discover, uefi), "f", bootFields{class: "PXEClient", server: us, file: "f"}},
		{"proxy for HTTP boot", proxying, message(discover, http), "f", bootFields{class: "HTTPClient", server: us, file: "f"}},
		{"proxy for iPXE", proxying, message(discover, fullIPXE), "f", bootFields{class: "PXEClient", server: us, file: "f", ipxe: "\x01\x01\x01"}},
		{"proxy for installed PXE", proxying, message(discover, bios), "", bootFields{class: "PXEClient", server: nobody, vendor: localBoot}},
		{"proxy for installed iPXE", proxying, message(discover, fullIPXE), "", silence},
		{"proxy for an OS", proxying, message(discover), "f", silence},
		{"proxy for a request", proxying, message(request, uefi, wants("192.0.2.7")), "f", silence},
		{"proxy for a stranger", proxying, message(discover, uefi, dhcpv4.WithHwAddr(unlistedMAC)), "f", silence},
		{"port 4011", namingBootFiles, message(request, uefi), "f", bootFields{class: "PXEClient", server: us, file: "f"}},
		{"port 4011 after a menu", namingBootFiles, message(request, uefi, option(43, 71, 4, 0x80, 0, 0, 0, 255)), "f", bootFields{class: "PXEClient", server: us, file: "f", vendor: "\x47\x04\x80\x00\x00\x00\xff"}},
		{"port 4011 for a discover", namingBootFiles, message(discover, uefi), "f", silence},
		{"port 4011 for a stranger", namingBootFiles, message(request, uefi, dhcpv4.WithHwAddr(unlistedMAC)), "f", silence},
	} {
		t.Run(test.name, func(t *testing.T) {
			answer := listedAnswer()
			answer.BootFile = test.file
			uuid := bytes.Repeat([]byte{9}, 17)
			test.request.Options[97] = uuid
			var got bootFields
			if m, _, _ := respondTo(t, test.role, answer, test.request, noAddress); m != nil {
				got = bootFields{m.ClassIdentifier(), m.ServerIPAddr.String(), m.BootFileName, string(m.Options[43]), string(m.Options[175])}
				if got.file != "" && !bytes.Equal(m.Options[97], uuid) {
					t.Errorf("got machine ID % x, want the request's", m.Options[97])
				}
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAScriptletGoesIntoTheLease(t *testing.T) {
	answer := listedAnswer()
	answer.Scriptlet = "dhcp"
	got, _, _ := respondTo(t, leasing, answer, message(discover, firmware("PXEClient", 0)), noAddress)
	if want := "\x51\x04dhcp"; string(got.Options[175]) != want {
		t.Errorf("option 175 is %q, want %q", got.Options[175], want)
	}
}

func TestPort4011AnswersItsSender(t *testing.T) {
	for from, want := range map[string]string{"192.0.2.99:4011": "192.0.2.99:4011", "0.0.0.0:68": "255.255.255.255:68"} {
		_, out, _ := respondTo(t, namingBootFiles, listedAnswer(), message(request, firmware("PXEClient", 7)), netip.MustParseAddrPort(from))
		if out.to.String() != want {
			t.Errorf("a request from %s is answered at %s, want %s", from, out.to, want)
		}
	}
}

func TestAnotherBootServer(t *testing.T) {
	for server, want := range map[string]string{"192.0.2.69": "192.0.2.69", "tftp.example.test": "0.0.0.0"} {
		answer := listedAnswer()
		answer.BootServer = server
		got, _, _ := respondTo(t, leasing, answer, message(discover, firmware("PXEClient", 0)), noAddress)
		if got.ServerIPAddr.String() != want || string(got.Options[66]) != server+"\x00" || string(got.Options[67]) != "loader\x00" {
			t.Errorf("want siaddr %s, and options 66 and 67 that end in NUL:\n%s", want, got.Summary())
		}
	}
}

func TestOnlyALocalIPXEHearsOfNoRouter(t *testing.T) {
	for _, test := range []struct {
		name          string
		request       *dhcpv4.DHCPv4
		asked, wanted bool
	}{
		{"iPXE", message(discover, fullIPXE), true, true},
		{"not asked for", message(discover, fullIPXE), false, false},
		{"its request", message(request, fullIPXE, wants("192.0.2.7")), true, false},
		{"behind a relay", message(discover, fullIPXE, via("192.0.2.254")), true, false},
		{"an OS", message(discover), true, false},
	} {
		answer := listedAnswer()
		answer.EndIPv6Wait = test.asked
		if _, out, _ := respondTo(t, leasing, answer, test.request, noAddress); (out.advertiseTo != nil) != test.wanted {
			t.Errorf("%s: an advertisement goes to %q, want one: %t", test.name, out.advertiseTo, test.wanted)
		}
	}
}
