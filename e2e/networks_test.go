//go:build e2e

package e2e

import (
	"context"
	"net/netip"
	"os/exec"
	"testing"

	"github.com/ingot/ingot/internal/lab"
)

const otherHost = "other"

// withDHCPHost adds a second host to the machine's segment.
func withDHCPHost(machine lab.Machine) lab.Spec {
	return lab.Spec{Machines: []lab.Machine{machine}, Hosts: []lab.Host{{Name: otherHost, Address: netip.MustParseAddr("192.0.2.2")}}}
}

func (s site) serveDHCPFromOtherHost() *process {
	dnsmasq := start(s.t, s.CommandOn(context.Background(), otherHost, "dnsmasq", s.dnsmasqArgs()...))
	dnsmasq.await("IP range", commandLimit)
	return dnsmasq
}

func TestEveryFirmwareIsInstalled(t *testing.T) {
	for name, test := range map[string]struct {
		machine lab.Machine
		want    string
	}{
		"UEFI HTTP boot":           {lab.Machine{Firmware: lab.UEFIHTTP}, "Start HTTP Boot over IPv4"},
		"UEFI with an iPXE ROM":    {lab.Machine{Firmware: lab.UEFIWithIPXE, NIC: "e1000e"}, "Open Source Network Boot Firmware"},
		"NVMe in a 512 MB machine": {lab.Machine{MemoryMiB: 512, Disks: []lab.Disk{{Bus: lab.NVMe, Serial: "S4EW"}}}, "S4EW"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, lab.Spec{Machines: []lab.Machine{test.machine}}, smallImage(t))
			create := s.netboot()
			create.await(saysInstalled, bootLimit)
			s.powerOff()
			wantAll(t, create.text()+mustRun(t, exec.Command("cat", s.ConsoleLog(node))), test.want)
			wantAll(t, s.readInstalled(0, "/var/lib/cloud/seed/nocloud/user-data"), "kubeadm init", "kubernetesVersion: v1.34.2\n")
		})
	}
}

func TestProxyModeIsChosenBesideAnotherHostsServer(t *testing.T) {
	s := newSite(t, withDHCPHost(lab.Machine{Firmware: lab.BIOS}), smallImage(t))
	dnsmasq := s.serveDHCPFromOtherHost()
	create := s.netboot()
	create.await(saysInstalled, bootLimit)
	wantAll(t, create.text(), "proxy", "192.0.2.2")
	wantAll(t, dnsmasq.text(), "DHCPACK")
}

func TestAClusterIsMadeInProxyModeUnderUEFI(t *testing.T) {
	s := newSite(t, withDHCPHost(lab.Machine{}), nodeImage(t))
	dnsmasq := s.serveDHCPFromOtherHost()
	create := s.netboot()
	create.exit(0, clusterLimit)
	wantAll(t, create.text(), "proxy", "192.0.2.2")
	wantAll(t, dnsmasq.text(), "DHCPACK")
	wantAll(t, mustRun(t, s.command("kubectl", "--kubeconfig", "lab/lab-eks-a-cluster.kubeconfig", "get", "nodes", "-o", "wide")), " Ready ", " 192.0.2.11 ")
}

func TestProxyModeWorksBesideAServerOnThisHost(t *testing.T) {
	for name, firmware := range map[string]lab.Firmware{"BIOS": lab.BIOS, "UEFI": lab.UEFI} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: firmware}}}, smallImage(t))
			dnsmasq := s.holdPort67()
			s.netboot("--dhcp-mode", "proxy").await(saysInstalled, bootLimit)
			wantAll(t, dnsmasq.text(), "DHCPACK")
		})
	}
}

func TestAMachineBehindARelayIsInstalled(t *testing.T) {
	s := newSite(t, lab.Spec{Routed: true, Machines: []lab.Machine{{Routed: true}}}, smallImage(t))
	relay := start(t, s.CommandOn(context.Background(), lab.Router, "dhcrelay",
		"-d", "--no-pid", "-a", "-id", lab.RoutedInterface, "-iu", lab.Interface, lab.AdminAddress().String()))
	relay.await("Sending on", commandLimit)
	s.netboot("--interface", lab.Interface).await(saysInstalled, bootLimit)
	s.powerOff()
	wantAll(t, s.readInstalled(0, "/var/lib/cloud/seed/nocloud/network-config"), "198.51.100.11/24")
}

// The switch port drops untagged frames, so each stage that is heard from has the tag.
func TestATaggedVLANReachesTheInstalledOS(t *testing.T) {
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{VLAN: 120}}}, nodeImage(t))
	// OVMF's virtio driver has no room for the tag of a full frame.
	mustRun(t, s.command("ip", "link", "set", lab.Interface, "mtu", "1496"))
	create := s.netboot()
	create.await(saysAgentUp, bootLimit)
	create.await("the installed OS is up", clusterLimit)
	eventually(t, bootLimit, "vlan120", func() *exec.Cmd { return s.command(ingot, "logs", node) })
}
