package segment

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/ingot/ingot/internal/base/arch"
)

// discover returns what the client's UEFI firmware would send, so that servers
// show their boot files too. It asks for the wanted address if that is valid.
func discover(client Client, wanted netip.Addr) (*dhcpv4.DHCPv4, error) {
	firmware := iana.EFI_X86_64
	if client.Arch == arch.ARM64 {
		firmware = iana.EFI_ARM64
	}
	request, err := dhcpv4.NewDiscovery(client.MAC,
		// A unicast answer would go to the real machine.
		dhcpv4.WithBroadcast(true),
		dhcpv4.WithOption(dhcpv4.OptClassIdentifier(fmt.Sprintf("PXEClient:Arch:%05d:UNDI:003016", firmware))),
		dhcpv4.WithOption(dhcpv4.OptClientArch(firmware)),
		dhcpv4.WithGeneric(dhcpv4.OptionClientNetworkInterfaceIdentifier, []byte{1, 3, 16}),
		dhcpv4.WithGeneric(dhcpv4.OptionClientMachineIdentifier, append(make([]byte, 11), client.MAC...)),
		dhcpv4.WithRequestedOptions(dhcpv4.OptionVendorSpecificInformation, dhcpv4.OptionClassIdentifier,
			dhcpv4.OptionTFTPServerName, dhcpv4.OptionBootfileName))
	if err == nil && wanted.IsValid() {
		request.UpdateOption(dhcpv4.OptRequestedIPAddress(wanted.AsSlice()))
	}
	return request, err
}

// bootOffer reports whether firmware would try to boot from an offer. A proxy
// offer may name no file, and leave that to port 4011.
func bootOffer(offer *dhcpv4.DHCPv4) (file string, boots bool) {
	file = strings.TrimRight(cmp.Or(offer.BootFileNameOption(), offer.BootFileName), "\x00")
	return file, file != "" || strings.HasPrefix(offer.ClassIdentifier(), "PXEClient")
}
