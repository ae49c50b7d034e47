//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const (
	adminGuest        = "office"
	adminGuestAddress = "192.0.2.50"
	adminGuestNetwork = `{version: 2, ethernets: {lan: {match: {macaddress: "%s"}, set-name: lan, addresses: [` + adminGuestAddress + `/24]}}}`
	adminGuestUser    = `#cloud-config
users: [{name: ingot-admin, sudo: "ALL=(ALL) NOPASSWD:ALL", ssh_authorized_keys: [%q]}]
runcmd: [systemctl stop kubelet containerd]
`
	// storedObjects prints what must outlast an upgrade.
	storedObjects = `sha256sum /var/lib/ingot/agents.key
kubectl --kubeconfig /var/lib/ingot/kubeconfig get hardware/node-1 secret/mine -o 'jsonpath={.items[*].metadata.uid} {.items[*].data}'`
)

// A guest is the admin machine. Its second disk is an archive of both packages and the user's file.
func TestSystemdRunsThePackageThroughAnUpgrade(t *testing.T) {
	files := t.TempDir()
	dist := func(checkout, name string) {
		host := arch.Host.String()
		mustRun(t, exec.Command("make", "-C", checkout, "dist", "ARCHS="+host, "MACHINES="+host, "DIST="+filepath.Join(files, name)))
	}
	// Each release puts its own HookOS in the other's place in the cache, and later tests need the present one.
	dist("../bin/first-release", "old")
	dist("..", "new")
	target := lab.Machine{Name: node, MAC: lab.MAC(0), Firmware: lab.BIOS, MemoryMiB: 512, CPUs: 1, Disks: []lab.Disk{{Bus: lab.Virtio}}}
	if err := labcluster.WriteInputs(files, target, nodeImage(t)); err != nil {
		t.Fatal(err)
	}
	mustRun(t, exec.Command("sh", "-ec", `cd "$0"; tar -cf parcel */*.deb hardware.csv; ssh-keygen -q -t ed25519 -N "" -f key`, files))
	key := strings.TrimSpace(string(orFatal(os.ReadFile(filepath.Join(files, "key.pub")))(t)))
	admin := lab.Machine{Name: adminGuest, MAC: lab.MAC(1), DiskOnly: true, Firmware: lab.BIOS}
	system := seededDisk(t, fmt.Sprintf(adminGuestUser, key), fmt.Sprintf(adminGuestNetwork, admin.MAC))
	mustRun(t, exec.Command("truncate", "-s", "8G", system))
	admin.Disks = []lab.Disk{{File: system}, {File: filepath.Join(files, "parcel")}}
	s := newSite(t, lab.Spec{Machines: []lab.Machine{target, admin}}, nodeImage(t))
	if err := s.PowerOn(t.Context(), adminGuest); err != nil {
		t.Fatal(err)
	}
	onGuest := func(script string) *exec.Cmd {
		shell := s.command("ssh", "-F", "none", "-i", filepath.Join(files, "key"), "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
			"-o", "LogLevel=ERROR", "-o", "ConnectTimeout=10", "ingot-admin@"+adminGuestAddress, "sudo", "sh", "-e")
		shell.Stdin = strings.NewReader(script + "\n")
		return shell
	}
	awaitService := func(text string) {
		const presentRun = `journalctl -o cat _SYSTEMD_INVOCATION_ID=$(systemctl show -p InvocationID --value ingot)`
		eventually(t, bootLimit, text, func() *exec.Cmd { return onGuest(presentRun) })
	}
	const standing = "systemctl is-enabled ingot || true; systemctl is-active ingot || true"

	eventually(t, bootLimit, "hardware.csv", func() *exec.Cmd { return onGuest("tar -xvf /dev/vdb -C /srv; chmod a+r /srv/hardware.csv") })
	wantAll(t, mustRun(t, onGuest("dpkg -i /srv/old/*.deb; "+standing)), "disabled\ninactive\n")
	mustRun(t, onGuest(`echo 'INGOT_ARGS="--interface lan --hardware-csv /srv/hardware.csv"' >/etc/default/ingot; systemctl enable --now ingot`))
	awaitService("ready, with 1 machine")
	mustRun(t, onGuest("kubectl --kubeconfig /var/lib/ingot/kubeconfig create secret generic mine --from-literal=word=kept"))
	before := mustRun(t, onGuest(storedObjects))
	wantAll(t, before, `{"word":"a2VwdA=="}`)

	mustRun(t, onGuest("dpkg -i /srv/new/*.deb"))
	awaitService("ready, with 1 machine")
	if after := mustRun(t, onGuest(storedObjects)); after != before {
		t.Errorf("the state had\n%s\nand after the upgrade it has\n%s", before, after)
	}
	wantAll(t, mustRun(t, onGuest("ls /var/lib/ingot; ingot get hardware --state-dir /var/lib/ingot")), "format-1\n", node, "Available")
	s.powerOn()
	awaitService("HookOS is up, and waits for a Workflow")

	wantAll(t, mustRun(t, onGuest("dpkg -r ingot; "+standing+"; ls /var/lib/ingot")), "\ninactive\n", "agents.key\n", "etcd\n")
}
