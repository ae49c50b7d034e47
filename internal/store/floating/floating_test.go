package floating_test

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/store/floating"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

func connect(t *testing.T) (ours, neighbour *netnstest.Namespace) {
	ours, neighbour = netnstest.Own(t), netnstest.New(t)
	netnstest.Connect(netnstest.Port{In: ours, Name: "eth0", Address: "192.0.2.1/24"}, netnstest.Port{In: neighbour, Name: "eth0", Address: "192.0.2.2/24"})
	return ours, neighbour
}

func hold(t *testing.T, ip string, job func(context.Context) error) error {
	address, err := floating.Find(netip.MustParseAddr(ip), "")
	if err != nil {
		return err
	}
	return address.Hold(t.Context(), job)
}

func TestAnAddressIsAnnouncedAndGivenUp(t *testing.T) {
	ours, neighbour := connect(t)
	neighbour.Run("ip", "neighbour", "add", "192.0.2.5", "dev", "eth0", "lladdr", "02:00:00:00:00:99", "nud", "stale")
	err := hold(t, "192.0.2.5", func(context.Context) error {
		netnstest.Await(t, "the neighbour to forget the last holder", func() bool {
			return strings.Contains(neighbour.Run("ip", "neighbour", "show", "192.0.2.5"), ours.MAC("eth0").String())
		})
		if listing := ours.Run("ip", "address", "show", "to", "192.0.2.5"); !strings.Contains(listing, "192.0.2.5/32 scope global dynamic") {
			t.Errorf("want an address that runs out, got:\n%s", listing)
		}
		// A standby on the same host must not take it for one of the host's own.
		_, err := floating.Find(netip.MustParseAddr("192.0.2.5"), "eth0")
		return err
	})
	if left := ours.Run("ip", "address", "show", "to", "192.0.2.5"); err != nil || left != "" {
		t.Errorf("got %v, and this is left:\n%s", err, left)
	}
}

func TestAnAddressThatIsNotFreeIsRefused(t *testing.T) {
	ours, neighbour := connect(t)
	ours.Run("ip", "address", "add", "192.0.2.7/32", "dev", "eth0")
	before := ours.Run("ip", "-4", "address")
	for ip, want := range map[string]string{
		"192.0.2.1":    "this host's own address, on eth0",
		"192.0.2.7":    "this host's own address, on eth0",
		"192.0.2.2":    neighbour.MAC("eth0").String() + " answers for it",
		"192.0.2.0":    "first or last address",
		"192.0.2.255":  "first or last address",
		"198.51.100.5": "not on the subnet",
	} {
		if err := hold(t, ip, func(context.Context) error { return nil }); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", ip, err, want)
		}
	}
	if after := ours.Run("ip", "-4", "address"); after != before {
		t.Errorf("the addresses have changed from\n%s\nto\n%s", before, after)
	}
}
