package boots

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/netboot/reservation"
	"github.com/ingot/ingot/ipxe"
)

// maxBootFile is the room in a DHCP message's header.
const maxBootFile = 127

// machine is one port of a machine. It does not change once it is in the Index.
type machine struct {
	owner objectKey
	nic   nic.NIC
	// port is the one of nic's ports by which it is found.
	port net.HardwareAddr
	// unlisted is set for one that is only to be looked at.
	unlisted bool
	lease    dhcp.Lease
	// listedArch is empty if the Hardware does not say.
	listedArch arch.Arch
	// mayNetboot is the boot decision.
	mayNetboot  bool
	ignoresDHCP bool
	// fault is what keeps it from netbooting until its Hardware is corrected.
	fault string
	// bootServer and bootFile take the place of iPXE altogether.
	bootServer, bootFile string
	ipxe                 tinkv1.IPXE
	osie                 tinkv1.OSIE
}

// parseMachine returns all that is usable of a NIC that has a dhcp block. With an error among its
// findings it does not netboot, since it would boot something else or get another network than was meant.
func parseMachine(owner objectKey, spec tinkv1.Interface, mayNetboot bool) (*machine, finding.List) {
	nic, findings := reservation.Read(spec.DHCP)
	netboot := valueOf(spec.Netboot)
	m := &machine{
		owner: owner, nic: nic, port: nic.MAC, lease: leaseOf(nic, spec.DHCP),
		ignoresDHCP: spec.DisableDHCP,
		bootServer:  spec.DHCP.TFTPServerName, bootFile: spec.DHCP.BootFileName,
		ipxe: valueOf(netboot.IPXE), osie: valueOf(netboot.OSIE.DeepCopy()),
	}
	if spec.DHCP.Arch != "" && m.listedArch.Set(spec.DHCP.Arch) != nil {
		place := finding.Place{Field: "dhcp.arch", Value: spec.DHCP.Arch}
		findings.Add(place.Warning("is not an architecture that Ingot knows, so the firmware's word counts", "write x86_64 or aarch64"))
	}
	findings.Add(m.checkOverrides()...)
	findings.Add(m.dropBadKernelParams()...)
	if i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Severity == finding.Error }); i >= 0 {
		m.fault = reservation.Describe(findings[i])
	}
	m.mayNetboot = mayNetboot && valueOf(netboot.AllowPXE) && m.fault == ""
	return m, findings
}

// CheckInterface returns the network of a NIC that has a dhcp block, and what keeps it from being served as that says.
func CheckInterface(spec tinkv1.Interface, mode Mode) (nic.NIC, finding.List) {
	m, findings := parseMachine(objectKey{}, spec, false)
	if mode == Reservation && !spec.DisableDHCP && valueOf(spec.DHCP.IP).Address == "" {
		findings.Add(noAddress())
	}
	return m.nic, findings
}

func noAddress() finding.Finding {
	return finding.Place{Field: "dhcp.ip.address"}.Error("is not set, so Ingot has no lease to give",
		"set it, or run with --dhcp-mode proxy beside another DHCP server")
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func leaseOf(nic nic.NIC, spec *tinkv1.DHCP) dhcp.Lease {
	lease := dhcp.Lease{
		Address: nic.Address, Gateway: nic.Gateway, Nameservers: nic.Nameservers, TimeServers: nic.TimeServers,
		Hostname: spec.Hostname, Domain: spec.DomainName,
		Duration: time.Duration(min(max(spec.LeaseTime, 0), math.MaxUint32)) * time.Second,
	}
	for _, route := range nic.Routes {
		lease.Routes = append(lease.Routes, dhcp.Route(route))
	}
	return lease
}

// checkOverrides finds, before the machine is powered on, what could not go in its script. It quotes no URL, which may hold a password.
func (m *machine) checkOverrides() (findings finding.List) {
	const problem = "keeps the machine from netbooting"
	pair := finding.Place{Field: "dhcp.tftp_server_name with boot_file_name"}
	if (m.bootServer == "") != (m.bootFile == "") {
		findings.Add(pair.Error(problem, "set both or neither"))
	}
	if len(m.bootFile) > maxBootFile || len(m.bootServer) > maxBootFile {
		findings.Add(pair.Error(problem, fmt.Sprintf("each may have up to %d bytes", maxBootFile)))
	}
	if m.ipxe.URL != "" {
		if _, err := ipxe.ChainScript(m.ipxe.URL); err != nil {
			findings.Add(finding.Place{Field: "netboot.ipxe.url"}.Error(problem, err.Error()))
		}
	}
	if m.osie.BaseURL != "" {
		if err := ipxe.CheckURL(m.osie.BaseURL); err != nil {
			findings.Add(finding.Place{Field: "netboot.osie.baseURL"}.Error(problem, err.Error()))
		}
	}
	return findings
}

// dropBadKernelParams quotes none of them, since people pass logins there.
func (m *machine) dropBadKernelParams() (findings finding.List) {
	var kept []string
	for i, param := range m.osie.KernelParams {
		if ipxe.CheckText(param) == nil {
			kept = append(kept, param)
			continue
		}
		place := finding.Place{Field: fmt.Sprintf("netboot.osie.kernelParams[%d]", i)}
		findings.Add(place.Warning("would be more than text to iPXE, and is left out",
			"use printable ASCII on one line, without ${, ||, &&, a lone ; or a leading #"))
	}
	m.osie.KernelParams = kept
	return findings
}

// startsAgent tells whether a netboot ends in HookOS, from here or from a mirror, and not in a program of the user's.
func (m *machine) startsAgent() bool {
	return m.bootFile == "" && m.ipxe.URL == "" && m.ipxe.Contents == ""
}

// bootsOurHookOS tells whether the Hardware names nothing else to boot.
func (m *machine) bootsOurHookOS() bool {
	return m.startsAgent() && m.osie.BaseURL == ""
}

func stockKernel(a arch.Arch) string { return "vmlinuz-" + a.Kernel() }

func modulesName(a arch.Arch) string { return "modules-" + a.Kernel() }

func (m *machine) kernelName(a arch.Arch) string { return cmp.Or(m.osie.Kernel, stockKernel(a)) }

func (m *machine) initramfsName(a arch.Arch) string {
	return cmp.Or(m.osie.Initrd, "initramfs-"+a.Kernel())
}

// consoleArgs names the screen and the first serial port, which on Arm has another driver.
// The kernel waits for that port, so its usual chatter would cost seconds.
func consoleArgs(a arch.Arch) []string {
	serial := "console=ttyS0,115200"
	if a == arch.ARM64 {
		serial = "console=ttyAMA0,115200"
	}
	// A panic stays on the screen for a while, and then the machine starts again.
	return []string{"console=tty0", serial, "quiet", "panic=10"}
}

// under returns the URL of a file in the folder at base, which ipxe.CheckURL has passed.
func under(base, name string) string {
	folder, _ := url.Parse(base)
	folder.Path, folder.RawPath = strings.TrimSuffix(folder.Path, "/")+"/"+strings.TrimPrefix(name, "/"), ""
	return folder.String()
}
