package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/nic"
)

// portPatience is how long each of several ports gets to reach the admin machine before the next has its turn.
const portPatience = 8 * time.Second

// Connect brings up the network. It returns the port that it has taken if the machine has several, and they are no bond.
func (h *Host) Connect(ctx context.Context) (port net.HardwareAddr, err error) {
	if h.isConnected {
		return h.port, nil
	}
	network := h.params.NIC
	switch {
	case network.Bond != "":
		err = connectBond(ctx, network, h.params.Port, h.log)
	case len(network.OtherPorts) == 0:
		err = connect(ctx, network, h.log)
	case h.params.Port != nil:
		network.MAC, h.port = h.params.Port, h.params.Port
		err = connect(ctx, network, h.log)
	default:
		h.port, err = h.tryPorts(ctx)
	}
	h.isConnected = err == nil
	return h.port, err
}

// tryPorts finds the port that leads to the admin machine. All stay up, so that their switch ports have time to open.
func (h *Host) tryPorts(ctx context.Context) (net.HardwareAddr, error) {
	home, err := url.Parse(string(h.params.Home))
	if err != nil {
		return nil, err
	}
	var found net.HardwareAddr
	leadsHome := func(port net.HardwareAddr) bool {
		link := findNIC(port)
		if link == nil || netlink.LinkSetUp(link) != nil || !hasCarrier(link) {
			return false
		}
		trying, cancel := context.WithTimeout(ctx, portPatience)
		defer cancel()
		network := h.params.NIC
		network.MAC, found = port, port
		if connect(trying, network, h.log) == nil && answers(trying, home.Host) {
			return true
		}
		disconnect(link, network.VLAN)
		return false
	}
	err = await(ctx,
		func() bool { return slices.ContainsFunc(h.params.Ports(), leadsHome) },
		func() {
			h.log.Warn("none of the machine's ports leads to " + home.Host + " yet; check their cables and switch ports")
		})
	return found, err
}

// answers counts a refusal too, which shows that the host is there.
func answers(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp4", address)
	if err == nil {
		conn.Close()
	}
	return err == nil || errors.Is(err, unix.ECONNREFUSED)
}

// disconnect undoes connect as far as that came, so its errors tell nothing.
func disconnect(link netlink.Link, vlan int) {
	if tagged, err := netlink.LinkByName(vlanName(vlan)); err == nil {
		_ = netlink.LinkDel(tagged)
	}
	addresses, _ := netlink.AddrList(link, netlink.FAMILY_V4)
	for _, address := range addresses {
		_ = netlink.AddrDel(link, &address)
	}
}

func hasCarrier(link netlink.Link) bool {
	return attribute("/sys/class/net", link.Attrs().Name, "carrier") == "1"
}

func vlanName(id int) string { return fmt.Sprintf("vlan%d", id) }

// connect waits for the NIC to appear, waits for its link and configures it. The
// other NICs stay down, so that no packet leaves by one of them.
func connect(ctx context.Context, port nic.NIC, log *zap.Logger) error {
	var link netlink.Link
	err := await(ctx,
		func() bool { link = findNIC(port.MAC); return link != nil },
		func() { log.Warn(missingNICReport("/sys", port.MAC)) })
	if err != nil {
		return err
	}
	return connectLink(ctx, link, port, log)
}

// connectLink takes a NIC or a bond.
func connectLink(ctx context.Context, link netlink.Link, port nic.NIC, log *zap.Logger) (err error) {
	name := link.Attrs().Name
	if link, err = raise(link, port); err != nil {
		return fmt.Errorf("configuring %s (%s): %w", name, port.MAC, err)
	}
	err = await(ctx,
		func() bool { return attribute("/sys/class/net", name, "carrier") == "1" },
		func() {
			log.Warn(fmt.Sprintf("%s (%s) has no link yet; check its cable and its switch port", name, port.MAC))
		})
	if err != nil {
		return err
	}
	if port, err = configure(ctx, link, port, log); err != nil {
		return fmt.Errorf("configuring %s (%s): %w", name, port.MAC, err)
	}
	if err := os.WriteFile("/etc/resolv.conf", resolvConf(port.Nameservers), 0o644); err != nil {
		return err
	}
	where := describeNIC("/sys", name)
	if port.Bond != "" {
		where = fmt.Sprintf("an %s bond of %s", port.Bond, attribute("/sys/class/net", name, "bonding/slaves"))
	}
	if port.MTU != 0 {
		where += fmt.Sprintf(", MTU %d", port.MTU)
	}
	if port.VLAN != 0 {
		where += fmt.Sprintf(", VLAN %d", port.VLAN)
	}
	log.Info(fmt.Sprintf("the network is up: %s on %s", port.Address, where))
	return nil
}

// findNIC returns nil if no NIC has mac, or if a new one has interrupted the listing.
func findNIC(mac net.HardwareAddr) netlink.Link {
	links, err := netlink.LinkList()
	if err != nil {
		return nil
	}
	for _, link := range links {
		// A VLAN or a bond has its NIC's address, and so has a virtual function that a paravirtual NIC leads.
		isStacked := link.Type() == "vlan" || link.Type() == "bond"
		if bytes.Equal(link.Attrs().HardwareAddr, mac) && !isStacked && link.Attrs().MasterIndex == 0 {
			return link
		}
	}
	return nil
}

// raise returns the link that is to have the address. Like configure, it may be repeated, as it is when the agent starts again.
func raise(link netlink.Link, port nic.NIC) (netlink.Link, error) {
	// Otherwise any port that is up would answer for this one's address.
	if err := os.WriteFile("/proc/sys/net/ipv4/conf/all/arp_ignore", []byte("1"), 0); err != nil {
		return nil, err
	}
	// A VLAN takes the MTU that its link has when it is made.
	if port.MTU != 0 {
		if err := netlink.LinkSetMTU(link, port.MTU); err != nil {
			return nil, fmt.Errorf("setting the MTU %d, which may be more than it can carry: %w", port.MTU, err)
		}
	}
	loopback := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}
	if err := errors.Join(netlink.LinkSetUp(loopback), netlink.LinkSetUp(link)); err != nil {
		return nil, fmt.Errorf("bringing it up, which fails if its firmware is missing: %w", err)
	}
	if port.VLAN == 0 {
		return link, nil
	}
	link, err := addVLAN(link, port.VLAN)
	if err != nil {
		return nil, fmt.Errorf("adding VLAN %d: %w", port.VLAN, err)
	}
	return link, nil
}

// configure returns the network that link has now, which is a lease if port has no address.
func configure(ctx context.Context, link netlink.Link, port nic.NIC, log *zap.Logger) (nic.NIC, error) {
	if !port.Address.IsValid() {
		lease, err := takeLease(ctx, link, log)
		if err != nil {
			return port, err
		}
		// The lease outlasts the wait for the network.
		go keepLease(context.WithoutCancel(ctx), link, lease, log)
		port = withLease(port, lease)
	}
	return port, setAddress(link, port)
}

func setAddress(link netlink.Link, port nic.NIC) error {
	own := port.Address.Addr()
	address := &netlink.Addr{
		IPNet: &net.IPNet{IP: own.AsSlice(), Mask: net.CIDRMask(port.Address.Bits(), own.BitLen())},
	}
	if err := netlink.AddrReplace(link, address); err != nil {
		return fmt.Errorf("setting the address %s: %w", port.Address, err)
	}
	if !port.Gateway.IsValid() {
		return nil
	}
	// On-link, because some hosting networks put the gateway outside the subnet.
	route := &netlink.Route{LinkIndex: link.Attrs().Index, Gw: port.Gateway.AsSlice(), Flags: unix.RTNH_F_ONLINK}
	if err := netlink.RouteReplace(route); err != nil {
		return fmt.Errorf("setting the gateway %s: %w", port.Gateway, err)
	}
	return nil
}

func addVLAN(link netlink.Link, id int) (netlink.Link, error) {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.ParentIndex = vlanName(id), link.Attrs().Index
	if err := netlink.LinkAdd(&netlink.Vlan{LinkAttrs: attrs, VlanId: id}); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, err
	}
	vlan, err := netlink.LinkByName(attrs.Name)
	if err != nil {
		return nil, err
	}
	return vlan, netlink.LinkSetUp(vlan)
}

func resolvConf(servers []netip.Addr) []byte {
	var text []byte
	for _, server := range servers {
		text = fmt.Appendf(text, "nameserver %s\n", server)
	}
	return text
}
