//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

func TestOneNodeIsUpgradedInPlace(t *testing.T) {
	s := labUp(t, "--kubernetes-version", "1.33")
	s.apply("diary.yaml")
	s.awaitKubectl("1 starts", "logs", "diary-0")
	uid := s.awaitKubectl("-", "get", "node", node, "-o", "jsonpath={.metadata.uid}")
	wantVersion := func(s site, version string) {
		s.awaitKubectl(uid+" "+version, "get", "node", node, "-o", "jsonpath={.metadata.uid} {.status.nodeInfo.kubeletVersion}")
		s.awaitKubectl(`"gitVersion": "`+version, "get", "--raw", "/version")
		wantAll(s.t, s.awaitKubectl("node-1", "get", "nodes"), " Ready ")
	}

	const brokenFlag = "    apiServerExtraArgs: {no-such-flag: \"1\"}\n"
	s.edit(labcluster.ClusterFile, `"1.33"`, `"1.34"`)
	s.step("a new API server that is broken is taken back", func(s site) {
		s.edit(labcluster.ClusterFile, "    endpoint:", brokenFlag+"    endpoint:")
		wantAll(s.t, s.upgrade(1), "runs as it did", "unknown flag: --no-such-flag")
		wantVersion(s, "v1.33")
	})
	s.edit(labcluster.ClusterFile, brokenFlag, "")
	s.step("it goes on after a kill and a power cut", func(s site) {
		killed := s.startUpgrade()
		killed.await("upgrading to v1.34", clusterLimit)
		killed.stop(syscall.SIGKILL)
		s.powerOff()
		s.powerOn()
		s.upgrade(0)
		wantVersion(s, "v1.34")
		s.awaitKubectl("2 starts", "logs", "diary-0")
	})
}

// The first release makes the lab, with an image and a HookOS of its own.
func TestANodeOfTheFirstReleaseIsChangedInPlace(t *testing.T) {
	s := labUpBy(t, orFatal(filepath.Abs("../bin/first-release/bin/ingot"))(t))
	s.apply("diary.yaml")
	s.awaitKubectl("1 starts", "logs", "diary-0")
	wantAll(t, s.upgrade(0), "change ingot-node in place", "is as its file says")
	// The first release has kept no host key, so the first login asks about it.
	first := s.ssh("ssh-key", "true")
	first.Stdin = strings.NewReader("yes\n")
	mustRun(t, first)
	if units := mustRun(t, s.ssh("ssh-key", "systemctl", "list-units", "--state=running", "ingot-*")); strings.Contains(units, "ingot-pod-network") {
		t.Errorf("the script still runs:\n%s", units)
	}
	s.opensAShop()
	s.keepsItsShopForFriends()
	s.changesSettingsInPlace()
	s.dataOutlivesItsPod(2)
}

func TestTwoWorkersAreUpgradedInPlace(t *testing.T) {
	s := labUp(t, "--kubernetes-version", "1.33", "--nodes", "3")
	s.apply("diary.yaml")
	s.awaitKubectl("1 starts", "logs", "diary-0")
	const uids = "jsonpath={.items[*].metadata.uid}"
	before := s.awaitKubectl("-", "get", "nodes", "-o", uids)
	s.edit(labcluster.ClusterFile, `"1.33"`, `"1.34"`)
	wantAll(t, s.upgrade(0), "then drain and upgrade node-2, node-3 in turn")
	if nodes := s.awaitKubectl(node, "get", "nodes"); strings.Count(nodes, " v1.34.") != 3 {
		t.Errorf("got the nodes:\n%s", nodes)
	}
	s.awaitKubectl(before, "get", "nodes", "-o", uids)
	s.awaitKubectl("2 starts", "logs", "diary-0")
}

func TestOneNodeKeepsItsDataThroughNewOSesAndMachines(t *testing.T) {
	s := newFleetSite(t, lab.Machine{}, lab.Machine{})
	s.edit(labcluster.ClusterFile, "md-0\n    count: 1", "md-0\n    count: 0")
	s.create().exit(0, clusterLimit)
	s.apply("diary.yaml")
	s.awaitKubectl("1 starts", "logs", "diary-0")
	s.awaitKubectl("secret/recipe", "create", "secret", "generic", "recipe", "--from-literal=spice=mace")
	s.step("a revoked kubeconfig is useless", site.revokesKubeconfigs)
	s.step("the OS gets its patches", site.patchesItsOS)
	s.step("a support bundle is made with the API server down", site.makesABundleWithoutItsAPI)
	s.step("it gets a new image", site.getsANewImage)
	s.step("it is restored on another machine", site.isRestoredElsewhere)
}

const kubeconfigFile = "lab/lab-eks-a-cluster.kubeconfig"

func (s site) revokesKubeconfigs() {
	mustRun(s.t, s.command("cp", kubeconfigFile, "leaver.kubeconfig"))
	start(s.t, s.command(ingot, "renew", "certificates", labcluster.Name, "--ssh-key", "ssh-key", "--revoke")).exit(0, clusterLimit)
	s.awaitKubectl("recipe", "get", "secrets")
	if output, _ := s.kubectl("--kubeconfig", "leaver.kubeconfig", "get", "secrets").CombinedOutput(); !strings.Contains(string(output), "Forbidden") {
		s.t.Errorf("the old kubeconfig got:\n%s", output)
	}
}

// archive installs a package, and makes its next version, which asks for a reboot, the only one that apt knows.
const archive = `set -eu
mkdir -p /srv/archive /tmp/probe/DEBIAN
cd /srv/archive
for version in 1 2; do
	printf 'Package: probe\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: none\n' $version >/tmp/probe/DEBIAN/control
	dpkg-deb --build /tmp/probe $version.deb
	printf '#!/bin/sh\ntouch /run/reboot-required\n' | install /dev/stdin /tmp/probe/DEBIAN/postinst
done
dpkg --install 1.deb
{ dpkg-deb --field 2.deb; echo "Filename: ./2.deb"; stat -c 'Size: %s' 2.deb; echo "SHA256: $(sha256sum <2.deb | cut -c-64)"; } >Packages
rm -f /etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/srv/archive ./' >/etc/apt/sources.list
`

// starts returns how many lines the diary's volume has.
func (s site) starts() int {
	lines := s.awaitKubectl("\n", "exec", "diary-0", "--", "cat", "/data/starts")
	return strings.Count(lines, "\n")
}

func (s site) patchesItsOS() {
	const bootID = "cat /proc/sys/kernel/random/boot_id\n"
	mustRun(s.t, s.asRoot("192.0.2.11", archive))
	before, starts := mustRun(s.t, s.asRoot("192.0.2.11", bootID)), s.starts()
	wantAll(s.t, s.upgrade(0, "--os-packages"), "update the OS's packages on node-1")
	wantAll(s.t, mustRun(s.t, s.asRoot("192.0.2.11", "dpkg-query -W probe\n")), "probe\t2")
	if mustRun(s.t, s.asRoot("192.0.2.11", bootID)) == before {
		s.t.Error("the node has not restarted")
	}
	s.awaitKubectl(fmt.Sprint(starts+1, " starts"), "logs", "diary-0")
}

func (s site) makesABundleWithoutItsAPI() {
	const manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	mustRun(s.t, s.asRoot("192.0.2.11", "mv "+manifest+" /root/; until ! pidof kube-apiserver; do sleep 1; done\n"))
	mustRun(s.t, s.command(ingot, "generate", "support-bundle", "--ssh-key", "ssh-key", "-o", "bundle.tar.gz"))
	mustRun(s.t, s.asRoot("192.0.2.11", "mv /root/kube-apiserver.yaml "+manifest+"\n"))
	wantAll(s.t, mustRun(s.t, s.command("tar", "-xzOf", "bundle.tar.gz", "--wildcards", "*/nodes/node-1/*")), " kubelet[", "Linux version", "diary-0")
	s.awaitKubectl("ok", "get", "--raw", "/readyz")
}

func (s site) getsANewImage() {
	// zstd passes over this frame, and Ingot knows an image by its bytes.
	image := nodeImage(s.t)
	mustRun(s.t, s.command("cp", image, "next.img.zst"))
	s.appendTo("next.img.zst", "\x50\x2a\x4d\x18\x04\x00\x00\x00next")
	s.edit(labcluster.ClusterFile, image, filepath.Join(s.Dir(), "next.img.zst"))
	mustRun(s.t, s.asRoot("192.0.2.11", "touch /of-the-old-os\n"))
	uid, starts := s.awaitKubectl("-", "get", "node", node, "-o", "jsonpath={.metadata.uid}"), s.starts()

	wantAll(s.t, s.upgrade(1, "-z", labcluster.HardwareFile), "erase node-1", "nothing was changed")
	s.upgrade(0, "-z", labcluster.HardwareFile, "--yes")
	mustRun(s.t, s.asRoot("192.0.2.11", "test ! -e /of-the-old-os\n"))
	s.awaitKubectl(uid, "get", "node", node, "-o", "jsonpath={.metadata.uid}")
	s.awaitKubectl(fmt.Sprint(starts+1, " starts"), "logs", "diary-0")
}

func (s site) isRestoredElsewhere() {
	starts := s.starts()
	start(s.t, s.command(ingot, "backup", "cluster", labcluster.Name, "-o", "lab.backup")).exit(0, bootLimit)
	s.powerOff()
	if err := os.Truncate(s.DiskPath(node, 0), 0); err != nil {
		s.t.Fatal(err)
	}
	rows := strings.Split(string(orFatal(os.ReadFile(filepath.Join(s.Dir(), labcluster.HardwareFile)))(s.t)), "\n")
	replacement := strings.NewReplacer("node-2", node, "type=worker", "type=cp").Replace(rows[2])
	writeFile(s.t, filepath.Join(s.Dir(), "new.csv"), rows[0]+"\n"+replacement+"\n")
	mustRun(s.t, s.command("sh", "-ec", "mv "+kubeconfigFile+" old.kubeconfig; rm -r lab cluster.yaml; head -c -9 lab.backup >cut.backup"))

	cut := start(s.t, s.command(ingot, "restore", "cluster", "cut.backup", "-z", "new.csv", "--yes"))
	cut.exit(1, commandLimit)
	wantAll(s.t, cut.text(), "damaged or cut")

	start(s.t, s.command(ingot, "restore", "cluster", "lab.backup", "-z", "new.csv", "--yes")).exit(0, clusterLimit)
	wantAll(s.t, mustRun(s.t, s.kubectl("--kubeconfig", "old.kubeconfig", "get", "secret", "recipe", "-o", "yaml")), "spice: bWFjZQ==")
	s.awaitKubectl(fmt.Sprint(starts+1, " starts"), "logs", "diary-0")
}
