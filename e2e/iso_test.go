//go:build e2e

package e2e

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// watchDHCP prints each packet to or from a port of DHCP or TFTP that passes the admin host's NIC, whoever sends it.
const watchDHCP = `
import socket, struct
wire = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(3))
print("watching", flush=True)
while True:
    packet, (_, kind, *_) = wire.recvfrom(64)
    if kind == 0x800 and packet[9] == 17 and {67, 68, 69, 4011} & set(struct.unpack_from("!HH", packet, (packet[0] & 15) * 4)):
        print("packet from", socket.inet_ntoa(packet[12:16]), flush=True)
`

func (s site) watchDHCP() *process {
	watcher := start(s.t, s.command("python3", "-c", watchDHCP))
	watcher.await("watching", commandLimit)
	return watcher
}

func (s site) wantNoDHCP(watcher *process) {
	s.t.Helper()
	if strings.Contains(watcher.text(), "packet") {
		s.t.Errorf("DHCP or TFTP was on the network:\n%s", watcher.text())
	}
	// The watcher would have seen it.
	_ = s.command("busybox", "udhcpc", "-i", lab.Interface, "-n", "-t", "1", "-T", "1", "-s", "true").Run()
	watcher.await("packet from 0.0.0.0", commandLimit)
}

func (s site) useISOBoot() {
	s.edit(labcluster.ClusterFile, "  tinkerbellIP:", "  isoBoot: true\n  tinkerbellIP:")
}

// The lab is made first, so that the watcher is there before Ingot. `lab up` takes it up, and writes the files.
func TestAClusterIsMadeFromAnISOOnA4KnDiskWithNoDHCP(t *testing.T) {
	machines := labcluster.Machines(1, lab.UEFI)
	machines[0].SecureBoot, machines[0].Disks = true, []lab.Disk{{SectorSize: 4096}}
	dir := filepath.Join(t.TempDir(), "lab")
	s := adopt(t, orFatal(lab.Start(t.Context(), dir, ingot, lab.Spec{Machines: machines, Tethered: true}))(t))
	watcher := s.watchDHCP()

	up := start(t, exec.Command(ingot, "lab", "up", "--boot", "iso", "--secure-boot", "--dir", dir))
	up.exit(0, clusterLimit)
	wantAll(t, up.text(), "DHCP mode none", "from a virtual CD", "its BMC has mounted http://192.0.2.1:7171/iso/02-00-5e-10-00-01/hook.iso",
		"has started HookOS from its ISO", "its BMC has no virtual CD in")
	wantAll(t, mustRun(t, s.command("kubectl", "--kubeconfig", "lab/lab-eks-a-cluster.kubeconfig", "get", "nodes")), " Ready ")
	onNode := mustRun(t, s.ssh("ssh-key", "sudo", "sh", "-c",
		"'cat /sys/block/vda/queue/logical_block_size; dmesg | grep -i secure.boot; mount -r /dev/vda3 /mnt && ls /mnt/EFI/BOOT; df -h /'"))
	wantAll(t, onNode, "4096\n", "Secure boot enabled", "BOOTX64.EFI", " 16G ")
	s.wantNoDHCP(watcher)
}

// The stick comes first in the boot order, and stays in.
func TestOneISOInstallsFromAStickAndOnlyOnce(t *testing.T) {
	stick := filepath.Join(t.TempDir(), "stick.iso")
	writeFile(t, stick, "")
	for _, firmware := range []lab.Firmware{lab.UEFI, lab.BIOS} {
		t.Run(string(firmware), func(t *testing.T) {
			s := newSite(t, lab.Spec{Machines: []lab.Machine{{
				Firmware: firmware, DiskOnly: true, Disks: []lab.Disk{{Bus: lab.USB, File: stick}, {Bus: lab.SATA, Serial: "SYSTEM"}},
			}}}, nodeImage(t))
			s.useISOBoot()
			s.edit(labcluster.HardwareFile, "/dev/sda", "serial:SYSTEM")
			if orFatal(os.Stat(stick))(t).Size() == 0 {
				wantAll(t, mustRun(t, s.command(ingot, "generate", "iso", node, "-o", stick)), "192.0.2.11/24", "call Ingot at 192.0.2.1")
			}
			watcher := s.watchDHCP()
			create := s.netboot()
			create.await("the installed OS is up", clusterLimit)
			wantAll(t, create.text(), "the stick that `ingot generate iso node-1` writes", "has started HookOS from its ISO")
			// UEFI was told to skip the stick once. From then on it is HookOS that passes on to the disk.
			if firmware == lab.UEFI {
				s.powerOff()
				s.powerOn()
			}
			eventually(t, bootLimit, "starting the OS that is installed on /dev/sd", func() *exec.Cmd { return exec.Command("cat", s.ConsoleLog(node)) })
			if installs := strings.Count(create.text(), saysAgentUp); installs != 1 {
				t.Errorf("the machine was given its workflow %d times", installs)
			}
			// Whoever finds the stick, and takes the machine's address, gets no nonce.
			asked, _ := s.Command(context.Background(), "curl", "-sw", "%{http_code}", "--noproxy", "*", "-X", "POST",
				"http://192.0.2.1:7171/hookos/02-00-5e-10-00-01/introduction").Output()
			wantAll(t, string(asked), "404")
			s.wantNoDHCP(watcher)
		})
	}
}

// Its first port, by which it goes, is not the one that has a cable.
func TestARowWithOnlyABMCIsInstalled(t *testing.T) {
	for name, fromISO := range map[string]bool{"by PXE": false, "from an ISO": true} {
		t.Run(name, func(t *testing.T) {
			const cabled = "0a:00:5e:10:00:01"
			machine := labcluster.Machines(1, lab.UEFI)[0]
			machine.MAC, machine.SpareNICs = orFatal(net.ParseMAC(cabled))(t), []string{"e1000e"}
			s := newSite(t, lab.Spec{Machines: []lab.Machine{machine}}, smallImage(t))
			s.edit(labcluster.HardwareFile, cabled, "")
			if fromISO {
				s.useISOBoot()
			}
			mustRun(t, s.command(ingot, "validate", "-f", labcluster.ClusterFile, "-z", labcluster.HardwareFile))
			create := s.create()
			create.await(saysInstalled, bootLimit)
			s.powerOff()
			wantAll(t, create.text(), lab.SpareNIC(0).MAC.String())
			wantAll(t, s.readInstalled(0, "/var/lib/cloud/seed/nocloud/network-config"), `"macaddress": "`+cabled)
		})
	}
}
