package podnetwork

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/base/privatefile"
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
      "mtu": %d,
      "isDefaultGateway": true,
      "hairpinMode": true,
      "ipam": {"type": "host-local", "ranges": [%s], "dataDir": "` + leaseFolder + `"}
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`

// WriteBridge gives this node's pods an address on each subnet that is not zero. A file that has those subnets stays as it is.
func WriteBridge(root string, subnets ...netip.Prefix) error {
	path := filepath.Join(root, configPath)
	text, _ := os.ReadFile(path) // One that cannot be read is written again.
	var ranges []string
	isCurrent := true
	for _, subnet := range given(subnets) {
		ranges = append(ranges, fmt.Sprintf(`[{"subnet": %q}]`, subnet))
		isCurrent = isCurrent && bytes.Contains(text, fmt.Appendf(nil, "%q", subnet))
	}
	if isCurrent {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return privatefile.Write(path, fmt.Appendf(nil, configText, nodeMTU(), strings.Join(ranges, ", ")))
}

// given leaves out the zero range of a family that the cluster does not have.
func given(ranges []netip.Prefix) []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(ranges), func(r netip.Prefix) bool { return !r.IsValid() })
}

// nodeMTU is that of the link with the default route, since pods' packets leave the node as they are.
func nodeMTU() int {
	// A filter on the destination that names none finds the default routes.
	routes, _ := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{}, netlink.RT_FILTER_DST)
	for _, route := range routes {
		if link, err := netlink.LinkByIndex(route.LinkIndex); err == nil {
			return link.Attrs().MTU
		}
	}
	return nic.DefaultMTU
}
