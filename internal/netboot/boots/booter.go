package boots

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/ipxe"
)

// booter tells the ipxe package the boot decision.
type booter struct{ *Services }

// Admit lets in a client that cannot be identified, since another DHCP server
// can name only one file for all. It gets a stock loader, and no more until it
// gives a MAC.
func (b booter) Admit(client ipxe.Client) (ipxe.Machine, bool) {
	mac := client.MAC
	if mac == nil {
		if mac = b.index.macAt(client.Address); mac == nil {
			mac = b.neighbourAt(client.Address)
		}
	}
	m := b.decide(mac)
	if m == nil {
		return ipxe.Machine{}, client.MAC == nil
	}
	return ipxe.Machine{MAC: m.port, VLAN: m.nic.VLAN}, m.mayNetboot
}

func (b booter) Fetched(client ipxe.Client, loader string) {
	switch m := b.decide(client.MAC); {
	case m == nil || !m.mayNetboot:
	case loader == "" && b.sightings.of(m).waits:
	case loader == "":
		b.record(m, timeline.Event{Stage: timeline.Script, Kind: timeline.Reached, Detail: "fetched its boot script"})
	default:
		b.justLoaded.add(m.port)
		b.leftovers.reset(client.Address)
		b.noteLoader(m, true)
		b.record(m, timeline.Event{Stage: timeline.Loader, Kind: timeline.Reached, Detail: "fetched " + loader})
	}
}

func (b booter) Script(client ipxe.Client) []byte {
	m := b.decide(client.MAC)
	if m == nil || !m.mayNetboot {
		return ipxe.FailScript("this machine's install has just been called off")
	}
	b.noteArch(m, buildArchs[client.BuildArch], timeline.Script)
	a := b.archOf(m)
	script, err := b.scriptOf(m, a, client.Address)
	waits := errors.Is(err, errBuilding)
	b.sightings.update(m, func(seen *sighting) { seen.waits, seen.isInLoader = waits, false })
	switch {
	case waits:
		b.record(m, timeline.Event{Stage: timeline.Script, Kind: timeline.Progress,
			Detail: fmt.Sprintf("is %s, and waits while HookOS is built for that, which is done once", a.Name())})
		script = b.files.WaitScript(m.port, "Ingot is building HookOS for "+a.Name())
	case errors.Is(err, errNoHookOS):
		b.warn(m, timeline.Script, "it cannot netboot: "+err.Error())
		// The reason may quote a proxy's address, and anyone can read a script.
		script = ipxe.FailScript(errNoHookOS.Error() + "; Ingot's output says why")
	case err != nil:
		b.warn(m, timeline.Script, "it cannot netboot: "+err.Error())
		script = ipxe.FailScript(err.Error())
	}
	if m.ipxe.URL != "" || m.ipxe.Contents != "" {
		return script
	}
	// Where another server does DHCP, only iPXE knows the architecture.
	return b.files.Except(script, m.port, otherBuildArchs(a)...)
}

func (s *Services) scriptOf(m *machine, a arch.Arch, from netip.Addr) ([]byte, error) {
	switch {
	case m.ipxe.URL != "":
		return ipxe.ChainScript(m.ipxe.URL)
	case strings.HasPrefix(m.ipxe.Contents, "#!ipxe"):
		return []byte(m.ipxe.Contents), nil
	case m.ipxe.Contents != "":
		return []byte("#!ipxe\n" + m.ipxe.Contents), nil
	}
	linux, err := s.linuxOf(m, a, from)
	if err != nil {
		return nil, err
	}
	return linux.Script()
}

// homeOf returns the URL of a port's folder on the server at address.
func homeOf(address netip.Addr, port net.HardwareAddr) bootargs.Home {
	return bootargs.Home("http://" + netip.AddrPortFrom(address, HTTPPort).String() + hookOSPath + ipxe.LoaderPath(port, ""))
}

// linuxOf returns how a machine at the address from netboots HookOS, whichever its loader is.
func (s *Services) linuxOf(m *machine, a arch.Arch, from netip.Addr) (ipxe.Linux, error) {
	if !m.nic.Address.IsValid() && !s.isAt(m, from) {
		return ipxe.Linux{}, fmt.Errorf("behind a router, a machine is known only by its address: set dhcp.ip in Hardware %s", m.owner)
	}
	params := bootargs.Params{NIC: m.nic, Home: homeOf(s.network.Address, m.port), Unlisted: m.unlisted}
	params.Server, params.Fingerprint = s.agent.Address()
	if len(m.nic.OtherPorts) > 0 {
		params.Port = m.port
	}
	ours := string(params.Home)
	base := cmp.Or(m.osie.BaseURL, s.hookImagesURL, ours)
	if base == ours {
		if err := s.hookOS.check(a, m.kernelName(a), m.initramfsName(a)); err != nil {
			return ipxe.Linux{}, err
		}
	}
	// The modules must be of the kernel's own build, so they come from its folder. But HookOS speaks no TFTP.
	modules := under(base, modulesName(a))
	if strings.HasPrefix(modules, "tftp:") {
		modules = under(ours, modulesName(a))
	}
	return ipxe.Linux{
		Kernel: under(base, m.kernelName(a)),
		// The nonce comes last, so its fetch shows that the rest has arrived, from wherever.
		Initrds: []string{under(base, m.initramfsName(a)), under(ours, nonceName)},
		Args:    slices.Concat([]string{bootargs.ModulesArg(modules)}, consoleArgs(a), params.Args(), m.osie.KernelParams),
		Network: s.moveFor(m, from),
	}, nil
}

// moveFor returns the machine's own network if iPXE must move to it: when it is
// on another VLAN, or when it could not get its nonce from the address that
// another DHCP server gave it.
func (s *Services) moveFor(m *machine, from netip.Addr) *ipxe.Network {
	if !m.nic.Address.IsValid() {
		return nil
	}
	network := &ipxe.Network{Address: m.nic.Address, Gateway: m.nic.Gateway}
	if !m.nic.Address.Contains(from) {
		network.VLAN = m.nic.VLAN
	}
	if network.VLAN == 0 && s.isAt(m, from) {
		return nil
	}
	if i := slices.IndexFunc(m.nic.Nameservers, netip.Addr.Is4); i >= 0 {
		network.Nameserver = m.nic.Nameservers[i]
	}
	return network
}

// isAt tells whether a connection from address is the machine's own.
func (s *Services) isAt(m *machine, address netip.Addr) bool {
	return address == m.nic.Address.Addr() || m.nic.HasPort(s.neighbourAt(address))
}

// neighbourAt returns the MAC that the kernel has learned for an address on our
// own segment, or nil.
func (s *Services) neighbourAt(address netip.Addr) net.HardwareAddr {
	// Under a flood, callers wait here as goroutines and not in the kernel as threads.
	s.neighbourLookup.Lock()
	defer s.neighbourLookup.Unlock()
	neighbours, err := netlink.NeighList(s.interfaceIndex, netlink.FAMILY_V4)
	if err != nil {
		s.log.Debug("The neighbour table may be incomplete", zap.Error(err))
	}
	for _, neighbour := range neighbours {
		if neighbour.IP.Equal(address.AsSlice()) {
			return neighbour.HardwareAddr
		}
	}
	return nil
}
