package podnetwork

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/node/member"
)

var ipv6Pods = netip.MustParsePrefix("fd00:a::/56")

func addAddress(in *netnstest.Namespace, link, address string) {
	in.Run("ip", "address", "add", address, "dev", link, "nodad")
}

func TestBothFamiliesAreRoutedAndPodsGetTheNodesMTU(t *testing.T) {
	root, host := t.TempDir(), netnstest.New(t)
	netnstest.NewSwitch(t).Plug(netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.11/24"})
	host.Run("ip", "link", "set", "eth0", "mtu", "1400")
	host.Run("ip", "route", "add", "default", "via", "192.0.2.1")
	addAddress(host, "eth0", "2001:db8::11/64")
	var nodes []member.Node
	for _, i := range []byte{11, 12, 13} {
		n := nodeAt(i, fmt.Sprintf("10.244.%d.0/24", i))
		n.IPv6Address, n.IPv6Pods = netip.MustParseAddr(fmt.Sprint("2001:db8::", i)), netip.MustParsePrefix(fmt.Sprintf("fd00:a:0:%d::/64", i))
		nodes = append(nodes, n)
	}
	host.Do(func() {
		must(t, Route(root, "n11", nodes, pods, ipv6Pods), Route(root, "n11", nodes[:2], pods, ipv6Pods))
	})
	if got := host.Run("ip", "-6", "route", "show", "proto", "static"); !strings.HasPrefix(got, "fd00:a:0:12::/64 via 2001:db8::12 ") || strings.Count(got, "via") != 1 {
		t.Errorf("got the routes %q, want one to n12", got)
	}
	text, _ := os.ReadFile(filepath.Join(root, configPath))
	for _, want := range []string{`"mtu": 1400,`, `[[{"subnet": "10.244.11.0/24"}], [{"subnet": "fd00:a:0:11::/64"}]]`} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%s is missing from\n%s", want, text)
		}
	}
}

// The Judge is stood in for by a verdict that accepts all, so what is lost here would have gone round it.
func TestIPv6ReachesTheJudgeOrNobody(t *testing.T) {
	host, pod, outside := netnstest.New(t), netnstest.New(t), netnstest.New(t)
	netnstest.Connect(netnstest.Port{In: host, Name: bridgeName}, netnstest.Port{In: pod, Name: "eth0"})
	netnstest.Connect(netnstest.Port{In: host, Name: "eth0"}, netnstest.Port{In: outside, Name: "eth0"})
	for address, in := range map[string]*netnstest.Namespace{"2001:db8::11/64": host, "2001:db8::1/64": outside, "fd00:a::2/64": pod, "fd00:bad::2/64": pod} {
		addAddress(in, "eth0", address)
	}
	addAddress(host, bridgeName, "fd00:a::1/64")
	addAddress(host, bridgeName, "fe80::1/64")
	addAddress(host, "eth0", "fe80::11/64")
	host.Run("sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/all/forwarding")
	pod.Run("ip", "route", "add", "default", "via", "fd00:a::1")
	firewall := NewFirewall(pods, ipv6Pods)
	accepting := func() error { return firewall.write(firewall.rulesEndingIn(&expr.Verdict{Kind: expr.VerdictAccept})) }
	type packet struct {
		from, to   string
		hasOptions bool
	}
	seen := func(p packet, at *netnstest.Namespace, patience time.Duration) string {
		var listener *net.UDPConn
		var err error
		at.Do(func() { listener, err = net.ListenUDP("udp6", nil) })
		must(t, err, listener.SetReadDeadline(time.Now().Add(patience)))
		defer listener.Close()
		dialer := net.Dialer{LocalAddr: &net.UDPAddr{IP: net.ParseIP(p.from)}, Control: func(_, _ string, socket syscall.RawConn) error {
			return socket.Control(func(fd uintptr) {
				must(t, unix.BindToDevice(int(fd), "eth0"))
				if p.hasOptions {
					must(t, unix.SetsockoptString(int(fd), unix.IPPROTO_IPV6, unix.IPV6_DSTOPTS, "\x00\x00\x01\x04\x00\x00\x00\x00"))
				}
			})
		}}
		pod.Do(func() {
			conn, err := dialer.Dial("udp6", fmt.Sprintf("[%s]:%d", p.to, listener.LocalAddr().(*net.UDPAddr).Port))
			must(t, err)
			_, err = conn.Write([]byte("hello"))
			must(t, err, conn.Close())
		})
		if _, source, err := listener.ReadFromUDP(make([]byte, 10)); err == nil {
			return source.IP.String()
		}
		return ""
	}
	const own, short = "fd00:a::2", 300 * time.Millisecond
	host.Do(func() { must(t, accepting()) })
	if got := seen(packet{from: own, to: "2001:db8::1"}, outside, 20*time.Second); got != "2001:db8::11" {
		t.Errorf("outside sees %q, want the node's address", got)
	}
	for _, p := range []packet{{"fd00:bad::2", "fd00:a::1", false}, {own, "fe80::1", false}, {own, "ff02::1", false}, {own, "fd00:a::1", true}} {
		host.Do(func() { must(t, firewall.write(nil)) })
		unguarded := seen(p, host, 20*time.Second)
		host.Do(func() { must(t, accepting()) })
		if guarded := seen(p, host, short); unguarded == "" || guarded != "" {
			t.Errorf("%+v is seen as %q with no rules and as %q with them, want only the first", p, unguarded, guarded)
		}
	}
	host.Do(func() { must(t, firewall.Set(Closed)) })
	if got := seen(packet{from: own, to: "2001:db8::1"}, outside, short); got != "" {
		t.Errorf("outside sees %q through the closed gate", got)
	}
}
