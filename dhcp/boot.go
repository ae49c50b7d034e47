package dhcp

import (
	"net/netip"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"
)

// Sub-options of option 43, from the PXE specification.
const (
	pxeDiscoveryControl = 6
	pxeMenu             = 9
	pxePrompt           = 10
	pxeChosenItem       = 71
	pxeEnd              = 255
)

// Bits of pxeDiscoveryControl.
const (
	noBroadcastDiscovery = 1 << 0
	noMulticastDiscovery = 1 << 1
	justLoadTheFile      = 1 << 3
)

// addLeaseBoot gives PXE firmware a boot file but no vendor class, which would
// send it on to port 4011.
func (x exchange) addLeaseBoot(message *dhcpv4.DHCPv4) {
	private := dhcpv4.Options{}
	if x.client.IsIPXE() {
		// Ours outranks other offers, and iPXE need not wait two seconds for a proxy's.
		private[ipxePriority], private[ipxeNoProxy] = []byte{1}, []byte{1}
	}
	if x.answer.Scriptlet != "" {
		private[ipxeScriptlet] = []byte(x.answer.Scriptlet)
	}
	set(message, dhcpv4.OptionEtherboot, private.ToBytes())
	if x.hasBootNews() {
		x.addBoot(message)
	}
}

func (x exchange) addProxyBoot(message *dhcpv4.DHCPv4) {
	set(message, dhcpv4.OptionClassIdentifier, []byte(classPXE))
	x.addBoot(message)
	switch {
	case x.client.IsIPXE():
		// Our boot file outranks one that comes with the lease.
		set(message, dhcpv4.OptionEtherboot, []byte{ipxePriority, 1, 1})
	case x.client.Kind == PXE && x.client.Arch == uint16(iana.INTEL_X86PC) && x.answer.BootFile != "":
		// Much UEFI firmware ignores a proxy that says this. Without it, it asks port 4011.
		set(message, dhcpv4.OptionVendorSpecificInformation, []byte{pxeDiscoveryControl, 1, justLoadTheFile, pxeEnd})
	}
}

// hasBootNews tells whether the client has a boot file to be told of, or can be
// told that there is none.
func (x exchange) hasBootNews() bool {
	return x.client.Kind == PXE || x.client.Kind != OS && x.answer.BootFile != ""
}

func (x exchange) addBoot(message *dhcpv4.DHCPv4) {
	x.echo(message, dhcpv4.OptionClientMachineIdentifier)
	if x.answer.BootFile == "" {
		set(message, dhcpv4.OptionClassIdentifier, []byte(classPXE))
		set(message, dhcpv4.OptionVendorSpecificInformation, localBootMenu())
		return
	}
	if x.client.Kind == HTTPBoot {
		set(message, dhcpv4.OptionClassIdentifier, []byte(classHTTP))
	}
	message.BootFileName = x.answer.BootFile
	message.ServerIPAddr = x.address.AsSlice()
	if server := x.answer.BootServer; server != "" {
		// The header has room for an address alone. Some ROMs read options up to a NUL.
		address, _ := netip.ParseAddr(server)
		message.ServerIPAddr = packIPv4(address)
		set(message, dhcpv4.OptionTFTPServerName, []byte(server+"\x00"))
		set(message, dhcpv4.OptionBootfileName, []byte(x.answer.BootFile+"\x00"))
	}
}

// localBootMenu has one entry, of the type that means "boot locally", and a
// prompt that times out at once. Given a plain lease with no boot file, UEFI
// firmware would go on asking for a better offer for a minute.
func localBootMenu() []byte {
	const (
		text      = "Boot from disk"
		noTimeout = 0
	)
	localType := []byte{0, 0}
	menu := dhcpv4.Options{
		pxeDiscoveryControl: {noBroadcastDiscovery | noMulticastDiscovery},
		pxeMenu:             append(append(localType, byte(len(text))), text...),
		pxePrompt:           append([]byte{noTimeout}, text...),
	}
	return append(menu.ToBytes(), pxeEnd)
}

// echoMenuItem answers firmware that has come to port 4011 by way of a menu.
func (x exchange) echoMenuItem(message *dhcpv4.DHCPv4) {
	item := subOptions(x.request.Options.Get(dhcpv4.OptionVendorSpecificInformation))[pxeChosenItem]
	if item != nil && x.answer.BootFile != "" {
		set(message, dhcpv4.OptionVendorSpecificInformation, append(dhcpv4.Options{pxeChosenItem: item}.ToBytes(), pxeEnd))
	}
}
