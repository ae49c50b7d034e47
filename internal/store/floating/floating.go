// Package floating holds an IPv4 address that moves between hosts. The kernel
// forgets the address unless it is renewed, so a killed holder leaves none behind.
package floating

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/packet"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/netboot/segment"
)

const (
	// lifetime is shorter than the wait for a dead leader's Lease.
	lifetime   = 10 * time.Second
	renewEvery = time.Second
	// announcements is how many of the first renewals tell the neighbours, since one may be lost.
	announcements = 5
)

// Address is a floating address, with the interface that it goes on.
type Address struct {
	ip     netip.Addr
	device *net.Interface
	// own is this host's address on the same subnet.
	own netip.Prefix
}

// Find looks for the interface on ip's subnet. If interfaceName is set, it must be that one.
func Find(ip netip.Addr, interfaceName string) (Address, error) {
	all, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return Address{}, fmt.Errorf("listing this host's addresses: %w", err)
	}
	var found []Address
	for _, a := range all {
		own, _ := netip.ParsePrefix(a.IPNet.String()) // The kernel's are well formed.
		device, err := net.InterfaceByIndex(a.LinkIndex)
		switch {
		case err != nil || !own.Contains(ip):
		case own.Addr() == ip && own.IsSingleIP() && a.ValidLft <= int(lifetime.Seconds()):
			// Another replica on this host holds it.
		case own.Addr() == ip:
			return Address{}, fmt.Errorf("it is this host's own address, on %s: choose a free one", device.Name)
		case interfaceName == "" || interfaceName == device.Name:
			found = append(found, Address{ip, device, own})
		}
	}
	if len(found) == 0 {
		return Address{}, errors.New("it is not on the subnet of the interface to serve on: choose a free address there, or name another interface with --interface")
	}
	first := found[0]
	if last := found[len(found)-1]; last.device.Index != first.device.Index {
		return Address{}, fmt.Errorf("both %s and %s are on its subnet: name one with --interface", first.device.Name, last.device.Name)
	}
	if ip == first.own.Masked().Addr() || !first.own.Contains(ip.Next()) {
		return Address{}, fmt.Errorf("it is the first or last address of %s, which no host can have: choose another", first.own.Masked())
	}
	return first, nil
}

// Own returns this host's lasting address beside the floating one, and their interface.
func (a Address) Own() (ip netip.Addr, interfaceName string) { return a.own.Addr(), a.device.Name }

// Hold puts the address on its interface, unless another host answers for it, and keeps it there while job runs.
func (a Address) Hold(ctx context.Context, job func(context.Context) error) error {
	if err := a.awaitFree(ctx); err != nil {
		return err
	}
	link := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: a.device.Index, Name: a.device.Name}}
	// As a /32 it brings no route, and never becomes the source of this host's other traffic.
	entry := &netlink.Addr{IPNet: netlink.NewIPNet(a.ip.AsSlice()), ValidLft: int(lifetime.Seconds()), PreferedLft: int(lifetime.Seconds())}
	if err := netlink.AddrReplace(link, entry); err != nil {
		return fmt.Errorf("putting %s on %s, which takes CAP_NET_ADMIN: %w", a.ip, a.device.Name, err)
	}
	holding, stop := context.WithCancelCause(ctx)
	dropped := make(chan struct{})
	go func() {
		defer close(dropped)
		stop(a.keep(holding, func() error { return netlink.AddrReplace(link, entry) }))
		_ = netlink.AddrDel(link, entry) // If this fails, its lifetime ends it.
	}()
	err := job(holding)
	if holding.Err() != nil {
		err = context.Cause(holding)
	}
	stop(nil)
	<-dropped
	return err
}

// awaitFree gives an earlier holder's address the time to run out.
func (a Address) awaitFree(ctx context.Context) error {
	for deadline := time.Now().Add(lifetime); ; {
		last := time.Now().After(deadline)
		answer, err := segment.Ask(ctx, segment.Question{Interface: a.device, Address: a.own, Addresses: []netip.Addr{a.ip}})
		switch holders := answer.Holders[a.ip]; {
		case err != nil:
			return fmt.Errorf("looking whether %s is free, which takes CAP_NET_RAW: %w", a.ip, err)
		case len(holders) == 0:
			return nil
		case last:
			return fmt.Errorf("%s is in use: %s answers for it on %s. Choose a free address, outside any DHCP pool", a.ip, holders[0], a.device.Name)
		}
	}
}

func (a Address) keep(ctx context.Context, renew func() error) error {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for round := 0; ctx.Err() == nil; round++ {
		if err := renew(); err != nil {
			return fmt.Errorf("keeping %s on %s: %w", a.ip, a.device.Name, err)
		}
		if round < announcements {
			_ = a.announce() // Neighbours that miss it ask again once their entry is stale.
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
	return nil
}

// announce sends a gratuitous ARP, so that machines stop sending to the last holder.
func (a Address) announce() error {
	request, err := arp.NewPacket(arp.OperationRequest, a.device.HardwareAddr, a.ip, make(net.HardwareAddr, len(a.device.HardwareAddr)), a.ip)
	if err != nil {
		return err
	}
	frame, err := request.MarshalBinary()
	if err != nil {
		return err
	}
	conn, err := packet.Listen(a.device, packet.Datagram, unix.ETH_P_ARP, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.WriteTo(frame, &packet.Addr{HardwareAddr: net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}})
	return err
}
