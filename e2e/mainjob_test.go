package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// The run of `make demo`, on a server as it comes: UEFI with Secure Boot and the firmware's own PXE client, and a blank disk.
func TestOneRowBecomesACluster(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "lab")
	t.Cleanup(func() { mustRun(t, exec.Command(ingot, "lab", "down", "--dir", dir)) })
	up := start(t, exec.Command(ingot, "lab", "up", "--secure-boot", "--dir", dir))
	up.await("its BMC reports the power as on", clusterLimit)
	l, err := lab.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	s := adopt(t, l)
	wantAll(t, mustRun(t, s.store("get", "hardware,workflows,machines", "-A")),
		"hardware.tinkerbell.org/"+node, "workflow.tinkerbell.org/lab-", "machine.cluster.x-k8s.io/lab-")
	up.exit(0, clusterLimit)
	s.startsItsFirstPod()
	wantAll(t, up.text(), "fetched grubx64.efi", "script", "kernel", saysAgentUp, saysInstalled, "the installed OS is up", "kubeadm has finished")

	kubectl := func(args ...string) *exec.Cmd {
		return exec.Command("kubectl", append([]string{"--kubeconfig", filepath.Join(dir, "kubeconfig"), "--request-timeout=30s"}, args...)...)
	}
	wantAll(t, mustRun(t, kubectl("get", "nodes", "-o", "wide")), node, " Ready ", " 192.0.2.11 ")
	s.hasSafeDefaults()
	wantAll(t, mustRun(t, s.ssh("ssh-key", "sudo", "dmesg")), "Secure boot enabled")
	hasKeptSecretsOutOfItsRecords(t, s)
	s.opensAShop()
	s.servesTheShopAtItsEndpoint()
	s.keepsItsShopForFriends()
	s.showsItsLoad()
	s.changesSettingsInPlace()

	serve := start(t, s.command(ingot, "serve", "--state-dir", stateDir, "--interface", lab.Interface))
	serve.await("ready, with", commandLimit)
	eventually(t, commandLimit, "Running tinkerbell://eksa-system/"+node, func() *exec.Cmd {
		return s.store("get", "machines", "-o", "jsonpath={.items[*].status.phase} {.items[*].spec.providerID}")
	})
	mustRun(t, s.store("wait", "--for=condition=Available", "kubeadmcontrolplane/lab", "--timeout=3m"))
	serve.interrupt()

	// With Ingot stopped, only the disk can bring the same node back.
	identity := func() (uid, bootID string) {
		uid, bootID, _ = strings.Cut(eventually(t, bootLimit, " ", func() *exec.Cmd {
			return kubectl("get", "node", node, "-o", "jsonpath={.metadata.uid} {.status.nodeInfo.bootID}")
		}), " ")
		return uid, bootID
	}
	uid, firstBoot := identity()
	s.powerOff()
	s.powerOn()
	for deadline := time.Now().Add(bootLimit); ; time.Sleep(2 * time.Second) {
		uidNow, boot := identity()
		if uidNow != uid || time.Now().After(deadline) {
			t.Fatalf("the node is %s in boot %s, want %s in a boot after %s", uidNow, boot, uid, firstBoot)
		}
		if boot != firstBoot {
			break
		}
	}
	eventually(t, bootLimit, " Ready ", func() *exec.Cmd { return kubectl("get", "nodes") })
	s.startsAPolitePod()
	resolvesAService(t, kubectl, "after")
	s.keepsItsShopAfterAReboot()
	s.readsItsSecret()

	again := s.create()
	again.exit(0, bootLimit)
	wantAll(t, again.text(), "resuming the last run", "kubectl --kubeconfig lab/lab-eks-a-cluster.kubeconfig get nodes")

	s.shutsDownGracefully("new-key")
	survivesTheLossOfItsState(t, s)
}

// The lab's disks take TRIM, and the first boot has run systemd-repart, which discards all that is in no partition.
func survivesTheLossOfItsState(t *testing.T, s site) {
	t.Helper()
	s.powerOff()
	before := s.lastWrite(node, 0)
	mustRun(t, s.command("mv", labcluster.Name, "lost"))
	create := s.create()
	create.exit(1, bootLimit)
	s.powerOff()
	wantAll(t, create.text(), "holds an install by Ingot that this state folder does not know", "--reimage=")
	if after := s.lastWrite(node, 0); after != before {
		t.Errorf("the node's disk was written to at %s", after)
	}
}

func resolvesAService(t *testing.T, kubectl func(...string) *exec.Cmd, pod string) {
	t.Helper()
	eventually(t, bootLimit, "created", func() *exec.Cmd {
		return kubectl("run", pod, "--image", nodeimage.ToolboxImage, "--restart=Never", "--",
			"sh", "-c", "until nslookup -type=a kubernetes.default.svc.cluster.local; do sleep 2; done")
	})
	eventually(t, bootLimit, "Address: 10.96.0.1\n", func() *exec.Cmd { return kubectl("logs", pod) })
}

// kubeadm prints a token with which anyone could join the cluster.
func hasKeptSecretsOutOfItsRecords(t *testing.T, s site) {
	t.Helper()
	wantAll(t, mustRun(t, s.command(ingot, "status")), node, "the node is Ready")
	wantAll(t, mustRun(t, s.command(ingot, "logs", node)), "kubeadm join", "--token (hidden)")
	mustRun(t, s.command(ingot, "generate", "support-bundle", "-o", "bundle.tar.gz"))
	bundle := mustRun(t, s.command("tar", "-xzOf", "bundle.tar.gz"))
	wantAll(t, bundle, saysAgentUp, "cluster-api", " kubelet[", "Linux version", "kube-apiserver-"+node, "LAST SEEN")
	if secret := regexp.MustCompile(`PRIVATE KEY|LS0tLS1CRUdJTi|\b[a-z0-9]{6}\.[a-z0-9]{16}\b`).FindString(bundle); secret != "" {
		t.Errorf("the support bundle holds %q", secret)
	}
}

func TestAnOldBIOSServerIsInstalled(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{
		Firmware: lab.BIOS, NIC: "e1000e", MemoryMiB: 512,
		Disks: []lab.Disk{{Bus: lab.SATA, Serial: "WD-0042"}},
		Clock: time.Date(2015, 3, 1, 12, 0, 0, 0, time.UTC),
	}}}, nodeImage(t))
	create := s.netboot()
	create.await(saysInstalled, clusterLimit)
	wantAll(t, create.text(), "setting its clock", "y behind", "/dev/sda", "QEMU HARDDISK", "WD-0042", "17 GB")
	wantAll(t, mustRun(t, s.store("get", "workflows")), "SUCCESS")

	// With the network still first, the BIOS goes on to the disk, and the clock has lasted.
	create.await("the installed OS is up", bootLimit)
	eventually(t, bootLimit, time.Now().UTC().Format(" Jan 2006 "), func() *exec.Cmd { return s.command(ingot, "logs", node) })
	s.powerOff()
	create.interrupt()
	wantAll(t, mustRun(t, exec.Command("sgdisk", "--verify", s.DiskPath(node, 0))), "No problems found")
}
