package netnstest

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
)

// udhcpcScript takes the address, as a client must before it can renew.
const udhcpcScript = `#!/bin/sh
case $1 in
bound) ip address replace "$ip/$mask" dev "$interface" ;;
renew) ;;
*) exit ;;
esac
for name in ip mask router dns ntpsrv hostname domain lease serverid staticroutes siaddr boot_file; do
	echo "$name=$(printenv $name)"
done
echo "done: $1"
`

// Udhcpc starts BusyBox's DHCP client. For each lease it prints the options as
// name=value lines, and then "done: bound" or "done: renew".
func (n *Namespace) Udhcpc(interfaceName string, args ...string) *Process {
	n.t.Helper()
	script := filepath.Join(n.t.TempDir(), "script")
	if err := os.WriteFile(script, []byte(udhcpcScript), 0o700); err != nil {
		n.t.Fatal(err)
	}
	return n.Start("udhcpc", append([]string{"-i", interfaceName, "-f", "-t", "30", "-T", "1", "-s", script}, args...)...)
}

// Lease waits until a process from Udhcpc has a lease, and returns its options.
func (p *Process) Lease() map[string]string {
	p.t.Helper()
	p.Await("done: bound")
	options := map[string]string{}
	for line := range strings.Lines(p.Output()) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), "="); found {
			options[name] = value
		}
	}
	return options
}

// ListenUDP opens a socket inside the namespace, until the test ends.
func (n *Namespace) ListenUDP(address string) *net.UDPConn {
	n.t.Helper()
	var conn *net.UDPConn
	var err error
	n.Do(func() { conn, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address))) })
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { conn.Close() })
	return conn
}

// DHCPConn sends DHCP messages that a test has put together.
type DHCPConn struct {
	t    testing.TB
	conn net.PacketConn
	to   *net.UDPAddr
}

// BroadcastDHCP speaks as firmware does that has no address yet.
func (n *Namespace) BroadcastDHCP(interfaceName string) *DHCPConn {
	n.t.Helper()
	var conn net.PacketConn
	var err error
	n.Do(func() { conn, err = nclient4.NewRawUDPConn(interfaceName, dhcpv4.ClientPort) })
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { conn.Close() })
	return &DHCPConn{n.t, conn, nclient4.DefaultServers}
}

// UnicastDHCP speaks from one address and port to another.
func (n *Namespace) UnicastDHCP(from, to string) *DHCPConn {
	n.t.Helper()
	return &DHCPConn{n.t, n.ListenUDP(from), net.UDPAddrFromAddrPort(netip.MustParseAddrPort(to))}
}

// Send sends any bytes.
func (c *DHCPConn) Send(payload []byte) {
	c.t.Helper()
	if _, err := c.conn.WriteTo(payload, c.to); err != nil {
		c.t.Fatal(err)
	}
}

// Receive returns the next message, whoever it is meant for, and its sender.
func (c *DHCPConn) Receive() (*dhcpv4.DHCPv4, string) {
	c.t.Helper()
	if err := c.conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		c.t.Fatal(err)
	}
	buffer := make([]byte, 1500)
	n, from, err := c.conn.ReadFrom(buffer)
	if err != nil {
		c.t.Fatalf("waiting for a DHCP message: %v", err)
	}
	message, err := dhcpv4.FromBytes(buffer[:n])
	if err != nil {
		c.t.Fatalf("%s sent no DHCP message: %v", from, err)
	}
	return message, from.String()
}

// Ask sends request, and returns the next message.
func (c *DHCPConn) Ask(request *dhcpv4.DHCPv4) *dhcpv4.DHCPv4 {
	c.t.Helper()
	c.Send(request.ToBytes())
	reply, _ := c.Receive()
	return reply
}
