package segment

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/mdlayher/arp"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

var (
	client = net.HardwareAddr{2, 0, 0, 0, 0, 1}
	ours   = netip.MustParsePrefix("192.0.2.2/24")
)

func newPair(t *testing.T) (host, other *netnstest.Namespace) {
	host, other = netnstest.New(t), netnstest.New(t)
	netnstest.Connect(netnstest.Port{In: host, Name: "eth0", Address: ours.String()},
		netnstest.Port{In: other, Name: "eth0", Address: "192.0.2.1/24", MAC: "02:00:00:00:00:aa"})
	return host, other
}

func ask(ctx context.Context, host *netnstest.Namespace) (answer Answer, err error) {
	host.Do(func() {
		var device *net.Interface
		if device, err = net.InterfaceByName("eth0"); err == nil {
			answer, err = Ask(ctx, Question{Interface: device, Address: ours, Clients: []Client{{MAC: client}}})
		}
	})
	return answer, err
}

// doctor and then create ask within seconds of each other, while the server is
// still busy with the first.
func TestServerThatPingsIsFoundEveryTime(t *testing.T) {
	t.Parallel()
	for name, pool := range map[string]string{"with the bait": "192.0.2.120,192.0.2.200", "without": "192.0.2.20,192.0.2.40"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host, other := newPair(t)
			other.Dnsmasq("--dhcp-range=" + pool)
			for run := range 3 {
				answer, err := ask(t.Context(), host)
				if err != nil || len(answer.Servers) != 1 || !answer.Servers[0].Leases {
					t.Errorf("run %d: got %+v, %v, want one server that leases", run+1, answer, err)
				}
			}
		})
	}
}

func TestServerBehindARelayIsNamedWithTheRelaysMAC(t *testing.T) {
	t.Parallel()
	host, router := newPair(t)
	server := netnstest.New(t)
	netnstest.Connect(netnstest.Port{In: router, Name: "eth1", Address: "198.51.100.1/24"}, netnstest.Port{In: server, Name: "eth0", Address: "198.51.100.2/24"})
	server.Run("ip", "route", "add", "default", "via", "198.51.100.1")
	server.Dnsmasq("--dhcp-range=192.0.2.120,192.0.2.200,255.255.255.0", "--no-ping")
	router.Dnsmasq("--dhcp-relay=192.0.2.1,198.51.100.2")
	answer, err := ask(t.Context(), host)
	if want := "198.51.100.2 (MAC 02:00:00:00:00:aa)"; err != nil || len(answer.Servers) != 1 || answer.Servers[0].String() != want {
		t.Errorf("got %+v, %v, want %s", answer, err, want)
	}
}

func TestHostThatLooksForAnAbsentNeighbourIsNoServer(t *testing.T) {
	t.Parallel()
	for _, silent := range []bool{false, true} {
		host, other := newPair(t)
		if silent {
			other.Run("nft", "add table ip guard; add chain ip guard in { type filter hook input priority 0; policy drop; }")
		}
		var conn net.Conn
		var err error
		other.Do(func() { conn, err = net.Dial("udp4", "192.0.2.77:9") })
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		// Its ARP requests start just as a server's would.
		time.AfterFunc(reactionTime/2, func() { _, _ = conn.Write([]byte("x")) })
		if answer, err := ask(t.Context(), host); err != nil || slices.ContainsFunc(answer.Servers, func(s Server) bool { return s.Leases || !silent }) {
			t.Errorf("with a silent port 67 (%t): got %+v, %v, want no server", silent, answer, err)
		}
	}
}

func TestBaitThatIsInUse(t *testing.T) {
	t.Parallel()
	bait := chooseBait(ours, nil).String()
	for _, serves := range []bool{false, true} {
		host, other, lan := netnstest.New(t), netnstest.New(t), netnstest.NewSwitch(t)
		lan.Plug(netnstest.Port{In: host, Name: "eth0", Address: ours.String()})
		lan.Plug(netnstest.Port{In: other, Name: "eth0", Address: "192.0.2.1/24"})
		lan.Plug(netnstest.Port{In: netnstest.New(t), Name: "eth0", Address: bait + "/24"})
		if serves {
			other.Dnsmasq("--dhcp-range=192.0.2.120,192.0.2.200")
		}
		var conn net.Conn
		var err error
		other.Do(func() { conn, err = net.Dial("udp4", bait+":9") })
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		time.AfterFunc(reactionTime/2, func() { _, _ = conn.Write([]byte("x")) })
		answer, err := ask(t.Context(), host)
		if found := len(answer.Servers) == 1 && answer.Servers[0].Leases; err != nil || found != serves {
			t.Errorf("with a server (%t): got %+v, %v", serves, answer, err)
		}
	}
}

func TestCancel(t *testing.T) {
	host, _ := newPair(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := ask(ctx, host); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want %v", err, context.Canceled)
	}
}

func TestBaitIsAFreeHostAddress(t *testing.T) {
	for bits := 8; bits <= 32; bits++ {
		for last := range 256 {
			own := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(last)}), bits)
			bait := chooseBait(own, []netip.Addr{own.Addr()})
			if bait == own.Addr() || bait.IsValid() && !own.Contains(bait.Next()) || !bait.IsValid() && bits <= 29 {
				t.Fatalf("got %s for %s", bait, own)
			}
		}
	}
}

func FuzzPacketsFromOtherHosts(f *testing.F) {
	request, err := discover(Client{MAC: client}, netip.Addr{})
	if err != nil {
		f.Fatal(err)
	}
	request.TransactionID = dhcpv4.TransactionID{}
	request.UpdateOption(dhcpv4.OptMessageType(dhcpv4.MessageTypeOffer))
	f.Add(request.ToBytes())
	f.Add([]byte{0, 1, 8, 0, 6, 4, 0, 1, 2, 0, 0, 0, 0, 9, 192, 0, 2, 9, 0, 0, 0, 0, 0, 0, 192, 0, 2, 140})
	f.Fuzz(func(t *testing.T, payload []byte) {
		question := Question{Address: ours, Clients: []Client{{MAC: client}}}
		s := survey{Question: question, checks: newAddressChecks(question), asked: map[dhcpv4.TransactionID]net.HardwareAddr{{}: client}}
		for sender := range byte(2 * maxListed) {
			source := netip.AddrFrom4([4]byte{192, 0, 2, sender})
			if message, err := dhcpv4.FromBytes(payload); err == nil {
				s.noteOffer(reply{message, source, client})
			}
			if packet := new(arp.Packet); packet.UnmarshalBinary(payload) == nil {
				packet.SenderIP = source
				s.checks.note(packet)
			}
		}
		if len(s.answer.Servers) > maxListed || len(s.checks.servers()) > maxListed {
			t.Error("a list grew past its bound")
		}
	})
}
