package hardware

import (
	"net"
	"net/netip"

	"github.com/ingot/ingot/internal/base/nic"
)

// otherPortsColumn returns the column from which the machine has its OtherPorts.
func (r row) otherPortsColumn() string {
	if r.cells.BondMACs != "" {
		return colBondMACs
	}
	return colOtherMACs
}

// ports returns the machine's other ports, and the mode in which they are bonded with the first, if they are.
func (r row) ports() ([]net.HardwareAddr, nic.BondMode) {
	if len(items(r.cells.BondMACs)) == 0 {
		if r.cells.BondMode != "" {
			r.fail(colBondMode, r.cells.BondMode, "is given, and "+colBondMACs+" names no port",
				"put the MACs of the bond's other ports into "+colBondMACs+", or leave this empty")
		}
		return r.otherPorts(colOtherMACs, r.cells.OtherMACs), ""
	}
	if r.cells.OtherMACs != "" {
		r.fail(colOtherMACs, r.cells.OtherMACs, "is given beside "+colBondMACs+", and a machine with a bond uses no other port",
			"leave it empty: each of the bond's ports may netboot")
	}
	return r.otherPorts(colBondMACs, r.cells.BondMACs), r.bondMode()
}

func (r row) bondMode() nic.BondMode {
	if r.cells.BondMode == "" {
		return nic.ActiveBackup
	}
	mode, err := nic.ParseBondMode(r.cells.BondMode)
	if err != nil {
		r.fail(colBondMode, r.cells.BondMode, err.Error(), nic.BondModeFix)
	}
	return mode
}

func (r row) mtu() int {
	if r.cells.MTU == "" {
		return 0
	}
	mtu, _ := wholeNumber(r.cells.MTU) // What is no number is out of range too.
	if err := nic.CheckMTU(mtu, r.cells.IPv6Address != ""); err != nil {
		r.fail(colMTU, r.cells.MTU, err.Error(), nic.MTUFix)
		return 0
	}
	return mtu
}

func (r row) ipv6() (own netip.Prefix, gateway netip.Addr) {
	var err error
	if cell := r.cells.IPv6Address; cell != "" {
		if own, err = nic.ParseIPv6(cell); err != nil {
			r.fail(colIPv6Address, cell, err.Error(), nic.IPv6Fix)
		}
	}
	switch cell := r.cells.IPv6Gateway; {
	case cell == "":
	case r.cells.IPv6Address == "":
		r.fail(colIPv6Gateway, cell, "is given, and "+colIPv6Address+" is not", "give the machine's IPv6 address too, or leave this empty")
	default:
		if gateway, err = nic.ParseIPv6Gateway(cell, own); err != nil {
			r.fail(colIPv6Gateway, cell, err.Error(), nic.IPv6GatewayFix)
		}
	}
	return own, gateway
}
