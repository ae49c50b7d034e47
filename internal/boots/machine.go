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
	"github.com/ingot/ingot/internal/reservation"
	"github.com/ingot/ingot/ipxe"
)

// The architectures, as HookOS's file names spell them.
const (
	archX64   = "x86_64"
	archArm64 = "aarch64"
)

// maxBootFile is the room in a DHCP message's header.
const maxBootFile = 127

// machine is one listed NIC. It does not change once it is in the Index.
type machine struct {
	name  string
	owner objectKey
	nic   reservation.NIC
	lease dhcp.Lease
	arch  string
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
		name: cmp.Or(spec.DHCP.Hostname, owner.name), owner: owner, nic: nic, lease: leaseOf(nic, spec.DHCP),
		arch:        archOf(spec.DHCP.Arch),
		mayNetboot:  mayNetboot && valueOf(netboot.AllowPXE),
		ignoresDHCP: spec.DisableDHCP,
		bootServer:  spec.DHCP.TFTPServerName, bootFile: spec.DHCP.BootFileName,
		ipxe: valueOf(netboot.IPXE), osie: valueOf(netboot.OSIE.DeepCopy()),
	}
	return m, errors.Join(err, m.checkOverrides())
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func archOf(text string) string {
	switch text {
	case "", "amd64":
		return archX64
	case "arm64":
		return archArm64
	default:
		return text
	}
}

func leaseOf(nic reservation.NIC, spec *tinkv1.DHCP) dhcp.Lease {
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
	if m.arch != archX64 && m.arch != archArm64 {
		check("dhcp.arch", fmt.Errorf("%q is not %s or %s", m.arch, archX64, archArm64))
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

func (m *machine) kernelName() string    { return cmp.Or(m.osie.Kernel, "vmlinuz-"+m.arch) }
func (m *machine) initramfsName() string { return cmp.Or(m.osie.Initrd, "initramfs-"+m.arch) }

// consoleArgs names the screen and the first serial port, which on Arm has another driver.
// The kernel waits for that port, so its usual chatter would cost seconds.
func (m *machine) consoleArgs() []string {
	if m.arch == archArm64 {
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
