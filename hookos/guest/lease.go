package guest

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/vishvananda/netlink"
	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/nic"
)

const (
	// leaseRetry is the pause after a request that got no lease, and the least between two renewals.
	leaseRetry = 2 * time.Second
	// usualLease stands for the time of a lease that does not give one.
	usualLease = time.Hour
)

// takeLease is for a machine whose Hardware has no address. It asks the site's DHCP server until that answers.
func takeLease(ctx context.Context, link netlink.Link, log *zap.Logger) (*dhcpv4.DHCPv4, error) {
	for {
		lease, err := requestLease(ctx, link)
		if err == nil {
			return lease, nil
		}
		log.Warn(fmt.Sprintf("no DHCP server gives %s an address; have one do so, or set dhcp.ip in the Hardware: %v", link.Attrs().Name, err))
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(leaseRetry):
		}
	}
}

func requestLease(ctx context.Context, link netlink.Link, options ...dhcpv4.Modifier) (*dhcpv4.DHCPv4, error) {
	client, err := nclient4.New(link.Attrs().Name)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	lease, err := client.Request(ctx, options...)
	if err != nil {
		return nil, err
	}
	return lease.ACK, nil
}

// keepLease asks for the same address again and again, since HookOS may wait days for a Workflow.
func keepLease(ctx context.Context, link netlink.Link, lease *dhcpv4.DHCPv4, log *zap.Logger) {
	// Several tries then fall within each lease.
	pause := max(lease.IPAddressLeaseTime(usualLease)/4, leaseRetry)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		renewed, err := requestLease(ctx, link, dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(lease.YourIPAddr)))
		if err != nil || !renewed.YourIPAddr.Equal(lease.YourIPAddr) {
			log.Warn(fmt.Sprintf("the DHCP server has not renewed the lease of %s", lease.YourIPAddr), zap.Error(err))
		}
	}
}

// withLease returns port with the lease's network. The Hardware's own name servers win.
func withLease(port nic.NIC, lease *dhcpv4.DHCPv4) nic.NIC {
	mask := lease.SubnetMask()
	if mask == nil {
		mask = lease.YourIPAddr.DefaultMask()
	}
	bits, _ := mask.Size()
	port.Address = netip.PrefixFrom(addrOf(lease.YourIPAddr), bits)
	if routers := lease.Router(); len(routers) > 0 {
		port.Gateway = addrOf(routers[0])
	}
	if len(port.Nameservers) == 0 {
		for _, server := range lease.DNS() {
			port.Nameservers = append(port.Nameservers, addrOf(server))
		}
	}
	return port
}

func addrOf(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip.To4()) // The library has checked its length.
	return addr
}
