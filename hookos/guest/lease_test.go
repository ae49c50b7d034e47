package guest

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

func TestAPortWithoutAnAddressTakesALease(t *testing.T) {
	mac := net.HardwareAddr{2, 0, 0, 0, 0, 7}
	server, machine := netnstest.New(t), netnstest.Own(t)
	netnstest.Connect(
		netnstest.Port{In: server, Name: "lan", Address: "192.0.2.1/25"},
		netnstest.Port{In: machine, Name: "eth0", MAC: mac.String()})
	server.Dnsmasq("--no-ping", "--dhcp-range=192.0.2.50,192.0.2.50", "--dhcp-option=option:dns-server,192.0.2.53")

	port, err := configure(t.Context(), findNIC(mac), nic.NIC{MAC: mac}, zap.NewNop())
	const want = "192.0.2.50/25 192.0.2.1 [192.0.2.53]"
	if got := fmt.Sprint(port.Address, port.Gateway, port.Nameservers); err != nil || got != want {
		t.Fatalf("got %s, %v; want %s", got, err, want)
	}
	if route := machine.Run("ip", "route", "get", "198.51.100.1"); !strings.Contains(route, "via 192.0.2.1 dev eth0 src 192.0.2.50") {
		t.Errorf("the way out is %s", route)
	}
}
