//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

func TestOneNodeIsUpgradedInPlace(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "lab")
	t.Cleanup(func() { mustRun(t, exec.Command(ingot, "lab", "down", "--dir", dir)) })
	start(t, exec.Command(ingot, "lab", "up", "--dir", dir, "--kubernetes-version", "1.33")).exit(0, clusterLimit)
	s := adopt(t, orFatal(lab.Open(t.Context(), dir))(t))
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

func TestAClusterIsRestoredOnAnotherMachine(t *testing.T) {
	s := newFleetSite(t, lab.Machine{}, lab.Machine{})
	s.edit(labcluster.ClusterFile, "md-0\n    count: 1", "md-0\n    count: 0")
	s.create().exit(0, clusterLimit)
	s.apply("diary.yaml")
	s.awaitKubectl("1 starts", "logs", "diary-0")
	s.awaitKubectl("created", "create", "secret", "generic", "recipe", "--from-literal=spice=mace")
	start(t, s.command(ingot, "backup", "cluster", labcluster.Name, "-o", "lab.backup")).exit(0, bootLimit)

	s.powerOff()
	if err := os.Truncate(s.DiskPath(node, 0), 0); err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(string(orFatal(os.ReadFile(filepath.Join(s.Dir(), labcluster.HardwareFile)))(t)), "\n")
	replacement := strings.NewReplacer("node-2", node, "type=worker", "type=cp").Replace(rows[2])
	writeFile(t, filepath.Join(s.Dir(), "new.csv"), rows[0]+"\n"+replacement+"\n")
	mustRun(t, s.command("sh", "-ec", "mv lab/lab-eks-a-cluster.kubeconfig old.kubeconfig; rm -r lab cluster.yaml; head -c -9 lab.backup >cut.backup"))

	cut := start(t, s.command(ingot, "restore", "cluster", "cut.backup", "-z", "new.csv", "--yes"))
	cut.exit(1, commandLimit)
	wantAll(t, cut.text(), "damaged or cut")
	start(t, s.command(ingot, "restore", "cluster", "lab.backup", "-z", "new.csv", "--yes")).exit(0, clusterLimit)
	wantAll(t, mustRun(t, s.command("kubectl", "--kubeconfig", "old.kubeconfig", "get", "secret", "recipe", "-o", "yaml")), "spice: bWFjZQ==")
	s.awaitKubectl("2 starts", "logs", "diary-0")
}
