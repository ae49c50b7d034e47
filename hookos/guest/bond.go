package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/vishvananda/netlink"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/nic"
)

// bondName is not bond0, which the driver makes by itself as it loads, and in another mode.
const bondName = "uplink"

// connectBond needs only one port that works, so that a dead NIC or a loose cable stops no install.
// booted joins first, since it is known to lead to the admin machine. It may be nil.
func connectBond(ctx context.Context, network nic.NIC, booted net.HardwareAddr, log *zap.Logger) error {
	bond, err := addBond(network)
	if err != nil {
		return fmt.Errorf("making the %s bond: %w", network.Bond, err)
	}
	missing := network.Ports()
	if i := slices.IndexFunc(missing, func(port net.HardwareAddr) bool { return bytes.Equal(port, booted) }); i > 0 {
		missing[0], missing[i] = missing[i], missing[0]
	}
	var refusal error
	gather := func() {
		missing = slices.DeleteFunc(missing, func(port net.HardwareAddr) bool {
			hasJoined, err := joinBond(bond, port)
			refusal = errors.Join(refusal, err)
			return hasJoined
		})
	}
	// The ports' drivers load one after another. After this wait, the bond does without those that are not there.
	loading, cancel := context.WithTimeout(ctx, linkPatience)
	defer cancel()
	_ = await(loading, func() bool { gather(); return refusal != nil || len(missing) == 0 }, func() {})
	for _, port := range missing {
		log.Warn("the bond lacks a port: " + missingNICReport("/sys", port))
	}
	if refusal == nil {
		err = await(ctx,
			func() bool { gather(); return refusal != nil || hasCarrier(bond) },
			func() { log.Warn("none of the bond's ports has a link yet; check their cables and switch ports") })
	}
	if err := errors.Join(refusal, err); err != nil {
		return err
	}
	return connectLink(ctx, bond, network, log)
}

// addBond may be repeated, as it is when the agent starts again.
func addBond(network nic.NIC) (netlink.Link, error) {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.HardwareAddr, attrs.MTU = bondName, network.MAC, network.MTU
	wanted := netlink.NewLinkBond(attrs)
	wanted.Mode, wanted.Miimon = netlink.StringToBondMode(string(network.Bond)), nic.LinkCheckMillis
	if network.Bond == nic.LACP {
		wanted.LacpRate = netlink.BOND_LACP_RATE_FAST
	}
	if err := netlink.LinkAdd(wanted); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, err
	}
	bond, err := netlink.LinkByName(bondName)
	if err != nil {
		return nil, err
	}
	return bond, netlink.LinkSetUp(bond)
}

// joinBond returns false and no error while the machine has no such port.
func joinBond(bond netlink.Link, port net.HardwareAddr) (hasJoined bool, err error) {
	link := findNIC(port)
	if link == nil {
		return isMember(port), nil
	}
	// The kernel takes only a port that is down, and raises it itself.
	if err := errors.Join(netlink.LinkSetDown(link), netlink.LinkSetMaster(link, bond)); err != nil {
		return false, fmt.Errorf("adding %s (%s) to the bond, which fails if its firmware is missing or its largest MTU is below %d: %w",
			link.Attrs().Name, port, bond.Attrs().MTU, err)
	}
	return true, nil
}

// isMember goes by a port's permanent address, since a bond gives all its ports its own.
func isMember(port net.HardwareAddr) bool {
	links, _ := netlink.LinkList() // The caller asks again.
	return slices.ContainsFunc(links, func(link netlink.Link) bool {
		member, isBonded := link.Attrs().Slave.(*netlink.BondSlave)
		return isBonded && bytes.Equal(member.PermHardwareAddr, port)
	})
}
