//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

func TestIngotIsKilledDuringTheWriteAndAgainDuringKubeadm(t *testing.T) {
	image := filepath.Join(t.TempDir(), "node.img.zst")
	mustRun(t, exec.Command("cp", nodeImage(t), image))
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.BIOS}}}, image)
	create := s.netboot()
	create.await("write the image: ", bootLimit)
	create.kill()
	// Longer than a download's usual retries.
	time.Sleep(30 * time.Second)

	create = s.create()
	create.await("the installed OS is up", bootLimit)
	eventually(t, bootLimit, "[certs] ", func() *exec.Cmd { return s.command(ingot, "logs", node) })
	create.kill()
	if strings.Contains(create.text(), saysAgentUp) {
		t.Errorf("the machine booted a second time:\n%s", create.text())
	}

	kubeconfig := filepath.Join(labcluster.Name, "lab-eks-a-cluster.kubeconfig")
	eventually(t, clusterLimit, "Cloud-init v. ", func() *exec.Cmd {
		return exec.Command("grep", "-a", "Cloud-init v. .* finished at", s.ConsoleLog(node))
	})
	// Neither other files nor the flag may erase what has become a cluster meanwhile.
	s.edit(labcluster.ClusterFile, "10.244.0.0", "10.245.0.0")
	create = s.create("--reimage=" + node)
	create.exit(0, clusterLimit)
	wantAll(t, create.text(), "the cluster stays as it is", "the node is Ready", kubeconfig)

	if err := os.Remove(image); err != nil {
		t.Fatal(err)
	}
	create = s.create()
	create.exit(0, bootLimit)
	wantAll(t, create.text(), "is ready", kubeconfig)

	mustRun(t, s.command("mv", labcluster.Name, "elsewhere"))
	create = s.create()
	create.exit(1, commandLimit)
	wantAll(t, create.text(), "seems to run a cluster")
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // exit tells if it had ended by itself.
	p.exit(-1, commandLimit)
}
