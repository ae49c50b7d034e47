package tftp

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

// cable joins a machine to the tests' own namespace. The address that the
// machine asks is not the one that routing would answer from.
func cable(t *testing.T) (host, machine *netnstest.Namespace) {
	host, machine = netnstest.Own(t), netnstest.New(t)
	netnstest.Connect(
		netnstest.Port{In: host, Name: "lan", Address: "192.0.2.2/24"},
		netnstest.Port{In: machine, Name: "eth0", Address: "192.0.2.7/24"})
	host.Run("ip", "address", "add", "192.0.2.1/24", "dev", "lan")
	return host, machine
}

// stockClient runs one command of tftp-hpa, whose exit status says little.
func stockClient(machine *netnstest.Namespace, command ...string) string {
	output, _ := machine.Command("tftp", append([]string{"-m", "binary", "192.0.2.1", "-c"}, command...)...).CombinedOutput()
	return string(output)
}

func checkFile(t *testing.T, path string, want []byte, output string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes, %v; want the %d that were served\n%s", len(got), err, len(want), output)
	}
}

func TestStockClientsFetchEverySize(t *testing.T) {
	_, machine := cable(t)
	files := map[string][]byte{}
	for _, size := range []int{0, 1, 511, 512, 513, 1468, 2 * 1468, 300_000} {
		files[strconv.Itoa(size)] = content(size)
	}
	server := start(t, holding(files), "192.0.2.1:69")
	for name, want := range files {
		path := filepath.Join(t.TempDir(), name)
		checkFile(t, path, want, stockClient(machine, "get", name, path))
		server.expect(Sent)
		path += ".busybox"
		checkFile(t, path, want, machine.Run("busybox", "tftp", "-g", "-b", "1468", "-r", name, "-l", path, "192.0.2.1"))
		server.expect(Sent)
	}
}

func TestStockClientCannotWriteOrLeaveTheFolder(t *testing.T) {
	_, machine := cable(t)
	start(t, holding(map[string][]byte{"../secret": {1}, "f": {1}}), "192.0.2.1:69")
	path := filepath.Join(t.TempDir(), "file")
	if output := stockClient(machine, "get", "../secret", path); !strings.Contains(output, "no such file") {
		t.Errorf("get ../secret printed %q, want a refusal", output)
	}
	if output := stockClient(machine, "put", path, "f"); !strings.Contains(output, "does not support write") {
		t.Errorf("put printed %q, want a refusal", output)
	}
}

func TestStockClientOnALossyLink(t *testing.T) {
	host, machine := cable(t)
	data := content(20_000)
	server := start(t, holding(map[string][]byte{"f": data}), "192.0.2.1:69")
	// Every 19th packet in each direction is lost.
	const loss = "add table ip loss; add chain ip loss in { type filter hook input priority 0; };" +
		"add rule ip loss in meta l4proto udp numgen inc mod 19 == 5 counter drop"
	host.Run("nft", loss)
	defer host.Run("nft", "delete table ip loss")
	machine.Run("nft", loss)

	path := filepath.Join(t.TempDir(), "f")
	checkFile(t, path, data, stockClient(machine, "get", "f", path))
	server.expect(Sent)
	for _, side := range []*netnstest.Namespace{host, machine} {
		if rules := side.Run("nft", "list table ip loss"); strings.Contains(rules, "packets 0 ") {
			t.Errorf("nothing was lost:\n%s", rules)
		}
	}
}

func TestBlocksFitASmallMTUAndComeFromTheAddressAsked(t *testing.T) {
	host, machine := cable(t)
	host.Run("ip", "link", "set", "lan", "mtu", "1400")
	server := start(t, holding(map[string][]byte{"f": content(3000)}), "192.0.2.1:69")
	c := &client{t: t, conn: machine.ListenUDP("192.0.2.7:0"), peer: server.address}
	c.send(requestFor(opRead, "f", "octet", "blksize", "1468"))
	if got := c.options()["blksize"]; got != "1368" || c.peer.Addr().Unmap() != server.address.Addr().Unmap() {
		t.Errorf("got blksize %s from %s, want 1368 from 192.0.2.1", got, c.peer)
	}
	c.abort(8)
}
