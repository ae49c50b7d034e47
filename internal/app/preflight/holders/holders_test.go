package holders

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

var dhcpPort = Port{"udp", 67}

func TestNameAndWayToStop(t *testing.T) {
	id := strings.Repeat("0123456789abcdef", 4)
	for _, test := range []struct{ command, cgroup, name, stop string }{
		{"dnsmasq", "/system.slice/dnsmasq.service", "dnsmasq (pid 7, systemd unit dnsmasq.service)", "`sudo systemctl stop dnsmasq.service`"},
		{"dhcpd", "/system.slice/system-dhcpd.slice/dhcpd@eth0.service/main", "unit dhcpd@eth0.service", "`sudo systemctl stop dhcpd@eth0.service`"},
		{"dhcpd", `/system.slice/dhcpd@br\x2d0.service`, "dhcpd (pid 7", "`sudo systemctl stop 'dhcpd@br\\x2d0.service'`"},
		{"dnsmasq", "/user.slice/user-1000.slice/session-3.scope", "dnsmasq (pid 7)", "`sudo kill 7`"},
		{"dnsmasq", "/user.slice/user-1000.slice/user@1000.service/app.slice/pxe.service", "unit pxe.service", "`systemctl --user stop pxe.service`"},
		{"dnsmasq", "/system.slice/ssh.service", "dnsmasq (pid 7", "`sudo kill 7`"},
		{"smee", "/system.slice/docker-" + id + ".scope", "docker container 0123456789ab", "`sudo docker stop 0123456789ab`"},
		{"smee", "/docker/" + id, "docker container 0123456789ab", "`sudo docker stop 0123456789ab`"},
		{"smee", "/machine.slice/libpod-" + id + ".scope/container", "podman container", "`sudo podman stop 0123456789ab`"},
		{"smee", "/kubepods.slice/cri-containerd-" + id + ".scope", "Kubernetes container", "`sudo crictl ps --id 0123456789ab`"},
		{"docker-proxy", "/system.slice/docker.service", "docker-proxy", "--filter publish=67/udp"},
		{"dnsmasq --conf-file=/var/lib/libvirt/dnsmasq/default.conf", "/system.slice/libvirtd.service", "libvirtd", "`sudo virsh net-destroy default`"},
		{"dnsmasq --conf-file=/var/snap/lxd/common/lxd/networks/lxdbr0/dnsmasq.raw", "/", "dnsmasq", "`sudo lxc network set lxdbr0 ipv4.dhcp=false`"},
		{"dnsmasq --pid-file=/run/nm-dnsmasq-eth0.pid", "/system.slice/NetworkManager.service", "NetworkManager", "nmcli device modify eth0"},
		{"ingot serve", "/", "another Ingot (pid 7)", "let it finish"},
	} {
		args := strings.Fields(test.command)
		holder := Holder{Process: Process{PID: 7, Program: args[0], Args: args}, Sockets: []Socket{{Port: dhcpPort}}}
		holder.readCgroup(test.cgroup)
		if name, stop := holder.String(), holder.HowToStop(); !strings.Contains(name, test.name) || !strings.Contains(stop, test.stop) {
			t.Errorf("%s in %s: got %q and %q, want %q and %q", test.command, test.cgroup, name, stop, test.name, test.stop)
		}
	}
}

func TestDnsmasqFilesAreReadAsDnsmasqDid(t *testing.T) {
	host, dir := netnstest.New(t), t.TempDir()
	for name, text := range map[string]string{
		"main":     "bind-dynamic\n#interface=eth0\ndhcp-range=192.0.2.50,192.0.2.60\nconf-dir=" + dir + ",*.conf\n",
		"a.conf":   "interface = br0 # guests\n",
		"b.conf":   "interface=\"br1\"\n",
		"conf.bak": "interface=eth0\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	dnsmasq := host.Dnsmasq("--conf-file=" + filepath.Join(dir, "main"))
	var found []Holder
	var err error
	host.Do(func() { found, err = Find([]Port{dhcpPort}) })
	if err != nil || len(found) != 1 || found[0].PID != dnsmasq.PID() {
		t.Fatalf("got %v, %v, want dnsmasq with pid %d", found, err, dnsmasq.PID())
	}
	for device, want := range map[string]bool{"eth0": true, "br0": false, "br1": false} {
		if ignores, shares := found[0].Ignores(device, nil); ignores != want || !shares {
			t.Errorf("%s: ignores %t, shares %t, want %t and true", device, ignores, shares, want)
		}
	}
	if err := os.Chtimes(filepath.Join(dir, "a.conf"), time.Time{}, time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if ignores, _ := found[0].Ignores("eth0", nil); ignores {
		t.Error("trusted a file that changed after dnsmasq had read it")
	}
}

func FuzzDnsmasqConfig(f *testing.F) {
	f.Add("-zi br0 --listen=192.0.2.1 -", "interface=br*,[\nexcept-interface=eth0 # no\n")
	f.Add("-C /loop -7 /,*.conf,", "conf-file=/loop\nconf-dir=\n")
	// Every path resolves inside this folder.
	process := f.TempDir()
	if err := os.Mkdir(process+"/root", 0o700); err != nil {
		f.Fatal(err)
	}
	if err := os.WriteFile(process+"/root/loop", []byte("conf-file=/loop\nconf-dir=/\n"), 0o600); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, args, text string) {
		if strings.Contains(args+text, "..") {
			return
		}
		config := dnsmasqConfig{process: process, started: time.Now(), options: map[string][]string{}}
		config.readArgs(strings.Split(args, " "))
		config.readText(text)
		config.readText("conf-file=/missing")
		if config.ignores("eth0", nil) {
			t.Error("a configuration with a part missing was trusted")
		}
	})
}

func FuzzDecodeSocket(f *testing.F) {
	f.Add(append([]byte{2, 7, 0, 0, 0, 67}, make([]byte, 66)...))
	f.Add(append(append([]byte{10, 7, 0, 0, 0, 67}, make([]byte, 66)...), 5, 0, attributeV6Only, 0, 1, 0, 0, 0))
	f.Fuzz(func(t *testing.T, message []byte) {
		if socket, wanted := decodeSocket("udp", message, []Port{dhcpPort}); wanted && (socket.Port != dhcpPort || !socket.Address.IsValid()) {
			t.Errorf("got %v", socket)
		}
	})
}

func FuzzCgroup(f *testing.F) {
	f.Add("/system.slice/dnsmasq.service")
	f.Add(fmt.Sprintf("a/../docker/%064d", 1))
	f.Fuzz(func(t *testing.T, group string) {
		var p Process
		if p.readCgroup(group); !strings.Contains(group, p.Unit) || !strings.Contains(group, p.Container) {
			t.Errorf("%q gave %+v", group, p)
		}
	})
}
