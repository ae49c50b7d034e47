package lab

import (
	"fmt"
	"net"
	"net/netip"
)

// SpareNetwork is the network of one of a machine's SpareNICs. It is within QEMU, and leads nowhere else.
type SpareNetwork struct {
	MAC net.HardwareAddr
	// Address is free for the machine to take.
	Address netip.Prefix
	// Gateway answers pings.
	Gateway netip.Addr
}

// SpareNIC returns the network of the NIC with this index in Machine.SpareNICs.
func SpareNIC(index int) SpareNetwork {
	const subnetBits = 24
	host := func(number byte) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(index), number}) }
	return SpareNetwork{
		// The tulip driver swaps the bytes of an address that starts with 02:00.
		MAC:     net.HardwareAddr{0x06, 0x00, 0x5e, 0x20, 0x00, byte(index)},
		Address: netip.PrefixFrom(host(15), subnetBits),
		Gateway: host(2),
	}
}

func spareNICArgs(m Machine) []string {
	if len(m.SpareNICs) == 0 {
		return nil
	}
	// The root bus has too few slots for every NIC and every disk controller.
	args := []string{"-device", "pci-bridge,id=spares,chassis_nr=1"}
	for i, model := range m.SpareNICs {
		network, id := SpareNIC(i), fmt.Sprintf("spare%d", i)
		device := fmt.Sprintf("%s,netdev=%s,mac=%s", escape(model), id, network.MAC)
		switch model {
		case "virtio-net-device":
			// It is not on PCI, and QEMU finds its bus.
		case "usb-net":
			args = append(args, "-device", "qemu-xhci,id=usb-"+id)
			device += ",bus=usb-" + id + ".0"
		default:
			device += fmt.Sprintf(",bus=spares,addr=%x,romfile=", i+1)
		}
		netdev := fmt.Sprintf("user,id=%s,restrict=on,ipv6=off,net=%s,host=%s", id, network.Address.Masked(), network.Gateway)
		args = append(args, "-netdev", netdev, "-device", device)
	}
	return args
}
