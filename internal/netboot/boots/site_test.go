package boots

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/machine/timeline"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

const (
	macPath   = "02-00-00-00-00-07"
	ourURL    = "http://192.0.2.1:7171"
	scriptURL = ourURL + "/ipxe/script/" + macPath + "/auto.ipxe"
	hookOSURL = ourURL + "/hookos/" + macPath + "/"
)

var listedMAC = net.HardwareAddr{2, 0, 0, 0, 0, 7}

// node returns the listed machine's Hardware, as changes leave it.
func node(changes ...func(*tinkv1.Interface)) *tinkv1.Hardware {
	nic := tinkv1.Interface{
		DHCP: &tinkv1.DHCP{
			MAC: listedMAC.String(), Hostname: "node7",
			IP: &tinkv1.IP{Address: "192.0.2.7", Netmask: "255.255.255.0", Gateway: "192.0.2.254"},
		},
		Netboot: &tinkv1.Netboot{AllowPXE: new(true), IPXE: &tinkv1.IPXE{}, OSIE: &tinkv1.OSIE{}},
	}
	for _, change := range changes {
		change(&nic)
	}
	return &tinkv1.Hardware{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "node7"},
		Spec:       tinkv1.HardwareSpec{Interfaces: []tinkv1.Interface{nic}},
	}
}

// folder holds files that contain prefix and their own name.
func folder(t testing.TB, prefix string, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(prefix+name), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

type countingAgent struct{ nonces atomic.Int32 }

func (*countingAgent) Address() (netip.AddrPort, bootargs.Fingerprint) {
	return netip.MustParseAddrPort("192.0.2.1:42113"), bootargs.Fingerprint{}
}

func (a *countingAgent) IssueNonce(net.HardwareAddr) string {
	a.nonces.Add(1)
	return "stock nonce"
}

// site is the services' configuration with what they have reported. After
// connect, it also has a switch with this process and the listed machine.
type site struct {
	Config
	t             testing.TB
	agent         countingAgent
	lan           *netnstest.Switch
	host, machine *netnstest.Namespace

	mu     sync.Mutex
	events []timeline.Event
}

func newSite(t testing.TB, mode Mode, changes ...func(*tinkv1.Interface)) *site {
	s := &site{t: t}
	s.Config = Config{
		Network: Network{Interface: "lan", Address: netip.MustParseAddr("192.0.2.1"), Mode: mode},
		Index:   NewIndex(), Agent: &s.agent, Events: s,
		BootDir: folder(t, "stock ", "undionly.kpxe", "ipxe.efi", "snponly.efi", "ipxe-arm64.efi", "vmlinuz-x86_64", "initramfs-x86_64",
			"modules-x86_64", "secret"),
	}
	s.put(node(changes...), true)
	return s
}

func (s *site) put(hardware *tinkv1.Hardware, mayNetboot bool) {
	s.Index.Put(hardware, mayNetboot)
}

// unbound returns services that have no sockets.
func (s *site) unbound() *Services {
	s.t.Helper()
	services, err := newServices(s.Config)
	if err != nil {
		s.t.Fatal(err)
	}
	return services
}

func (s *site) connect(machineAddress string) *site {
	s.lan, s.host, s.machine = netnstest.NewSwitch(s.t), netnstest.Own(s.t), netnstest.New(s.t)
	s.lan.Plug(netnstest.Port{In: s.host, Name: "lan", Address: "192.0.2.1/24"})
	s.lan.Plug(netnstest.Port{In: s.machine, Name: "eth0", MAC: listedMAC.String(), Address: machineAddress})
	return s
}

func (s *site) plug(address string) *netnstest.Namespace {
	n := netnstest.New(s.t)
	s.lan.Plug(netnstest.Port{In: n, Name: "eth0", Address: address})
	return n
}

func (s *site) listen() *Services {
	s.t.Helper()
	services, err := Listen(s.Config)
	if err != nil {
		s.t.Fatal(err)
	}
	return services
}

func (s *site) serve() *site {
	s.t.Helper()
	services, ended := s.listen(), make(chan error)
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- services.Serve(ctx) }()
	s.t.Cleanup(func() {
		stop()
		if err := <-ended; err != nil {
			s.t.Errorf("Serve returned %v at its context's end", err)
		}
	})
	return s
}

func (s *site) Record(event timeline.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
}

// news returns a line for each event so far.
func (s *site) news() (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.events {
		line := e.Machine + " " + string(e.Stage) + " " + e.Kind.String() + ": " + e.Detail
		if e.FromIPXE {
			line += " (iPXE)"
		}
		lines = append(lines, line)
	}
	return lines
}

func (s *site) awaitNews(text string) {
	s.t.Helper()
	netnstest.Await(s.t, "news of "+text, func() bool {
		return slices.ContainsFunc(s.news(), func(line string) bool { return strings.Contains(line, text) })
	})
}

// fetch returns the file at an HTTP or TFTP URL, or "" if it is refused.
func fetch(from *netnstest.Namespace, url string, curlArgs ...string) string {
	output, _ := from.Command("curl", append(curlArgs, "--noproxy", "*", "--silent", "--fail", "--path-as-is", "--max-time", "30", url)...).Output()
	return string(output)
}

// firmware is a kind of client, by the options that it sends.
type firmware struct {
	class string
	arch  uint16
	ipxe  string
}

var (
	uefi        = firmware{class: "PXEClient", arch: 7}
	httpBoot    = firmware{class: "HTTPClient", arch: 16}
	fullIPXE    = firmware{"PXEClient", 7, "\x13\x01\x01\x24\x01\x01"}
	limitedIPXE = firmware{"PXEClient", 7, "\x15\x01\x01"}
)

func (f firmware) asks(kind dhcpv4.MessageType, modifiers ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	m, err := dhcpv4.New(append([]dhcpv4.Modifier{
		dhcpv4.WithHwAddr(listedMAC), dhcpv4.WithMessageType(kind),
		dhcpv4.WithOption(dhcpv4.OptClassIdentifier(f.class)),
		dhcpv4.WithGeneric(dhcpv4.OptionClientSystemArchitectureType, binary.BigEndian.AppendUint16(nil, f.arch)),
		dhcpv4.WithGeneric(dhcpv4.OptionEtherboot, []byte(f.ipxe)),
	}, modifiers...)...)
	if err != nil {
		panic(err)
	}
	return m
}

func (f firmware) discovers(modifiers ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	return f.asks(dhcpv4.MessageTypeDiscover, modifiers...)
}

func (f firmware) requests(modifiers ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	return f.asks(dhcpv4.MessageTypeRequest, append(modifiers, dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(net.IP{192, 0, 2, 7})))...)
}

// bootURL returns where firmware would look for the file that reply names.
func bootURL(reply *dhcpv4.DHCPv4) string {
	if strings.Contains(reply.BootFileName, "://") {
		return reply.BootFileName
	}
	return "tftp://" + reply.ServerIPAddr.String() + "/" + reply.BootFileName
}

func checkHolds(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}
