// Package podnetwork is the built-in network between pods: a bridge on each node, a route
// to every other node's subnet, and a firewall that holds new connections to NetworkPolicy.
package podnetwork

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/privatefile"
	"github.com/ingot/ingot/internal/node/member"
)

const (
	networkName = "ingot-bridge"
	bridgeName  = "cni0"
	configPath  = "/etc/cni/net.d/10-" + networkName + ".conflist"
	// leaseFolder is where the plugin host-local notes which sandbox has an address.
	leaseFolder = "/run/cni-ipam"
)

const configText = `{
  "cniVersion": "1.0.0",
  "name": "` + networkName + `",
  "plugins": [
    {
      "type": "bridge",
      "bridge": "` + bridgeName + `",
      "isDefaultGateway": true,
      "hairpinMode": true,
      "ipam": {"type": "host-local", "subnet": "%s", "dataDir": "` + leaseFolder + `"}
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`

// WriteBridge puts this node's pods on subnet. A file that has that subnet stays as it is.
func WriteBridge(root string, subnet netip.Prefix) error {
	path := filepath.Join(root, configPath)
	if text, err := os.ReadFile(path); err == nil && bytes.Contains(text, fmt.Appendf(nil, "%q", subnet)) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return privatefile.Write(path, fmt.Appendf(nil, configText, subnet))
}

// Route gives the node named self its bridge, and a route to each other node's share of pods.
// Of two nodes with one subnet, the later has it.
func Route(root string, pods netip.Prefix, self string, nodes []member.Node) error {
	var faults []error
	gateways := map[netip.Prefix]netip.Addr{}
	var own netip.Prefix
	for _, n := range nodes {
		switch {
		case !pods.Contains(n.Pods.Addr()):
		case n.Name == self:
			own = n.Pods
			faults = append(faults, WriteBridge(root, own))
		case n.Address.IsValid():
			gateways[n.Pods] = n.Address
		}
	}
	delete(gateways, own)

	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: unix.RTPROT_STATIC}, netlink.RT_FILTER_PROTOCOL)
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
