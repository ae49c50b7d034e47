// Package holders finds who listens on a port in this network namespace. It asks
// the kernel for its sockets, because sockets with the reuse options share a
// port silently, so that a clean bind proves nothing.
package holders

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Port is a UDP or TCP port.
type Port struct {
	// Protocol is "udp" or "tcp".
	Protocol string
	Number   uint16
}

func (p Port) String() string { return fmt.Sprintf("%s %d", strings.ToUpper(p.Protocol), p.Number) }

// Socket is one listener that can receive IPv4.
type Socket struct {
	Port Port
	// Address is unspecified for a socket that takes every address.
	Address netip.Addr
	// Device is empty for a socket that is bound to no interface.
	Device string

	inode, uid uint32
	cgroupID   uint64
}

func (s Socket) String() string {
	where := "every interface"
	switch {
	case s.Device != "":
		where = s.Device
	case !s.Address.IsUnspecified():
		return fmt.Sprintf("%s (%s)", s.Port, s.Address)
	}
	return fmt.Sprintf("%s (%s on %s)", s.Port, s.Address, where)
}

// Holder is a process and its sockets.
type Holder struct {
	Process
	Sockets []Socket
	// Taps are the interfaces that it reads through packet sockets, as ISC dhcpd
	// and Kea do; "" stands for all. Such a server hears requests whatever its
	// UDP socket is bound to.
	Taps []string
}

// Find returns the holders of the ports, in the calling thread's network namespace.
func Find(ports []Port) ([]Holder, error) {
	sockets, err := listeners(ports)
	if err != nil || len(sockets) == 0 {
		return nil, err
	}
	devices := packetSockets()
	owners := socketOwners(sockets)
	var holders []Holder
	for _, socket := range sockets {
		owner, visible := owners[socket.inode]
		if !visible {
			owner.process = hiddenProcess(socket)
		}
		i := slices.IndexFunc(holders, func(h Holder) bool {
			return h.PID == owner.process.PID && h.User == owner.process.User && h.Unit == owner.process.Unit
		})
		if i < 0 {
			i = len(holders)
			holders = append(holders, Holder{Process: owner.process})
			for _, inode := range owner.inodes {
				if device, found := devices[inode]; found {
					holders[i].Taps = append(holders[i].Taps, device)
				}
			}
		}
		// Workers that share a port with SO_REUSEPORT are worth one mention.
		if !slices.ContainsFunc(holders[i].Sockets, func(s Socket) bool { return s.String() == socket.String() }) {
			holders[i].Sockets = append(holders[i].Sockets, socket)
		}
	}
	return holders, nil
}

func deviceName(index int) string {
	if index == 0 {
		return ""
	}
	device, err := net.InterfaceByIndex(index)
	if err != nil {
		return fmt.Sprintf("removed interface %d", index)
	}
	return device.Name
}
