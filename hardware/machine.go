// Package hardware reads hardware.csv, the list of machines that Ingot may
// install, and turns its rows into Tinkerbell's Kubernetes objects.
package hardware

import (
	"fmt"
	"io"
	"net"
	"net/netip"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/base/redact"
)

// Finding is one fault in a file, with its line and its remedy.
type Finding = finding.Finding

// Findings is everything that is wrong with a file.
type Findings = finding.List

// The values of Machine.Arch.
const (
	ArchX86_64  = "x86_64"
	ArchAArch64 = "aarch64"
)

// Machine is one row of hardware.csv.
type Machine struct {
	// Line is where the row starts in its file.
	Line     int
	Hostname string
	// MAC is nil for a row that leaves it to its BMC, until that has been asked.
	MAC net.HardwareAddr
	// OtherPorts may boot the machine in place of the one that has MAC.
	OtherPorts []net.HardwareAddr
	// Address is the machine's own address, with its subnet's prefix length.
	Address     netip.Prefix
	Gateway     netip.Addr
	Nameservers []netip.Addr
	Labels      map[string]string
	// Disk is a device path, serial:X, wwn:X or auto, or mirror:A|B for two disks.
	Disk string
	// VolumeDisk is empty if local volumes are on Disk.
	VolumeDisk string
	// VLAN is 0 on an untagged network.
	VLAN int
	// Bond is empty unless the port that has MAC and the OtherPorts work as one.
	Bond nic.BondMode
	// MTU is 0 for the port's own default.
	MTU int
	// IPv6Address and IPv6Gateway are zero for a row that gives none.
	IPv6Address netip.Prefix
	IPv6Gateway netip.Addr
	// Arch is ArchX86_64 for a row that names none, though the machine may be of either.
	Arch string
	// ArchGiven is set if the row names its architecture.
	ArchGiven bool
	// BMC is nil for a machine that is powered on by hand.
	BMC *BMC
}

// NIC returns the port from which the machine boots.
func (m Machine) NIC() nic.NIC {
	return nic.NIC{
		MAC: m.MAC, OtherPorts: m.OtherPorts, Address: m.Address, Gateway: m.Gateway, Nameservers: m.Nameservers, VLAN: m.VLAN,
		Bond: m.Bond, MTU: m.MTU, IPv6Address: m.IPv6Address, IPv6Gateway: m.IPv6Gateway,
	}
}

// BMC says how to reach a machine's baseboard management controller.
type BMC struct {
	// Scheme is http, https or ipmi when the file gives a URL, and otherwise empty.
	Scheme string
	// Host is an IP address or a DNS name.
	Host string
	// Port is 0 for the protocol's usual port.
	Port int
	// System is the last part of the URL of a Redfish System. It is empty if the BMC is to have only one machine.
	System   string
	Username string
	Password Password
	// File is the path of the file that gives the login.
	File string
}

// Password is a secret that no formatter, logger or encoder shows.
type Password struct {
	// fmt prints the unexported fields of a struct without calling their
	// methods, but it never calls a function.
	reveal func() string
}

// NewPassword wraps text.
func NewPassword(text string) Password { return Password{func() string { return text }} }

// Reveal returns the password itself.
func (p Password) Reveal() string {
	if p.reveal == nil {
		return ""
	}
	return p.reveal()
}

// Format prints a placeholder, whatever the verb.
func (Password) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, redact.Mark) }

// MarshalText returns a placeholder.
func (Password) MarshalText() ([]byte, error) { return []byte(redact.Mark), nil }
