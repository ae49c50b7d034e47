package boots

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"go.uber.org/zap"

	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/reservation"
	"github.com/ingot/ingot/internal/netboot/signed"
	"github.com/ingot/ingot/ipxe"
)

// answer tells a DHCP client the boot decision.
func (s *Services) answer(client dhcp.Client) (dhcp.Answer, bool) {
	m := s.index.decide(client.MAC)
	if m == nil && client.Kind != dhcp.OS {
		m = s.visitors.welcome(client.MAC)
	}
	if m == nil || m.ignoresDHCP {
		return dhcp.Answer{}, false
	}
	if client.Kind != dhcp.OS {
		s.noteArch(m, firmwareArchs[ipxe.FirmwareOf(client.Arch)], timeline.DHCP)
	}
	if client.Kind != dhcp.OS && !client.IsIPXE() {
		s.noteFirmware(m)
	}
	// Our EFI loaders have a script that keeps them from trying IPv6 at all.
	scripted := client.IsIPXE() && ipxe.FirmwareOf(client.Arch) != ipxe.BIOS && s.justLoaded.has(client.MAC)
	answer := dhcp.Answer{Lease: m.lease, EndIPv6Wait: !scripted}
	switch {
	case !m.mayNetboot || client.Kind == dhcp.OS:
	case m.bootFile != "":
		answer.BootServer, answer.BootFile = m.bootServer, m.bootFile
	case client.Kind == dhcp.IPXE, client.Kind == dhcp.LimitedIPXE && s.justLoaded.has(client.MAC):
		// If the iPXE that we gave is a limited one too, giving it again would loop.
		answer.BootFile = s.files.ScriptURL(client.MAC)
	default:
		answer.BootFile = s.loaderFor(m, client)
		// A loader that the Hardware names may be meant to boot in a way of its own.
		if answer.BootFile != "" && m.ipxe.Binary == "" && ipxe.FirmwareOf(client.Arch) == ipxe.BIOS {
			answer.Scriptlet = ipxe.Scriptlet()
		}
	}
	return answer, true
}

func loaderNames(m *machine, client dhcp.Client) []string {
	// Tinkerbell has names of its own for two of the stock loaders.
	switch name := m.ipxe.Binary; name {
	case "":
		return ipxe.FirmwareOf(client.Arch).LoaderNames(client.IsIPXE())
	case "snp-x86_64.efi", "snp.efi":
		return []string{name, "snponly.efi"}
	case "snp-arm64.efi":
		return []string{name, "ipxe-arm64.efi"}
	default:
		return []string{name}
	}
}

// loaderFor returns "" if there is no loader for the client's firmware.
func (s *Services) loaderFor(m *machine, client dhcp.Client) string {
	loader, found := s.files.Loaders.Choose(loaderNames(m, client)...)
	if a := firmwareArchs[ipxe.FirmwareOf(client.Arch)]; found && s.getsShim(m, client, loader) {
		loader = signed.Shim(a)
	}
	switch {
	case !found:
		return ""
	case client.Kind == dhcp.HTTPBoot:
		return s.files.LoaderURL(client.MAC, loader)
	case client.Kind == dhcp.LimitedIPXE:
		return "tftp://" + s.network.Address.String() + "/" + ipxe.LoaderPath(client.MAC, loader)
	default:
		return ipxe.LoaderPath(client.MAC, loader)
	}
}

func (s *Services) observeDHCP(event dhcp.Event) {
	s.metrics.dhcp.WithLabelValues(event.Outcome.String()).Inc()
	if event.Client.MAC == nil {
		return
	}
	if entry := s.log.Check(zap.DebugLevel, "DHCP request"); entry != nil {
		entry.Write(zap.Stringer("mac", event.Client.MAC), zap.Stringer("outcome", event.Outcome), zap.String("file", event.Answer.BootFile))
	}
	switch m := s.decide(event.Client.MAC); {
	case m == nil && event.Client.Kind != dhcp.OS && s.visitors.host == nil:
		s.reportStranger(event.Client.MAC, firmwareArchs[ipxe.FirmwareOf(event.Client.Arch)])
	case m == nil:
	case event.Err != nil:
		s.warn(m, timeline.DHCP, fmt.Sprintf("the answer could not be sent: %v", event.Err))
	case event.Outcome == dhcp.Offered, event.Outcome == dhcp.Acknowledged:
		s.reportAnswer(m, event)
	case event.Outcome == dhcp.WentElsewhere:
		s.warn(m, timeline.DHCP, fmt.Sprintf("it took the offer of the DHCP server at %s, and not Ingot's", event.Address),
			"Run again with --dhcp-mode proxy, which works beside that server.",
			fmt.Sprintf("Or have that server ignore %s.", m.nic.MAC))
	case event.Outcome == dhcp.Declined:
		s.warn(m, timeline.DHCP, fmt.Sprintf("it declined %s, which another host is using", event.Address),
			"Give the machine a free address in hardware.csv, or take that one from the other host.")
	case event.Outcome != dhcp.Ignored:
	case s.network.Mode.IsProxy():
		s.checkFirmware(m, event)
	case !m.nic.Address.IsValid():
		s.warn(m, timeline.DHCP, "it gets no lease: "+cmp.Or(m.fault, reservation.Describe(noAddress())))
	}
}

func (s *Services) reportAnswer(m *machine, event dhcp.Event) {
	client, address, proxy := event.Client, m.nic.Address, s.network.Mode.IsProxy()
	news := timeline.Event{Stage: timeline.DHCP, Kind: timeline.Offered, FromIPXE: client.IsIPXE()}
	news.Netboots = event.Answer.BootFile != ""
	switch {
	case proxy && event.Outcome == dhcp.Acknowledged:
		news.Kind, news.Detail = timeline.Reached, "has an address from another DHCP server"
	case proxy:
		news.Detail = "is asking to netboot"
	case event.Outcome == dhcp.Acknowledged:
		news.Kind, news.Detail = timeline.Reached, "took "+address.Addr().String()
	default:
		news.Detail = "offered " + address.Addr().String()
	}
	s.record(m, news)
	s.checkFirmware(m, event)
	// A switch may relay for several subnets under the address of one, so this is no refusal.
	if !proxy && event.Link.IsValid() && !address.Contains(event.Link) {
		s.warn(m, timeline.DHCP, fmt.Sprintf("its relay is at %s, outside its subnet %s", event.Link, address.Masked()),
			"Check the VLAN of its switch port, and its address and netmask in hardware.csv.")
	}
	switch file := event.Answer.BootFile; {
	case file == "" || !proxy && event.Outcome == dhcp.Offered:
	case file != s.files.ScriptURL(client.MAC):
		s.record(m, timeline.Event{Stage: timeline.Loader, Kind: timeline.Offered, Detail: "offered " + path.Base(file)})
	case !s.justLoaded.has(client.MAC):
		s.record(m, timeline.Event{Stage: timeline.Script, Kind: timeline.Offered, Detail: "runs iPXE already, so needs no loader"})
	}
}

// checkFirmware warns of a machine that should netboot, but cannot.
func (s *Services) checkFirmware(m *machine, event dhcp.Event) {
	if m.fault != "" && event.Client.Kind != dhcp.OS {
		s.warn(m, timeline.DHCP, "it gets no boot file: "+m.fault)
	}
	if !m.mayNetboot || event.Client.Kind == dhcp.OS || m.bootFile != "" {
		return
	}
	firmware, names := ipxe.FirmwareOf(event.Client.Arch), loaderNames(m, event.Client)
	_, found := s.files.Loaders.Choose(names...)
	switch loadable := found || event.Client.Kind == dhcp.IPXE; {
	case !loadable && m.ipxe.Binary != "":
		s.warn(m, timeline.DHCP, fmt.Sprintf("there is no loader %.80q, which its netboot.ipxe.binary names", m.ipxe.Binary),
			"Take that field out. Or put the file in a folder, and run again with --ipxe-dir naming it.")
	case !loadable && len(names) == 0:
		s.warn(m, timeline.DHCP, fmt.Sprintf("there is no loader for its architecture (code %d)", event.Client.Arch),
			"Ingot boots x86 BIOS, x86-64 UEFI and arm64 UEFI. Choose one of those in the firmware's setup.",
			"Or put an iPXE for it in --ipxe-dir, and name that in its Hardware's netboot.ipxe.binary.")
	case !loadable:
		s.warn(m, timeline.DHCP, fmt.Sprintf("there is no loader for its firmware (%s)", firmware),
			fmt.Sprintf("Put %s in a folder, and run again with --ipxe-dir naming it.", strings.Join(names, " or ")))
	}
}
