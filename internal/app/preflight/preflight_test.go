package preflight

import (
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/netboot/boots"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for a quiet network, so more can run than there are cores.
	_ = flag.Set("test.parallel", "6")
	netnstest.Main(m)
}

var endpoint = netip.MustParseAddr("192.0.2.100")

// machines returns node1, with the MAC 02:00:00:00:00:01, and so on.
func machines(addresses ...string) []hardware.Machine {
	var list []hardware.Machine
	for i, address := range addresses {
		list = append(list, hardware.Machine{
			Hostname: fmt.Sprint("node", i+1), MAC: net.HardwareAddr{2, 0, 0, 0, 0, byte(i + 1)}, Address: netip.MustParsePrefix(address),
		})
	}
	return list
}

// addNIC gives a host an interface with a link, and nobody at its other end.
func addNIC(t *testing.T, host *netnstest.Namespace, name, address string) {
	t.Helper()
	netnstest.Connect(netnstest.Port{In: host, Name: name, Address: address}, netnstest.Port{In: netnstest.New(t), Name: "peer"})
}

// expect wants exactly one finding for each pattern, in which " … " is any text.
func expect(t *testing.T, got finding.List, patterns ...string) {
	t.Helper()
	var lines []string
	for _, f := range got {
		lines = append(lines, fmt.Sprintf("%s: %s %s: %s; fix: %s", f.Severity, f.Field, f.Value, f.Problem, f.Fix))
	}
	for _, pattern := range patterns {
		i := slices.IndexFunc(lines, func(line string) bool { return matches(line, pattern) })
		if i < 0 {
			t.Errorf("no finding says: %s", pattern)
			continue
		}
		lines = slices.Delete(lines, i, i+1)
	}
	for _, line := range lines {
		t.Errorf("unexpected finding: %s", line)
	}
}

func matches(text, pattern string) bool {
	for part := range strings.SplitSeq(pattern, " … ") {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

func TestEveryFaultIsInOneReport(t *testing.T) {
	host, router, lan := netnstest.Own(t), netnstest.New(t), netnstest.NewSwitch(t)
	lan.Plug(netnstest.Port{In: host, Name: "eth0", Address: "192.0.2.2/24"})
	lan.Plug(netnstest.Port{In: router, Name: "eth0", Address: "192.0.2.100/24", MAC: "02:00:00:00:00:aa"})
	router.Dnsmasq("--dhcp-range=192.0.2.120,192.0.2.200", "--no-ping", "--dhcp-boot=other.efi")
	local := host.Dnsmasq("--dhcp-range=192.0.2.50,192.0.2.60")
	listener, err := net.Listen("tcp", ":42113")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	host.Run("nft", "add table inet guard; add chain inet guard in { type filter hook input priority 0; }; add rule inet guard in udp dport { 69, 4011 } drop")
	defer host.Run("nft", "delete table inet guard")

	plan, findings := Network(t.Context(), Request{
		Machines: machines("192.0.2.11/24"), TCPPorts: []uint16{42113}, Endpoint: endpoint, EndpointAt: finding.Place{Field: "endpoint"},
	})
	expect(t, findings,
		fmt.Sprintf("error: ports … dnsmasq (pid %d) holds UDP 67 … `sudo kill %[1]d` … --dhcp-mode proxy", local.PID()),
		fmt.Sprintf("error: ports … (pid %d) holds TCP 42113", os.Getpid()),
		`warning: DHCP … 192.0.2.100 (MAC 02:00:00:00:00:aa) … "other.efi"`,
		"error: endpoint … 02:00:00:00:00:aa",
		"error: firewall … table inet guard … UDP 69, UDP 4011 on eth0 … sudo nft")
	if want := (boots.Network{Interface: "eth0", Address: netip.MustParseAddr("192.0.2.2"), Mode: boots.Proxy, OthersNameAFile: true}); plan.Network != want {
		t.Errorf("chose %+v, want %+v", plan.Network, want)
	}
}

func TestChecksWorkInAUserNamespace(t *testing.T) {
	output, err := exec.Command("unshare", "--map-root-user", "--net", os.Args[0], "-test.v", "-test.run=^TestEveryFaultIsInOneReport$").CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestHolderIsNamedWhenNoInterfaceFits(t *testing.T) {
	host := netnstest.Own(t)
	addNIC(t, host, "eth0", "198.51.100.2/24")
	addNIC(t, host, "eth1", "203.0.113.2/24")
	holder := fmt.Sprintf("error: ports … dnsmasq (pid %d) holds UDP 67", host.Dnsmasq("--dhcp-range=198.51.100.50,198.51.100.60").PID())

	_, findings := Network(t.Context(), Request{Machines: machines("192.0.2.11/24")})
	expect(t, findings, holder, "error: interface … no interface is on the subnet 192.0.2.0/24")
	_, findings = Network(t.Context(), Request{})
	expect(t, findings, holder, "error: interface … --interface")
}

func TestPrivileges(t *testing.T) {
	for name, test := range map[string]struct {
		without int
		mode    boots.Mode
		want    string
	}{
		"low ports":            {unix.CAP_NET_BIND_SERVICE, boots.Off, "error: privileges … CAP_NET_BIND_SERVICE … sudo setcap"},
		"raw, to choose":       {unix.CAP_NET_RAW, boots.Auto, "error: privileges … CAP_NET_RAW"},
		"raw, for proxy":       {unix.CAP_NET_RAW, boots.Proxy, "error: privileges … CAP_NET_RAW"},
		"raw, for reservation": {unix.CAP_NET_RAW, boots.Reservation, "warning: privileges … CAP_NET_RAW"},
	} {
		t.Run(name, func(t *testing.T) {
			addNIC(t, netnstest.Own(t), "eth0", "192.0.2.2/24")
			// Capabilities are a thread's own.
			runtime.LockOSThread()
			header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
			var full [2]unix.CapUserData
			if err := unix.Capget(&header, &full[0]); err != nil {
				t.Fatal(err)
			}
			reduced := full
			reduced[0].Effective &^= 1 << test.without
			if err := unix.Capset(&header, &reduced[0]); err != nil {
				t.Fatal(err)
			}
			_, findings := Network(t.Context(), Request{Mode: test.mode})
			if err := unix.Capset(&header, &full[0]); err != nil {
				t.Fatal(err)
			}
			runtime.UnlockOSThread()
			expect(t, findings, test.want)
		})
	}
}

func TestDiskSpace(t *testing.T) {
	dir := t.TempDir()
	future, file := filepath.Join(dir, "not", "yet"), filepath.Join(dir, "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, DiskSpace(future, 1))
	expect(t, DiskSpace(future, 1<<62), "error: disk space "+future+" … needs 4.0 EiB")
	expect(t, DiskSpace(file, 1), "error: disk space … not a directory")
	expect(t, DiskSpace(filepath.Join(file, "below"), 1), "error: disk space … not a directory")
	if _, err := os.Stat(filepath.Dir(future)); err == nil {
		t.Error("the check made a folder")
	}
}
