//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const partner = "partner"

// partnerNetwork makes a switch of a guest: an LACP group of two ports, whose VLAN 120 is the lab's segment.
const partnerNetwork = `version: 2
ethernets:
  uplink: {match: {macaddress: "%s"}}
  first: {match: {macaddress: "%s"}, optional: true}
  second: {match: {macaddress: "%s"}, optional: true}
bonds:
  group: {interfaces: [first, second], link-local: [], parameters: {mode: 802.3ad, lacp-rate: fast, mii-monitor-interval: 100}}
vlans:
  tagged: {id: 120, link: group}
bridges:
  switch: {interfaces: [uplink, tagged], addresses: [192.0.2.50/24], parameters: {stp: false, forward-delay: 0}}
`

// partnerCommands has it tell its console how many ports are in its group. Only LACP can make that two.
const partnerCommands = `#cloud-config
runcmd:
- systemctl stop kubelet containerd
- [systemd-run, sh, -c, 'while sleep 1; do read n </sys/class/net/group/bonding/ad_num_ports; echo "grouped: $n" >/dev/ttyS0; done']
`

func (s site) awaitGrouped(ports int, limit time.Duration) {
	s.t.Helper()
	eventually(s.t, limit, fmt.Sprint("grouped: ", ports), func() *exec.Cmd { return exec.Command("tail", "-n", "3", s.ConsoleLog(partner)) })
}

func TestAnLACPBondWithAVLANIsInstalledThroughAPartner(t *testing.T) {
	image := nodeImage(t)
	other := lab.Machine{Name: partner, MAC: lab.MAC(1), Switch: true, DiskOnly: true, Firmware: lab.BIOS, CPUs: 1}
	other.Disks = []lab.Disk{{File: seededDisk(t, partnerCommands, fmt.Sprintf(partnerNetwork, other.MAC, other.DownlinkMAC(0), other.DownlinkMAC(1)))}}
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{TwoPorts: true, PluggedInto: partner, VLAN: 120, BMC: &lab.BMC{}, DiskOnly: true}, other}}, image)
	// OVMF's virtio driver has no room for the tag of a full frame.
	mustRun(t, s.command("ip", "link", "set", lab.Interface, "mtu", "1496"))
	s.addColumns("bond_macs,bond_mode,mtu", s.Spec().Machines[0].SecondMAC().String()+",802.3ad,1496")
	// Like any switch, the partner opens one port of its own choice for firmware. Here only the first can netboot.
	if err := errors.Join(s.PullCable(t.Context(), node, 1), s.PowerOn(t.Context(), partner)); err != nil {
		t.Fatal(err)
	}
	s.awaitGrouped(1, commandLimit)

	create := s.create()
	create.await(saysAgentUp, bootLimit)
	s.plugCable(1)
	s.awaitGrouped(2, commandLimit)
	if strings.Contains(create.text(), saysInstalled) {
		t.Error("the partner had no group of two while HookOS ran")
	}
	create.await("the installed OS is up", clusterLimit)
	t.Log(create.text())
	wantAll(t, mustRun(t, exec.Command("cat", s.ConsoleLog(node))), "an 802.3ad bond of eth", ", MTU 1496, VLAN 120")
	wantAll(t, eventually(t, commandLimit, "Number of ports: 2", func() *exec.Cmd {
		return s.asRoot("192.0.2.11", "cat /proc/net/bonding/bond0; ip address show vlan120\n")
	}), "vlan120@bond0", "mtu 1496", " 192.0.2.100/32")

	s.losesLittleWithEachCable(func() { s.awaitGrouped(1, commandLimit) })
	s.awaitGrouped(2, commandLimit)
}

// addColumns takes the end of the header, and then that of each row.
func (s site) addColumns(ends ...string) {
	path := filepath.Join(s.Dir(), labcluster.HardwareFile)
	rows := strings.Fields(string(orFatal(os.ReadFile(path))(s.t)))
	for i := range rows {
		rows[i] += "," + ends[i] + "\n"
	}
	writeFile(s.t, path, strings.Join(rows, ""))
}

func (s site) plugCable(port int) {
	if err := s.PlugCable(s.t.Context(), node, port); err != nil {
		s.t.Fatal(err)
	}
}

// startKeepalived has the node hold an address as one of several control plane nodes holds the endpoint.
func (s site) startKeepalived() string {
	const address = "192.0.2.150"
	keepalived := string(orFatal(os.ReadFile("../internal/cluster/nodesettings/keepalived.sh"))(s.t))
	mustRun(s.t, s.asRoot("192.0.2.11", "cat >/run/holder <<'END'\n"+keepalived+"END\nsystemd-run sh /run/holder 192.0.2.11 "+address+"\n"))
	eventually(s.t, commandLimit, "1 packets received", func() *exec.Cmd { return s.command("busybox", "ping", "-c", "1", "-W", "1", address) })
	return address
}

const pingInterval = 100 * time.Millisecond

// losesLittleWithEachCable pings the endpoint and an address that keepalived holds, while each of its cables is out in turn.
func (s site) losesLittleWithEachCable(whileOut func()) {
	// This is more than may be lost, and enough for LACP to take a port back.
	const pause = 6 * time.Second
	pings := map[string]*process{}
	for _, address := range []string{s.startKeepalived(), "192.0.2.100"} {
		pings[address] = start(s.t, s.command("busybox", "ping", "-i", fmt.Sprint(pingInterval.Seconds()), address))
		pings[address].await("seq=", commandLimit)
	}
	for port := range 2 {
		if err := s.PullCable(s.t.Context(), node, port); err != nil {
			s.t.Fatal(err)
		}
		time.Sleep(pause)
		whileOut()
		s.plugCable(port)
		time.Sleep(pause)
	}
	for address, ping := range pings {
		ping.interrupt()
		var sent, received int
		summary := regexp.MustCompile(`\d+ packets transmitted.*`).FindString(ping.text())
		orFatal(fmt.Sscanf(summary, "%d packets transmitted, %d packets received", &sent, &received))(s.t)
		lost := time.Duration(sent-received) * pingInterval
		if s.t.Logf("%s answered %d of %d pings, and so was away for %s in all", address, received, sent, lost); lost >= 2*time.Second {
			s.t.Error("want less than 2 s")
		}
	}
	bond := mustRun(s.t, s.asRoot("192.0.2.11", "cat /proc/net/bonding/bond0\n"))
	if failed := regexp.MustCompile(`Link Failure Count: [1-9]`).FindAllString(bond, -1); len(failed) != 2 {
		s.t.Errorf("want the bond to have seen each of two ports fail:\n%s", bond)
	}
}
