package netnstest_test

import (
	"net"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

func TestLeaseCrossesASwitch(t *testing.T) {
	server, client, lan := netnstest.New(t), netnstest.New(t), netnstest.NewSwitch(t)
	lan.Plug(netnstest.Port{In: server, Name: "eth0", Address: "192.0.2.1/24"})
	lan.Plug(netnstest.Port{In: client, Name: "eth0", MAC: "02:00:00:00:00:07"})
	dnsmasq := server.Dnsmasq("--dhcp-range=192.0.2.0,static", "--dhcp-host="+client.MAC("eth0").String()+",192.0.2.7")

	output := client.Run("udhcpc", "-i", "eth0", "-f", "-q", "-n", "-s", "/bin/true")
	if !strings.Contains(output, "lease of 192.0.2.7") {
		t.Errorf("udhcpc printed %q, want a lease of 192.0.2.7", output)
	}
	dnsmasq.Await("DHCPACK(eth0) 192.0.2.7 02:00:00:00:00:07")
	if dnsmasq.Stop(); dnsmasq.Running() {
		t.Error("dnsmasq runs after Stop")
	}
}

func TestOwnNamespaceIsPrivateAndLeftClean(t *testing.T) {
	t.Run("socket opened by Do stays inside", func(t *testing.T) {
		peer := netnstest.New(t)
		netnstest.Connect(
			netnstest.Port{In: netnstest.Own(t), Name: "eth0", Address: "192.0.2.1/24"},
			netnstest.Port{In: peer, Name: "eth0", Address: "192.0.2.2/24"})
		var listener net.Listener
		var err error
		peer.Do(func() { listener, err = net.Listen("tcp", "192.0.2.2:80") })
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		conn, err := net.Dial("tcp", "192.0.2.2:80")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if from := conn.LocalAddr().String(); !strings.HasPrefix(from, "192.0.2.1:") {
			t.Errorf("dialled from %s, want 192.0.2.1", from)
		}
	})
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Name != "lo" {
			t.Errorf("the tests can reach interface %s", i.Name)
		}
	}
}
