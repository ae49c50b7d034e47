package dhcp

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

func TestLeasingFollowsRFC2131(t *testing.T) {
	const everyone, relay = "255.255.255.255:68", "192.0.2.254"
	broadcast, stranger := dhcpv4.WithBroadcast(true), dhcpv4.WithHwAddr(unlistedMAC)
	for _, test := range []struct {
		name    string
		request *dhcpv4.DHCPv4
		from    string
		outcome Outcome
		// reply is its type, yiaddr and destination.
		reply string
	}{
		{"discover", message(discover), "", Offered, "OFFER 192.0.2.7 to 192.0.2.7:68 by MAC"},
		{"broadcast flag", message(discover, broadcast), "", Offered, "OFFER 192.0.2.7 to " + everyone},
		{"discover with a stray ciaddr", message(discover, holds("192.0.2.99"), broadcast), "", Offered, "OFFER 192.0.2.7 to " + everyone},
		{"discover wanting another address", message(discover, wants("192.0.2.99"), broadcast), "", Offered, "OFFER 192.0.2.7 to " + everyone},
		{"relay sending from elsewhere", message(discover, via(relay)), "203.0.113.9:6767", Offered, "OFFER 192.0.2.7 to 192.0.2.254:67"},
		{"selecting", message(request, chooses("192.0.2.1"), wants("192.0.2.7")), "", Acknowledged, "ACK 192.0.2.7 to 192.0.2.7:68 by MAC"},
		{"selecting another address", message(request, chooses("192.0.2.1"), wants("192.0.2.99")), "", Refused, "NAK 0.0.0.0 to " + everyone},
		{"selecting another server", message(request, chooses("192.0.2.2"), wants("192.0.2.7")), "", WentElsewhere, ""},
		{"restarting", message(request, wants("192.0.2.7"), broadcast), "", Acknowledged, "ACK 192.0.2.7 to " + everyone},
		{"restarting with an old address", message(request, wants("192.0.2.99")), "", Refused, "NAK 0.0.0.0 to " + everyone},
		{"restarting on another subnet", message(request, wants("192.0.2.7"), via("203.0.113.1")), "", Refused, "NAK 0.0.0.0 to 203.0.113.1:67"},
		{"link selection", message(request, wants("192.0.2.7"), via("203.0.113.1"), option(82, 5, 4, 192, 0, 2, 0)), "", Acknowledged, "ACK 192.0.2.7 to 203.0.113.1:67"},
		{"subnet selection", message(request, wants("192.0.2.7"), via("203.0.113.1"), option(118, 192, 0, 2, 0)), "", Acknowledged, "ACK 192.0.2.7 to 203.0.113.1:67"},
		{"server override", message(request, wants("192.0.2.7"), chooses(relay), via(relay), option(82, 11, 4, 192, 0, 2, 254)), "", Acknowledged, "ACK 192.0.2.7 to 192.0.2.254:67"},
		{"renewing", message(request, holds("192.0.2.7")), "192.0.2.7:6868", Acknowledged, "ACK 192.0.2.7 to 192.0.2.7:6868"},
		{"rebinding", message(request, holds("192.0.2.7"), broadcast), "", Acknowledged, "ACK 192.0.2.7 to 192.0.2.7:68"},
		{"renewing an old address", message(request, holds("192.0.2.99")), "192.0.2.99:68", Refused, "NAK 0.0.0.0 to " + everyone},
		{"request for nothing", message(request), "", Ignored, ""},
		{"inform", message(inform, holds("192.0.2.7")), "192.0.2.7:68", Informed, "ACK 0.0.0.0 to 192.0.2.7:68"},
		{"decline", message(decline, chooses("192.0.2.1"), wants("192.0.2.7")), "", Declined, ""},
		{"decline to another server", message(decline, chooses("192.0.2.2"), wants("192.0.2.99")), "", Ignored, ""},
		{"release", message(release, chooses("192.0.2.1"), holds("192.0.2.7")), "", Released, ""},
		{"BOOTP", message(discover, dhcpv4.WithoutOption(dhcpv4.OptionDHCPMessageType)), "", Ignored, ""},
		{"a server's reply", message(discover, func(m *dhcpv4.DHCPv4) { m.OpCode = dhcpv4.OpcodeBootReply }), "", Malformed, ""},
		{"unlisted discover", message(discover, stranger), "", Unknown, ""},
		{"unlisted request", message(request, stranger, wants("192.0.2.7")), "", Unknown, ""},
		{"unlisted inform", message(inform, stranger, holds("192.0.2.99")), "", Unknown, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			from := netip.MustParseAddrPort(cmp.Or(test.from, noAddress.String()))
			got, out, event := respondTo(t, leasing, listedAnswer(), test.request, from)
			var summary string
			if got != nil {
				summary = fmt.Sprintf("%s %s to %s", got.MessageType(), got.YourIPAddr, out.to)
				if bytes.Equal(out.frameTo, listedMAC) {
					summary += " by MAC"
				}
				checkReply(t, test.request, got)
			}
			if summary != test.reply || event.Outcome != test.outcome {
				t.Errorf("got %q, %s; want %q, %s", summary, event.Outcome, test.reply, test.outcome)
			}
		})
	}
}

// checkReply holds every reply to table 3 of RFC 2131.
func checkReply(t *testing.T, asked, got *dhcpv4.DHCPv4) {
	t.Helper()
	if got.OpCode != dhcpv4.OpcodeBootReply || got.TransactionID != asked.TransactionID ||
		!bytes.Equal(got.ClientHWAddr, asked.ClientHWAddr) || !got.GatewayIPAddr.Equal(asked.GatewayIPAddr) {
		t.Errorf("the reply does not repeat the request's header:\n%s%s", asked.Summary(), got.Summary())
	}
	if got.ServerIdentifier() == nil || got.Options.Has(dhcpv4.OptionRequestedIPAddress) || got.Options.Has(dhcpv4.OptionParameterRequestList) {
		t.Errorf("want option 54, and neither 50 nor 55:\n%s", got.Summary())
	}
	if leased := !got.YourIPAddr.IsUnspecified(); leased != got.Options.Has(dhcpv4.OptionIPAddressLeaseTime) {
		t.Errorf("want a lease time with an address, and only then:\n%s", got.Summary())
	}
	if got.MessageType() == nak && (!got.IsBroadcast() || got.BootFileName != "" || got.SubnetMask() != nil) {
		t.Errorf("want a NAK to have the broadcast flag and no settings:\n%s", got.Summary())
	}
}

func TestReplyEchoesClientIDAndEndsWithOption82(t *testing.T) {
	got, out, _ := respondTo(t, leasing, listedAnswer(),
		message(discover, fullIPXE, via("192.0.2.254"), option(61, 0, 'i', 'd'), option(82, 1, 2, 'p', '1')), noAddress)
	if id := got.Options[61]; string(id) != "\x00id" {
		t.Errorf("got client ID %q, want the request's", id)
	}
	wire := out.message.ToBytes()
	if !bytes.HasSuffix(bytes.TrimRight(wire, "\x00"), []byte{82, 4, 1, 2, 'p', '1', 255}) {
		t.Errorf("the options do not end with 82: % x", wire[fixedFields:])
	}
}

func TestReplyFitsWhatTheClientTakes(t *testing.T) {
	answer := listedAnswer()
	answer.Lease.Domain = strings.Repeat("d", 250)
	answer.Lease.TimeServers = slices.Repeat(answer.Lease.TimeServers, 70)
	got, out, _ := respondTo(t, leasing, answer, message(discover, fullIPXE), noAddress)
	if size := len(out.message.ToBytes()) + 28; size > 576 || got.BootFileName == "" || len(got.Router()) != 1 || len(got.DNS()) != 2 {
		t.Errorf("got %d bytes, want up to 576 with the boot file, router and nameservers:\n%s", size, got.Summary())
	}
	got, _, _ = respondTo(t, leasing, answer, message(discover, dhcpv4.WithOption(dhcpv4.OptMaxMessageSize(1472))), noAddress)
	if len(got.NTPServers()) != 70 || got.DomainName() != answer.Lease.Domain {
		t.Errorf("a client that takes 1472 bytes lacks options:\n%s", got.Summary())
	}
}

func seedRequests() (payloads [][]byte) {
	for _, m := range []*dhcpv4.DHCPv4{
		message(discover, fullIPXE, dhcpv4.WithRequestedOptions(dhcpv4.OptionClasslessStaticRoute)),
		message(discover, firmware("HTTPClient", 16), via("192.0.2.254"), option(82, 5, 4, 192, 0, 2, 0, 11, 4, 192, 0, 2, 9)),
		message(request, firmware("PXEClient", 7), wants("192.0.2.7"), option(43, 71, 4, 0x80, 0, 0, 0), option(57, 5, 192)),
		message(inform, holds("192.0.2.7"), option(77, 4, 'i', 'P', 'X', 'E')),
	} {
		payloads = append(payloads, m.ToBytes())
	}
	return payloads
}

func checkAnyPacket(t *testing.T, payload []byte) {
	for _, r := range []role{leasing, proxying, namingBootFiles} {
		out, event := responder{r, ourAddress, listing(listedAnswer())}.respond(datagram{payload, noAddress})
		if out.message == nil {
			continue
		}
		asked, askedErr := dhcpv4.FromBytes(payload)
		got, err := dhcpv4.FromBytes(out.message.ToBytes())
		if askedErr != nil || err != nil || !bytes.Equal(event.Client.MAC, listedMAC) || !out.to.Addr().Is4() {
			t.Fatalf("% x got a reply for %s at %s: %v, %v", payload, event.Client.MAC, out.to, askedErr, err)
		}
		checkReply(t, asked, got)
		if address := addrOf(got.YourIPAddr); address.IsValid() && (r != leasing || address != addr("192.0.2.7")) {
			t.Fatalf("% x was given %s in role %d", payload, address, r)
		}
	}
}

func TestDamagedRequests(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, seed := range seedRequests() {
		for size := range seed {
			checkAnyPacket(t, seed[:size])
		}
		for range 2000 {
			payload := slices.Clone(seed)
			payload[random.IntN(len(payload))] = byte(random.UintN(256))
			payload[fixedFields+random.IntN(len(payload)-fixedFields)] = byte(random.UintN(8))
			checkAnyPacket(t, payload)
		}
	}
}

func FuzzRespond(f *testing.F) {
	for _, seed := range seedRequests() {
		f.Add(seed)
	}
	f.Fuzz(checkAnyPacket)
}
