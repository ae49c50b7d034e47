package lab

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
)

// bondPorts is how many ports a machine with TwoPorts has, and how many a Switch has for it.
const bondPorts = 2

// SecondMAC returns the MAC of the second port of a machine that has TwoPorts.
func (m Machine) SecondMAC() net.HardwareAddr { return m.otherMAC(1) }

// DownlinkMAC returns the MAC of the port of a Switch to which the machine's port with this index is cabled.
func (m Machine) DownlinkMAC(index int) net.HardwareAddr { return m.otherMAC(bondPorts + index) }

func (m Machine) otherMAC(number int) net.HardwareAddr {
	mac := slices.Clone(m.MAC)
	mac[3] += byte(number)
	return mac
}

// port is one of a machine's NICs, with its cable. That leads to a tap, to a relay, or else to another machine.
type port struct {
	// id is QEMU's name for the NIC.
	id    string
	mac   net.HardwareAddr
	tap   string
	relay *relay
	// near and far are the sockets at the ends of a cable between two machines. They
	// are relative to the lab's state folder, since a socket's path has to be short.
	near, far string
	isPulled  bool
}

func portID(index int) string     { return fmt.Sprint("port", index) }
func downlinkID(index int) string { return fmt.Sprint("downlink", index) }

func cableEnds(switchName string, index int) (atSwitch, atMachine string) {
	return fmt.Sprintf("%s/%s.sock", switchName, downlinkID(index)), fmt.Sprintf("%s/far-%s.sock", switchName, portID(index))
}

func (n *network) addPorts(m Machine) (ports []port, err error) {
	macs := []net.HardwareAddr{m.MAC}
	if m.TwoPorts {
		macs = append(macs, m.SecondMAC())
	}
	for i, mac := range macs {
		p := port{id: portID(i), mac: mac}
		switch {
		case m.PluggedInto != "":
			p.far, p.near = cableEnds(m.PluggedInto, i)
		case m.VLAN == 0 && canOpen("/dev/net/tun"):
			p.tap, err = n.addTap(m.Routed)
		default:
			p.relay, err = n.addRelay(m.Routed, m.VLAN)
		}
		if err != nil {
			return nil, err
		}
		ports = append(ports, p)
	}
	for i := 0; m.Switch && i < bondPorts; i++ {
		p := port{id: downlinkID(i), mac: m.DownlinkMAC(i)}
		p.near, p.far = cableEnds(m.Name, i)
		ports = append(ports, p)
	}
	return ports, nil
}

// plugs is what one QEMU needs for its NICs.
type plugs struct {
	args []string
	// sockets are QEMU's extra files, which the caller closes once it has started.
	sockets []*os.File
	unplugs []func()
}

func (p *plugs) closeSockets() {
	for _, socket := range p.sockets {
		socket.Close()
	}
}

func (p *plugs) unplug() {
	for _, unplug := range p.unplugs {
		unplug()
	}
}

func plugIn(m Machine, ports []port) (*plugs, error) {
	const firstExtraFile = 3
	all := &plugs{}
	for i, p := range ports {
		netdev := fmt.Sprintf("dgram,local.type=unix,local.path=%s,remote.type=unix,remote.path=%s", p.near, p.far)
		switch {
		case p.tap != "":
			netdev = "tap,script=no,downscript=no,ifname=" + p.tap
		case p.relay != nil:
			socket, unplug, err := p.relay.connect()
			if err != nil {
				all.closeSockets()
				all.unplug()
				return nil, fmt.Errorf("connecting its NIC: %w", err)
			}
			netdev = fmt.Sprint("socket,fd=", firstExtraFile+len(all.sockets))
			all.sockets, all.unplugs = append(all.sockets, socket), append(all.unplugs, unplug)
		}
		device := nicDevice(m)
		if i > 0 {
			device = fmt.Sprintf("%s,mac=%s,romfile=", escape(m.NIC), p.mac)
		}
		if len(ports) > 1 && m.NIC == virtioNIC {
			// 802.3ad groups only ports that have a speed.
			device += ",speed=1000,duplex=full"
		}
		all.args = append(all.args, "-netdev", netdev+",id=cable-"+p.id, "-device", device+",id="+p.id+",netdev=cable-"+p.id)
	}
	return all, nil
}

// setCable reports false if the machine has no such port.
func (v *vm) setCable(id string, isPulled bool) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	i := slices.IndexFunc(v.ports, func(p port) bool { return p.id == id })
	if i < 0 {
		return false
	}
	v.ports[i].isPulled = isPulled
	if v.running() {
		v.showCables()
	}
	return true
}

// showCables tells the running QEMU which of its NICs have a link.
func (v *vm) showCables() {
	for _, p := range v.ports {
		// This fails only once QEMU has ended, and the next one is told again.
		_, _ = fmt.Fprintf(v.monitor, `{"execute":"set_link","arguments":{"name":%q,"up":%t}}`+"\n", p.id, !p.isPulled)
	}
}

type cableRequest = struct {
	Machine  string
	Port     int
	IsPulled bool
}

// Cable pulls or plugs one, which a Switch at its other end sees too.
func (s *supervisor) Cable(request cableRequest, _ *struct{}) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	machine := s.machines[request.Machine]
	if machine == nil || !machine.setCable(portID(request.Port), request.IsPulled) {
		return fmt.Errorf("the lab has no machine %q with a port %d", request.Machine, request.Port)
	}
	if far := s.machines[machine.PluggedInto]; far != nil {
		far.setCable(downlinkID(request.Port), request.IsPulled)
	}
	return nil
}

// PullCable takes the link from a machine's first or second port, 0 or 1, until PlugCable.
func (l *Lab) PullCable(ctx context.Context, machine string, port int) error {
	return l.dir.call(ctx, "Cable", cableRequest{machine, port, true}, &struct{}{})
}

// PlugCable undoes PullCable.
func (l *Lab) PlugCable(ctx context.Context, machine string, port int) error {
	return l.dir.call(ctx, "Cable", cableRequest{machine, port, false}, &struct{}{})
}
