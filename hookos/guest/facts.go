package guest

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/installer/facts"
)

const (
	// lldpPatience outlasts the 30 seconds after which most switches announce themselves again.
	lldpPatience = 33 * time.Second
	// linkPatience is how long a port that has just been raised may take to find its link.
	linkPatience = 10 * time.Second
)

// Facts looks at the machine once its devices have settled. With everyPort, it raises
// the ports that are down, to find their links and neighbours. They get no address.
func (h *Host) Facts(ctx context.Context, everyPort bool) (facts.Facts, error) {
	if err := h.devices.settle(ctx); err != nil {
		return facts.Facts{}, err
	}
	h.loadIPMI(ctx)
	var neighbours sync.Map
	var listeners sync.WaitGroup
	for _, port := range facts.Ports() {
		if everyPort {
			listeners.Go(func() { neighbours.Store(port, h.listenOn(ctx, port)) })
		}
	}
	listeners.Wait()
	found := facts.Collect()
	for i, port := range found.NetworkInterfaces {
		if neighbour, isKnown := neighbours.Load(port.Name); isKnown {
			found.NetworkInterfaces[i].Neighbour = neighbour.(facts.Neighbour)
		}
	}
	return found, nil
}

// loadIPMI fetches the drivers only for a machine whose SMBIOS tables name a BMC.
func (h *Host) loadIPMI(ctx context.Context) {
	if _, err := os.Stat("/sys/firmware/dmi/entries/38-0"); err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	for _, module := range []string{"ipmi_si", "ipmi_ssif", "ipmi_devintf"} {
		h.log.Debug("loading "+module, zap.Error(h.loader.LoadExtra(ctx, module)))
	}
}

func (h *Host) listenOn(ctx context.Context, port string) facts.Neighbour {
	link, err := netlink.LinkByName(port)
	if err == nil {
		// Without IPv6, a port that has no address sends nothing.
		_ = os.WriteFile("/proc/sys/net/ipv6/conf/"+port+"/disable_ipv6", []byte("1"), 0)
		err = netlink.LinkSetUp(link)
	}
	if err == nil {
		linking, cancel := context.WithTimeout(ctx, linkPatience)
		defer cancel()
		err = await(linking, func() bool { return hasCarrier(link) }, func() {})
	}
	var neighbour facts.Neighbour
	if err == nil {
		neighbour, err = facts.Listen(port, time.Now().Add(lldpPatience))
	}
	h.log.Debug("listened on "+port, zap.Error(err))
	return neighbour
}
