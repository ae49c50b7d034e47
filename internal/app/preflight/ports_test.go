package preflight

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/mdlayher/packet"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/netboot/boots"
)

// newHost returns a host with a machine on eth0, and two other networks.
func newHost(t *testing.T) (host, machine *netnstest.Namespace) {
	host, machine = netnstest.New(t), netnstest.New(t)
	netnstest.Connect(netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.2/24"}, netnstest.Port{In: machine, Name: "eth0"})
	for bridge, address := range map[string]string{"virbr0": "198.51.100.1/24", "virbr1": "203.0.113.1/24"} {
		host.Run("ip", "link", "add", bridge, "up", "type", "bridge")
		host.Run("ip", "address", "add", address, "dev", bridge)
	}
	return host, machine
}

func portFindings(host *netnstest.Namespace, mode boots.Mode) (findings finding.List) {
	host.Do(func() {
		request := Request{Interface: "eth0"}
		at, _ := choosePlace(request)
		findings = findHolders(request).check(at, mode, mode)
	})
	return findings
}

// The verdict is compared with what dnsmasq then does for a real client.
func TestDnsmasqIsAConflictExactlyWhenItAnswersOurMachines(t *testing.T) {
	for options, answers := range map[string]bool{
		"":                                                   true,
		"--bind-interfaces":                                  true,
		"--interface=eth0":                                   true,
		"--bind-interfaces --interface=eth0":                 true,
		"--bind-dynamic --interface=eth0,virbr0":             true,
		"--bind-dynamic --interface=eth*":                    true,
		"-z -a 192.0.2.2":                                    true,
		"--interface=virbr0":                                 false,
		"--bind-interfaces --interface=virbr0":               false,
		"--bind-dynamic --interface=virbr0":                  false,
		"--bind-dynamic -i virbr0 -ivirbr1":                  false,
		"--bind-dynamic --except-interface=eth0":             false,
		"--no-dhcp-interface=eth0":                           false,
		"-z --listen-address=198.51.100.1":                   false,
		"-zi eth0 -i virbr0":                                 true,
		"-z --interface=virbr0 --listen=192.0.2.2":           true,
		"--interface=virbr0 --bridge-interface=virbr0,eth0":  true,
		"--listen-address=192.0.2.2 --except-interface=eth0": true,
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			host, machine := newHost(t)
			dnsmasq := host.Dnsmasq(append(strings.Fields(options), "--no-ping",
				"--dhcp-range=192.0.2.50,192.0.2.60", "--dhcp-range=198.51.100.50,198.51.100.60")...)
			var want []string
			tries := "1"
			if answers {
				tries = "20"
				want = []string{fmt.Sprintf("error: ports … dnsmasq (pid %d) holds UDP 67 … would answer DHCP on eth0 … `sudo kill %[1]d` … --dhcp-mode proxy", dnsmasq.PID())}
			}
			expect(t, portFindings(host, boots.Auto), want...)
			expect(t, portFindings(host, boots.Reservation), want...)
			expect(t, portFindings(host, boots.Proxy))
			expect(t, portFindings(host, boots.Off))

			output, err := machine.Command("busybox", "udhcpc", "-i", "eth0", "-fqn", "-t", tries, "-T", "1", "-s", "/bin/true").CombinedOutput()
			if leased := err == nil; leased != answers {
				t.Errorf("got a lease: %t, want %t\n%s", leased, answers, output)
			}
			if !answers {
				host.Do(func() {
					listener, err := dhcp.Listen("eth0", netip.MustParseAddr("192.0.2.2"))
					if err != nil {
						t.Fatalf("the check passed, but: %v", err)
					}
					listener.Close()
				})
			}
		})
	}
}

func TestDnsmasqOnTheOtherPorts(t *testing.T) {
	const pxe = "--dhcp-range=198.51.100.0,proxy --pxe-service=x86PC,boot,boot "
	for options, want := range map[string][]string{
		"--enable-tftp --interface=virbr0":                {"error: … holds UDP 69 (0.0.0.0 on every interface) … bind-dynamic and except-interface=eth0"},
		"--enable-tftp --interface=eth0 --bind-dynamic":   {"error: … holds UDP 69 (192.0.2.2 … --interface"},
		"--enable-tftp --interface=virbr0 --bind-dynamic": nil,
		pxe + "--interface=virbr0":                        {"error: … holds UDP 4011"},
		pxe + "--interface=virbr0,virbr1 --bind-dynamic":  nil,
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			host, _ := newHost(t)
			host.Dnsmasq(strings.Fields(options)...)
			expect(t, portFindings(host, boots.Proxy), want...)
			host.Do(func() {
				tftp, tftpErr := net.ListenPacket("udp4", "192.0.2.2:69")
				if tftpErr == nil {
					tftp.Close()
				}
				proxy, proxyErr := dhcp.ListenProxy("eth0", netip.MustParseAddr("192.0.2.2"))
				if proxyErr == nil {
					proxy.Close()
				}
				if err := errors.Join(tftpErr, proxyErr); (err == nil) != (want == nil) {
					t.Errorf("binding gave %v, but the findings are %q", err, want)
				}
			})
		})
	}
}

// The bind would succeed, and take its requests away.
func TestProxyOnOurInterfaceIsAConflict(t *testing.T) {
	host, _ := newHost(t)
	host.Dnsmasq("--dhcp-range=192.0.2.0,proxy", "--pxe-service=x86PC,boot,boot", "--interface=eth0", "--bind-dynamic")
	expect(t, portFindings(host, boots.Proxy), "error: … holds UDP 4011 (0.0.0.0 on eth0)")
}

func TestPlainSockets(t *testing.T) {
	for name, test := range map[string]struct {
		network, address, device, tap string
		reuse                         bool
		want                          string
	}{
		"wildcard":                  {network: "udp4", address: ":67", want: "UDP 67 (0.0.0.0 on every interface)"},
		"reuse options":             {network: "udp4", address: ":67", reuse: true, want: "UDP 67 (0.0.0.0 on every interface), and"},
		"both families":             {network: "udp", address: ":67", want: "UDP 67 (:: on every interface)"},
		"IPv6 only":                 {network: "udp6", address: ":67"},
		"our device":                {network: "udp4", address: ":67", device: "eth0", reuse: true, want: "UDP 67 (0.0.0.0 on eth0)"},
		"another device":            {network: "udp4", address: ":67", device: "virbr0"},
		"our address":               {network: "udp4", address: "192.0.2.2:67", want: "UDP 67 (192.0.2.2)"},
		"another address":           {network: "udp4", address: "198.51.100.1:67"},
		"as dhcpd on our interface": {network: "udp4", address: ":67", tap: "eth0", want: "UDP 67"},
		"as dhcpd on another":       {network: "udp4", address: ":67", tap: "virbr0"},
		"TFTP":                      {network: "udp4", address: ":69", reuse: true, want: "UDP 69"},
		"proxy port, not needed":    {network: "udp4", address: ":4011"},
		"HTTP":                      {network: "tcp", address: ":7171", reuse: true, want: "TCP 7171"},
		"HTTP on loopback":          {network: "tcp4", address: "127.0.0.1:7171"},
		"same number, other kind":   {network: "tcp4", address: ":67"},
	} {
		t.Run(name, func(t *testing.T) {
			host, _ := newHost(t)
			config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
				controlErr := raw.Control(func(fd uintptr) {
					if err = unix.BindToDevice(int(fd), test.device); test.reuse {
						err = errors.Join(err, unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
							unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1))
					}
				})
				return errors.Join(controlErr, err)
			}}
			keep := func(socket io.Closer, err error) {
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { socket.Close() })
			}
			open := func() {
				if strings.HasPrefix(test.network, "tcp") {
					keep(config.Listen(t.Context(), test.network, test.address))
				} else {
					keep(config.ListenPacket(t.Context(), test.network, test.address))
				}
			}
			host.Do(func() {
				if open(); test.reuse {
					open()
				}
				if device, err := net.InterfaceByName(test.tap); err == nil {
					keep(packet.Listen(device, packet.Raw, unix.ETH_P_ALL, nil))
				}
			})
			var want []string
			if test.want != "" {
				want = []string{fmt.Sprintf("error: ports … (pid %d) holds %s", os.Getpid(), test.want)}
			}
			expect(t, portFindings(host, boots.Reservation), want...)
		})
	}
}

func TestHolderOfOneInterfaceIsOnlyMentionedWhileOursIsUnknown(t *testing.T) {
	host, _ := newHost(t)
	host.Dnsmasq("--bind-dynamic", "--interface=virbr0", "--dhcp-range=198.51.100.50,198.51.100.60")
	host.Do(func() {
		expect(t, findHolders(Request{}).check(nil, boots.Auto, boots.Auto), "warning: ports … dnsmasq … UDP 67 (0.0.0.0 on virbr0)")
	})
}
