package lab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	// Interface is each host's NIC.
	Interface = "lab0"
	// RoutedInterface is Router's second NIC, on RoutedSubnet.
	RoutedInterface = "lab1"
	// Router is the host between the two segments of a routed lab.
	Router = "router"

	admin        = "admin"
	mainBridge   = "main"
	routedBridge = "routed"
)

// Subnet is the segment that the admin host is on.
func Subnet() netip.Prefix { return netip.MustParsePrefix("192.0.2.0/24") }

// AdminAddress is the address of the host on which Command runs programs.
func AdminAddress() netip.Addr { return netip.MustParseAddr("192.0.2.1") }

// RouterAddress is Router's address on Subnet.
func RouterAddress() netip.Addr { return netip.MustParseAddr("192.0.2.254") }

// RoutedSubnet is the segment behind Router.
func RoutedSubnet() netip.Prefix { return netip.MustParsePrefix("198.51.100.0/24") }

// RoutedGateway is Router's address on RoutedSubnet.
func RoutedGateway() netip.Addr { return netip.MustParseAddr("198.51.100.1") }

// network is the lab's wiring. The bridges have a namespace to themselves, so
// that each host sees just one NIC, whose link is up while the machines are off.
type network struct {
	switches namespace
	hosts    map[string]namespace
	ports    int
}

func newNetwork(spec Spec) (*network, error) {
	switches, err := newNamespace()
	if err != nil {
		return nil, err
	}
	n := &network{switches: switches, hosts: map[string]namespace{}}
	err = switches.do(func() error {
		return errors.Join(addLink(&netlink.Bridge{LinkAttrs: named(mainBridge)}), addLink(&netlink.Bridge{LinkAttrs: named(routedBridge)}))
	})
	if err != nil {
		return nil, err
	}
	if spec.Routed {
		if err := n.addRouter(); err != nil {
			return nil, fmt.Errorf("making the router: %w", err)
		}
	}
	for _, host := range append([]Host{{admin, AdminAddress()}}, spec.Hosts...) {
		if err := n.attach(host); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// attach adds a host, with a route to the other segment if there is one.
func (n *network) attach(host Host) error {
	if err := n.addHost(host); err != nil {
		return fmt.Errorf("making the host %s: %w", host.Name, err)
	}
	if _, isRouted := n.hosts[Router]; !isRouted {
		return nil
	}
	if err := n.hosts[host.Name].do(func() error { return routeToOtherSegment(host.Address) }); err != nil {
		return fmt.Errorf("adding a route to the host %s: %w", host.Name, err)
	}
	return nil
}

func (n *network) addHost(host Host) error {
	ns, err := newNamespace()
	if err != nil {
		return err
	}
	n.hosts[host.Name] = ns
	if err := ns.do(func() error { return netlink.LinkSetUp(&netlink.Device{LinkAttrs: named("lo")}) }); err != nil {
		return err
	}
	return n.addNIC(ns, Interface, host.Address)
}

func (n *network) addRouter() error {
	if err := n.addHost(Host{Router, RouterAddress()}); err != nil {
		return err
	}
	router := n.hosts[Router]
	if err := n.addNIC(router, RoutedInterface, RoutedGateway()); err != nil {
		return err
	}
	return router.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) })
}

func (n *network) addNIC(host namespace, name string, address netip.Addr) error {
	if err := n.addCable(RoutedSubnet().Contains(address), host, name); err != nil {
		return err
	}
	return host.do(func() error {
		nic, err := netlink.LinkByName(name)
		if err != nil {
			return err
		}
		// A MAC that follows from the address keeps the guests' ARP caches right after a restart.
		mac := append(net.HardwareAddr{0x02, 0x00}, address.AsSlice()...)
		return errors.Join(
			netlink.LinkSetHardwareAddr(nic, mac),
			netlink.AddrAdd(nic, &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(address, Subnet().Bits()))}),
			netlink.LinkSetUp(nic))
	})
}

// addCable joins a new switch port to a new interface in the namespace far.
func (n *network) addCable(routed bool, far namespace, name string) error {
	port := n.nextPort()
	return n.switches.do(func() error {
		cable := netlink.NewVeth(named(port))
		cable.PeerName, cable.PeerNamespace = name, netlink.NsFd(far.FD)
		if err := addPort(cable, routed); err != nil {
			return err
		}
		return finishFramesOn(port)
	})
}

// addTap makes a switch port for QEMU to open, and returns its name.
func (n *network) addTap(routed bool) (string, error) {
	port := n.nextPort()
	return port, n.switches.do(func() error {
		return addPort(&netlink.Tuntap{LinkAttrs: named(port), Mode: netlink.TUNTAP_MODE_TAP}, routed)
	})
}

func (n *network) nextPort() string {
	n.ports++
	return fmt.Sprintf("port%d", n.ports)
}

func addPort(port netlink.Link, routed bool) error {
	name := mainBridge
	if routed {
		name = routedBridge
	}
	bridge, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	if err := addLink(port); err != nil {
		return err
	}
	return netlink.LinkSetMaster(port, bridge)
}

func addLink(link netlink.Link) error {
	if err := netlink.LinkAdd(link); err != nil {
		return fmt.Errorf("making a %s device: %w", link.Type(), err)
	}
	return netlink.LinkSetUp(link)
}

func routeToOtherSegment(from netip.Addr) error {
	other, gateway := RoutedSubnet(), RouterAddress()
	if other.Contains(from) {
		other, gateway = Subnet(), RoutedGateway()
	}
	return netlink.RouteAdd(&netlink.Route{Dst: ipNet(other), Gw: gateway.AsSlice()})
}

// finishFramesOn turns off a device's checksum offload, and with it
// segmentation offload. A veth otherwise hands over frames that no wire would
// carry, and whoever reads them from a packet socket drops them.
func finishFramesOn(device string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	setting := struct{ command, value uint32 }{command: unix.ETHTOOL_STXCSUM}
	request := struct {
		name [unix.IFNAMSIZ]byte
		data unsafe.Pointer
		_    [24]byte // the rest of struct ifreq
	}{data: unsafe.Pointer(&setting)}
	copy(request.name[:], device)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return fmt.Errorf("turning off checksum offload on %s: %w", device, errno)
	}
	return nil
}

func named(name string) netlink.LinkAttrs {
	attrs := netlink.NewLinkAttrs()
	attrs.Name = name
	return attrs
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
