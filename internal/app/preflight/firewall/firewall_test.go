package firewall

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

var (
	hostAddress, machineAddress = netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.11")

	packets = []Packet{
		{"eth0", "udp", machineAddress, netip.MustParseAddr("255.255.255.255"), 67},
		{"eth0", "udp", machineAddress, hostAddress, 69},
		{"eth0", "tcp", machineAddress, hostAddress, 7171},
	}
)

const all = "UDP 67, UDP 69, TCP 7171"

func nft(policy, rules string) string {
	return "nft -f - <<'END'\ntable inet guard {\nset open { type inet_service; flags interval; elements = { 60-68, 7171 } }\n" +
		"chain lan {\nudp dport 69 accept\n}\nchain in {\ntype filter hook input priority 0; policy " + policy + "\n" + rules + "\n}\n}\nEND"
}

// Each verdict is compared with the kernel's, and each remedy is run.
func TestVerdictsAndRemedies(t *testing.T) {
	for name, test := range map[string]struct{ setup, filter, dropped string }{
		"no rules":       {setup: "true"},
		"policy":         {nft("drop", ""), "nftables (table inet guard, chain in)", all},
		"usual server":   {nft("drop", "ct state established,related accept\niif lo accept\nicmp type echo-request accept\nip6 saddr ::1 accept\nudp sport 67 udp dport 68 accept\ntcp dport 22 accept"), "nftables", all},
		"named set":      {nft("drop", "th dport @open counter accept"), "nftables", "UDP 69"},
		"reject":         {nft("accept", "tcp dport > 1024 log reject with tcp reset"), "nftables", "TCP 7171"},
		"negation":       {nft("accept", "udp dport != { 67, 53 } drop"), "nftables", "UDP 69"},
		"verdict map":    {nft("drop", `iifname vmap { "eth0" : jump lan, "lo" : accept }`), "nftables", "UDP 67, TCP 7171"},
		"goto":           {nft("drop", "meta l4proto udp goto lan\naccept"), "nftables", "UDP 67"},
		"trusted subnet": {setup: nft("drop", "ip saddr 192.0.2.0/24 limit rate 100/second accept")},
		"wildcard name":  {setup: nft("drop", `iifname "eth*" accept`)},
		"another NIC":    {setup: nft("accept", `iifname "eth1" drop`)},
		"bad flags":      {setup: nft("accept", "tcp flags & (fin|syn) == (fin|syn) drop\ntcp flags & (fin|syn|rst|ack) != syn ct state new drop\ntcp flags & (fin|syn|rst|psh|ack|urg) == 0 drop")},
		"not SYN":        {setup: nft("accept", "tcp flags & syn == 0 drop\ntcp flags & ack == ack ct state new drop")},
		"no ACK":         {setup: nft("drop", "meta l4proto udp accept\ntcp flags & ack == 0 accept\nct state established accept")},
		"broadcast":      {nft("accept", "meta pkttype broadcast drop"), "nftables", "UDP 67"},
		"IPv6 table":     {setup: strings.Replace(nft("drop", ""), "inet guard", "ip6 guard", 1)},
		"dormant table":  {setup: strings.Replace(nft("drop", ""), "guard {", "guard {\nflags dormant", 1)},
		"iptables' name": {"nft 'add table ip filter; add chain ip filter INPUT { type filter hook input priority 0; }; add rule ip filter INPUT udp dport { 69, 70 } drop'", "table ip filter", "UDP 69"},
		"iptables":       {"iptables-nft -P INPUT DROP; iptables-nft -A INPUT -p udp --dport 60:68 -m comment --comment '-j DROP' -j ACCEPT", "iptables (table filter, chain INPUT)", "UDP 69, TCP 7171"},
		"raw table":      {"iptables-nft -t raw -A PREROUTING -i eth+ -p udp -m multiport ! --dports 53,67 -j DROP", "table raw", "UDP 69"},
		"SYN":            {"iptables-nft -A INPUT -p tcp --syn -j REJECT", "iptables", "TCP 7171"},
		"all flags":      {setup: "iptables-nft -A INPUT -p tcp --tcp-flags ALL NONE -j DROP; iptables-nft -A INPUT -p tcp ! --syn -m state --state NEW -j DROP"},
		"policy only":    {"iptables-nft -P INPUT DROP", "iptables (table filter", all},
		"ufw":            {"iptables-nft-restore testdata/ufw.rules", "ufw", all},
		"firewalld":      {"nft -f testdata/firewalld.nft", "firewalld", all},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host, machine := newPair(t)
			host.Run("sh", "-ec", test.setup)
			found := blocks(t, host)
			if got := droppedByKernel(t, host, machine, test.dropped); got != test.dropped {
				t.Fatalf("the kernel dropped %q, want %q", got, test.dropped)
			}
			if test.dropped == "" {
				if found != nil {
					t.Errorf("got %+v, want no block", found)
				}
				return
			}
			if len(found) != 1 || !found[0].Certain || names(found[0].Dropped) != test.dropped || !strings.Contains(found[0].Filter, test.filter) {
				t.Fatalf("got %+v, want %s to drop %s", found, test.filter, test.dropped)
			}
			// The rules are those that these two made, but their programs are not here.
			if want, managed := map[string]string{
				"ufw":       "sudo ufw allow in on eth0 to any port 67,69 proto udp && sudo ufw allow in on eth0 to any port 7171 proto tcp",
				"firewalld": " --add-port=67/udp --add-port=69/udp --add-port=7171/tcp",
			}[name]; managed {
				if !strings.HasSuffix(found[0].Command, want) {
					t.Errorf("got the remedy %q, want %q", found[0].Command, want)
				}
				return
			}
			host.Run("sh", "-ec", strings.ReplaceAll(found[0].Command, "sudo ", ""))
			if left, dropped := blocks(t, host), droppedByKernel(t, host, machine, ""); left != nil || dropped != "" {
				t.Errorf("after %s: got %+v, and the kernel dropped %q", found[0].Command, left, dropped)
			}
		})
	}
}

func TestRuleOutsideTheModelLeavesDoubt(t *testing.T) {
	for _, setup := range []string{
		nft("drop", "ether saddr 02:00:00:00:00:01 accept"),
		nft("drop", "meta l4proto . th dport { udp . 67, udp . 69, tcp . 7171 } accept"),
		nft("drop", "quota until 1 mbytes accept"),
		"iptables-nft -P INPUT DROP; iptables-nft -A INPUT -m mac --mac-source 02:00:00:00:00:01 -j ACCEPT",
		"iptables-nft -P INPUT DROP; iptables-nft -A INPUT -m connmark ! --mark 1 -m addrtype --limit-iface-in --src-type UNICAST -j ACCEPT",
	} {
		host := netnstest.New(t)
		host.Run("sh", "-ec", setup)
		if found := blocks(t, host); len(found) != 1 || found[0].Certain {
			t.Errorf("%s\ngot %+v, want one uncertain block", setup, found)
		}
	}
}

func newPair(t *testing.T) (host, machine *netnstest.Namespace) {
	host, machine = netnstest.New(t), netnstest.New(t)
	netnstest.Connect(netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.2/24"}, netnstest.Port{In: machine, Name: "eth0", Address: "192.0.2.11/24"})
	machine.Run("ip", "route", "add", "default", "dev", "eth0")
	return host, machine
}

func blocks(t *testing.T, host *netnstest.Namespace) (found []Block) {
	host.Do(func() { found = Read(t.Context()).Blocks(packets) })
	return found
}

func names(list []Packet) string {
	var words []string
	for _, p := range list {
		words = append(words, p.String())
	}
	return strings.Join(words, ", ")
}

// droppedByKernel sends the packets. It waits long only for those that should arrive.
func droppedByKernel(t *testing.T, host, machine *netnstest.Namespace, expected string) string {
	return names(slices.DeleteFunc(slices.Clone(packets), func(p Packet) bool {
		if strings.Contains(expected, p.String()) {
			return arrives(t, host, machine, p, 100*time.Millisecond)
		}
		return arrives(t, host, machine, p, 10*time.Second)
	}))
}

func arrives(t *testing.T, host, machine *netnstest.Namespace, p Packet, patience time.Duration) bool {
	var (
		stream   *net.TCPListener
		datagram *net.UDPConn
		conn     net.Conn
		err      error
	)
	host.Do(func() {
		if p.Protocol == "tcp" {
			stream, err = net.ListenTCP("tcp4", &net.TCPAddr{Port: int(p.Port)})
		} else {
			datagram, err = net.ListenUDP("udp4", &net.UDPAddr{Port: int(p.Port)})
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if stream != nil {
		defer stream.Close()
	} else {
		defer datagram.Close()
	}
	machine.Do(func() {
		conn, err = net.DialTimeout(p.Protocol, netip.AddrPortFrom(p.Destination, p.Port).String(), patience)
	})
	if err != nil {
		return false
	}
	defer conn.Close()
	if stream != nil {
		return true
	}
	if _, err := conn.Write([]byte("x")); err != nil {
		t.Fatal(err)
	}
	_ = datagram.SetReadDeadline(time.Now().Add(patience))
	_, err = datagram.Read(make([]byte, 1))
	return err == nil
}

func checkBlocks(t *testing.T, tables []*table) {
	for _, block := range (Rules{tables}).Blocks(packets) {
		if len(block.Dropped) == 0 || !strings.HasPrefix(block.Command, "sudo ") {
			t.Errorf("got %+v, want packets and a remedy", block)
		}
	}
}

func FuzzIptables(f *testing.F) {
	ufw, err := os.ReadFile("testdata/ufw.rules")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(ufw))
	f.Add("*filter\n:INPUT DROP\n-A INPUT ! ! --tcp-flags\n-A INPUT ! --comment\n-A INPUT -j INPUT\n")
	f.Fuzz(func(t *testing.T, listing string) { checkBlocks(t, parseIptables("iptables", listing)) })
}

func FuzzNftables(f *testing.F) {
	const start = `{"nftables":[{"chain":{"family":"inet","table":"t","name":"c","hook":"input","policy":"drop"}},` +
		`{"set":{"family":"inet","table":"t","name":"s","elem":[{"range":[1,68]},{"elem":{"val":69}}]}},` +
		`{"rule":{"family":"inet","table":"t","chain":"c","expr":[`
	f.Add([]byte(start + `{"match":{"op":"==","left":{"payload":{"protocol":"udp","field":"dport"}},"right":"@s"}},{"accept":null}]}}]}`))
	f.Add([]byte(start + `{"vmap":{"key":{"meta":{"key":"iifname"}},"data":{"set":[["eth0",{"goto":{"target":"c"}}]]}}}]}}]}`))
	f.Fuzz(func(t *testing.T, listing []byte) { checkBlocks(t, parseNftables(listing)) })
}
