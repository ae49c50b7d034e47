// Package podnetwork is the built-in network between pods: a bridge on each node, a route
// to every other node's subnet, and a firewall that holds new connections to NetworkPolicy.
package podnetwork

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/node/member"
)

// Route gives the node named self its bridge, and a route to each other node's share of each range of
// pods that is not zero. Of two nodes with one subnet, the later has it.
func Route(root, self string, nodes []member.Node, ranges ...netip.Prefix) error {
	var faults []error
	var ownSubnets []netip.Prefix
	for _, pods := range given(ranges) {
		gateways := map[netip.Prefix]netip.Addr{}
		var own netip.Prefix
		for _, n := range nodes {
			switch subnet, address := n.ShareOf(pods); {
			case n.Name == self:
				own = subnet
			case address.IsValid():
				gateways[subnet] = address
			}
		}
		delete(gateways, own)
		ownSubnets, faults = append(ownSubnets, own), append(faults, setRoutes(pods, gateways))
	}
	return errors.Join(append(faults, WriteBridge(root, ownSubnets...))...)
}

// setRoutes leaves no other route of its own into pods. It uses gateways up.
func setRoutes(pods netip.Prefix, gateways map[netip.Prefix]netip.Addr) error {
	var faults []error
	family := nl.GetIPFamily(pods.Addr().AsSlice())
	routes, err := netlink.RouteListFiltered(family, &netlink.Route{Protocol: unix.RTPROT_STATIC}, netlink.RT_FILTER_PROTOCOL)
	if err != nil {
		return err
	}
	for _, route := range routes {
		subnet, _ := netip.ParsePrefix(route.Dst.String()) // The default route may have none.
		switch via, isWanted := gateways[subnet]; {
		case isWanted && route.Gw.Equal(via.AsSlice()):
			delete(gateways, subnet)
		case !isWanted && pods.Contains(subnet.Addr()) && subnet.Bits() > pods.Bits():
			faults = append(faults, netlink.RouteDel(&route))
		}
	}
	for _, subnet := range slices.SortedFunc(maps.Keys(gateways), netip.Prefix.Compare) {
		to := &net.IPNet{IP: subnet.Addr().AsSlice(), Mask: net.CIDRMask(subnet.Bits(), subnet.Addr().BitLen())}
		if err := netlink.RouteReplace(&netlink.Route{Dst: to, Gw: gateways[subnet].AsSlice(), Protocol: unix.RTPROT_STATIC}); err != nil {
			faults = append(faults, fmt.Errorf("no route to the pods of %s (%w): nodes must share a subnet", gateways[subnet], err))
		}
	}
	return errors.Join(faults...)
}
