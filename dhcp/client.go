package dhcp

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"
)

// The vendor classes of netboot firmware. A request's class goes on after them.
const (
	classPXE  = "PXEClient"
	classHTTP = "HTTPClient"
)

// Sub-options of iPXE's option 175.
const (
	ipxePriority  = 0x01
	ipxeHTTP      = 0x13
	ipxeBzImage   = 0x18
	ipxeEFI       = 0x24
	ipxeScriptlet = 0x51
	ipxeNoProxy   = 0xb0
)

// Kind is the kind of program that sent a request.
type Kind int

const (
	// OS is any client that does not ask to netboot.
	OS Kind = iota
	// PXE is firmware that fetches a boot file by TFTP.
	PXE
	// HTTPBoot is UEFI firmware that wants a URL as its boot file.
	HTTPBoot
	// IPXE is an iPXE that can fetch a Linux kernel by HTTP and start it.
	IPXE
	// LimitedIPXE is an iPXE that cannot, as in some NICs' ROMs. It wants a
	// tftp:// URL as its boot file.
	LimitedIPXE
)

// Client is what a request tells of its sender.
type Client struct {
	MAC  net.HardwareAddr
	Kind Kind
	// Arch is the firmware's code in IANA's Processor Architecture Types.
	Arch uint16
}

// IsIPXE tells whether the client is an iPXE of either kind.
func (c Client) IsIPXE() bool { return c.Kind == IPXE || c.Kind == LimitedIPXE }

func clientOf(request *dhcpv4.DHCPv4) Client {
	return Client{MAC: request.ClientHWAddr, Kind: kindOf(request), Arch: archOf(request)}
}

func kindOf(request *dhcpv4.DHCPv4) Kind {
	// iPXE is looked for first, since it also calls itself a PXE client.
	private := request.Options.Get(dhcpv4.OptionEtherboot)
	if features := subOptions(private); len(features) > 0 {
		if features[ipxeHTTP] != nil && (features[ipxeBzImage] != nil || features[ipxeEFI] != nil) {
			return IPXE
		}
		return LimitedIPXE
	}
	class, userClasses := request.ClassIdentifier(), request.UserClass()
	switch {
	case slices.Contains(userClasses, "iPXE"), slices.Contains(userClasses, "Tinkerbell"):
		return IPXE
	case strings.HasPrefix(class, classPXE):
		return PXE
	case strings.HasPrefix(class, classHTTP):
		return HTTPBoot
	default:
		return OS
	}
}

// archOf takes a client that names no architecture for a BIOS.
func archOf(request *dhcpv4.DHCPv4) uint16 {
	if archs := request.ClientArch(); len(archs) > 0 {
		return uint16(archs[0])
	}
	return uint16(iana.INTEL_X86PC)
}

// subOptions reads an option that holds options, as far as it is well formed.
func subOptions(data []byte) dhcpv4.Options {
	if len(data) == 0 {
		return nil
	}
	options := dhcpv4.Options{}
	_ = options.FromBytes(data)
	return options
}

func parseRequest(payload []byte) (*dhcpv4.DHCPv4, bool) {
	request, err := dhcpv4.FromBytes(payload)
	return request, err == nil && request.OpCode == dhcpv4.OpcodeBootRequest && len(request.ClientHWAddr) > 0
}

// addrOf returns the zero Addr for a field that is absent, malformed or 0.0.0.0.
func addrOf(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip.To4())
	if addr.IsUnspecified() {
		return netip.Addr{}
	}
	return addr
}
