package boots

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/netboot/reservation"
	"github.com/ingot/ingot/ipxe"
)

// maxBootFile is the room in a DHCP message's header.
const maxBootFile = 127

// machine is one listed NIC. It does not change once it is in the Index.
type machine struct {
	owner objectKey
	nic   nic.NIC
	lease dhcp.Lease
	// listedArch is empty if the Hardware does not say.
	listedArch arch.Arch
	// mayNetboot is the boot decision.
	mayNetboot  bool
	ignoresDHCP bool
	// bootServer and bootFile take the place of iPXE altogether.
	bootServer, bootFile string
	ipxe                 tinkv1.IPXE
	osie                 tinkv1.OSIE
}

func parseMachine(owner objectKey, spec tinkv1.Interface, mayNetboot bool) (*machine, error) {
	nic, err := reservation.Parse(spec.DHCP)
	netboot := valueOf(spec.Netboot)
	m := &machine{
		owner: owner, nic: nic, lease: leaseOf(nic, spec.DHCP),
		mayNetboot:  mayNetboot && valueOf(netboot.AllowPXE),
		ignoresDHCP: spec.DisableDHCP,
		bootServer:  spec.DHCP.TFTPServerName, bootFile: spec.DHCP.BootFileName,
		ipxe: valueOf(netboot.IPXE), osie: valueOf(netboot.OSIE.DeepCopy()),
	}
	if spec.DHCP.Arch != "" && m.listedArch.Set(spec.DHCP.Arch) != nil {
		err = errors.Join(err, fmt.Errorf("dhcp.arch: %q is not x86_64 or aarch64", spec.DHCP.Arch))
	}
	return m, errors.Join(err, m.checkOverrides())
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

// checkOverrides finds, before the machine is powered on, what could not go in its script.
func (m *machine) checkOverrides() error {
	var faults []error
	check := func(field string, err error) {
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", field, err))
		}
	}
	if (m.bootServer == "") != (m.bootFile == "") {
		check("dhcp.tftp_server_name and boot_file_name", errors.New("set both or neither"))
	}
	if len(m.bootFile) > maxBootFile || len(m.bootServer) > maxBootFile {
		check("dhcp.tftp_server_name and boot_file_name", fmt.Errorf("each may have up to %d bytes", maxBootFile))
	}
	if m.ipxe.URL != "" {
		check("netboot.ipxe.url", ipxe.CheckURL(m.ipxe.URL))
	}
	if m.osie.BaseURL != "" {
		check("netboot.osie.baseURL", ipxe.CheckURL(m.osie.BaseURL))
	}
	for _, param := range m.osie.KernelParams {
		check("netboot.osie.kernelParams", ipxe.CheckText(param))
	}
	return errors.Join(faults...)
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

func (m *machine) kernelName(a arch.Arch) string { return cmp.Or(m.osie.Kernel, stockKernel(a)) }

func (m *machine) initramfsName(a arch.Arch) string {
	return cmp.Or(m.osie.Initrd, "initramfs-"+a.Kernel())
}

// consoleArgs names the screen and the first serial port, which on Arm has another driver.
// The kernel waits for that port, so its usual chatter would cost seconds.
func consoleArgs(a arch.Arch) []string {
	if a == arch.ARM64 {
		return []string{"console=tty0", "console=ttyAMA0,115200", "quiet"}
	}
	return []string{"console=tty0", "console=ttyS0,115200", "quiet"}
}

// under returns the URL of a file in the folder at base, which ipxe.CheckURL has passed.
func under(base, name string) string {
	folder, _ := url.Parse(base)
	folder.Path, folder.RawPath = strings.TrimSuffix(folder.Path, "/")+"/"+strings.TrimPrefix(name, "/"), ""
	return folder.String()
}
