// Package boots runs the services that take a machine from its firmware into
// HookOS: DHCP, proxyDHCP, TFTP and HTTP. All of them ask one Index whether and
// what a machine may netboot.
package boots

import (
	"fmt"
	"net/netip"
)

// HTTPPort serves boot files, /readyz and /metrics.
const HTTPPort = 7171

// Mode says how much of DHCP's work Ingot does.
type Mode string

// The modes have Tinkerbell's meanings.
const (
	// Auto leaves the choice between Reservation and Proxy to the preflight checks.
	Auto Mode = ""
	// Reservation gives listed machines their address and their boot file.
	Reservation Mode = "reservation"
	// Proxy gives only the boot file, and leaves addresses to another server.
	Proxy Mode = "proxy"
	// Off answers no DHCP. Another server must name Ingot's boot files.
	Off Mode = "off"
	// AutoProxy is Proxy for unlisted machines too.
	AutoProxy Mode = "auto-proxy"
	// ISO answers neither DHCP nor TFTP, since the machines start from an ISO. No flag names it.
	ISO Mode = "none"
)

// AnswersDHCP is true of Auto too.
func (m Mode) AnswersDHCP() bool { return m != Off && m != ISO }

// IsProxy tells whether Ingot names boot files and gives no addresses.
func (m Mode) IsProxy() bool { return m == Proxy || m == AutoProxy }

// ParseMode reads the value of --dhcp-mode.
func ParseMode(text string) (Mode, error) {
	switch mode := Mode(text); mode {
	case Auto, Reservation, Proxy, AutoProxy, Off:
		return mode, nil
	default:
		return Auto, fmt.Errorf("%q is not a DHCP mode: use reservation, proxy, auto-proxy or off", text)
	}
}

// Network says where and how the services run.
type Network struct {
	Interface string
	// Address is ours on Interface, as the machines are told it.
	Address netip.Addr
	// Mode is never Auto.
	Mode Mode
	// OthersNameAFile says that the leases of another DHCP server have a boot file.
	OthersNameAFile bool
}
