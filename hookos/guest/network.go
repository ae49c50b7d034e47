package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/nic"
)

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
	name := link.Attrs().Name
	if link, err = raise(link, port.VLAN); err != nil {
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
		// A VLAN has its NIC's address, and so has a virtual function that a paravirtual NIC leads.
		if bytes.Equal(link.Attrs().HardwareAddr, mac) && link.Type() != "vlan" && link.Attrs().MasterIndex == 0 {
			return link
		}
	}
	return nil
}

// raise returns the link that is to have the address. Like configure, it may be repeated, as it is when the agent starts again.
func raise(link netlink.Link, vlan int) (netlink.Link, error) {
	loopback := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}
	if err := errors.Join(netlink.LinkSetUp(loopback), netlink.LinkSetUp(link)); err != nil {
		return nil, fmt.Errorf("bringing it up, which fails if its firmware is missing: %w", err)
	}
	if vlan == 0 {
		return link, nil
	}
	link, err := addVLAN(link, vlan)
	if err != nil {
		return nil, fmt.Errorf("adding VLAN %d: %w", vlan, err)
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
		go keepLease(ctx, link, lease, log)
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
	attrs.Name, attrs.ParentIndex = fmt.Sprintf("vlan%d", id), link.Attrs().Index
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
