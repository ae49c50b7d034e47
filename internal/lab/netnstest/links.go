package netnstest

import (
	"fmt"
	"net"
	"testing"

	"github.com/vishvananda/netlink"
)

// Port is one end of a cable.
type Port struct {
	In   *Namespace
	Name string
	// Address, such as "192.0.2.1/24", and MAC are optional.
	Address, MAC string
}

// Connect joins two ports with a veth pair, and returns when it carries traffic.
func Connect(a, b Port) {
	t := a.In.t
	t.Helper()
	a.In.Run("ip", "link", "add", a.Name, "type", "veth", "peer", "name", b.Name, "netns", b.In.Path())
	a.configure()
	b.configure()
	a.In.AwaitUp(a.Name)
	b.In.AwaitUp(b.Name)
}

func (p Port) configure() {
	p.In.t.Helper()
	if p.In.own {
		// Its peer's removal may have taken it away already.
		p.In.t.Cleanup(func() { _ = p.In.Command("ip", "link", "delete", p.Name).Run() })
	}
	if p.MAC != "" {
		p.In.Run("ip", "link", "set", p.Name, "address", p.MAC)
	}
	if p.Address != "" {
		p.In.Run("ip", "address", "add", p.Address, "dev", p.Name)
	}
	p.In.Run("ip", "link", "set", p.Name, "up")
}

// AwaitUp waits until the kernel has noticed the interface's carrier, which it
// does some time after the link is set up.
func (n *Namespace) AwaitUp(name string) {
	n.t.Helper()
	if !eventually(func() bool { return n.link(name).OperState == netlink.OperUp }) {
		n.t.Fatalf("interface %s did not come up", name)
	}
}

// MAC returns the hardware address of an interface.
func (n *Namespace) MAC(name string) net.HardwareAddr {
	n.t.Helper()
	return n.link(name).HardwareAddr
}

func (n *Namespace) link(name string) *netlink.LinkAttrs {
	n.t.Helper()
	var link netlink.Link
	var err error
	n.Do(func() { link, err = netlink.LinkByName(name) })
	if err != nil {
		n.t.Fatalf("interface %s: %v", name, err)
	}
	return link.Attrs()
}

// Switch is an Ethernet segment: a bridge in a namespace of its own.
type Switch struct {
	namespace *Namespace
	ports     int
}

const bridgeName = "switch"

// NewSwitch returns a switch with nothing plugged in.
func NewSwitch(t testing.TB) *Switch {
	t.Helper()
	n := New(t)
	n.Run("ip", "link", "add", bridgeName, "up", "type", "bridge")
	return &Switch{namespace: n}
}

// Plug gives a namespace a new interface on the switch.
func (s *Switch) Plug(p Port) {
	s.namespace.t.Helper()
	s.ports++
	socket := fmt.Sprintf("port%d", s.ports)
	Connect(p, Port{In: s.namespace, Name: socket})
	s.namespace.Run("ip", "link", "set", socket, "master", bridgeName)
}
