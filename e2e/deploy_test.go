//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const labKubeconfig = "lab/lab-eks-a-cluster.kubeconfig"

// The steps of docs/kubernetes.md, on a cluster that Ingot has made of the lab's first machine.
func TestIngotRunsAsAPodOfALabCluster(t *testing.T) {
	dist := t.TempDir()
	mustRun(t, exec.Command("make", "-C", "..", "image", "MACHINES="+arch.Host.String(), "DIST="+dist))
	s := newSite(t, lab.Spec{Machines: []lab.Machine{
		{Firmware: lab.BIOS, MemoryMiB: 3072}, {Name: "node-2", Firmware: lab.BIOS, CPUs: 1, MemoryMiB: 512},
	}}, nodeImage(t))
	s.netboot().exit(0, clusterLimit)

	image := orFatal(os.Open(filepath.Join(dist, "ingot-image-"+arch.Host.String()+".tar")))(t)
	defer image.Close()
	load := s.onNode("sudo ctr -n k8s.io images import -")
	load.Stdin = image
	mustRun(t, load)

	if s.step("make deploy gives a Ready pod that holds the Lease", site.deploysAPod) {
		s.step("the pod installs a machine", site.installsThroughThePod)
	}
	s.step("make undeploy takes it out", site.undeploysThePod)
}

func (s site) onNode(script string) *exec.Cmd {
	return s.command("ssh", "-i", "ssh-key", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "lab@192.0.2.11", script)
}

// makeOnCluster repeats a target that an API server on an emulated CPU has let down.
func (s site) makeOnCluster(want string, args ...string) {
	s.t.Helper()
	checkout := orFatal(filepath.Abs(".."))(s.t)
	eventually(s.t, bootLimit, want, func() *exec.Cmd {
		return s.command("env", append([]string{
			"KUBECONFIG=" + filepath.Join(s.Dir(), labKubeconfig), "KUBECACHEDIR=" + filepath.Join(s.Dir(), "kubectl-cache"), "make", "-C", checkout,
		}, args...)...)
	})
}

// showPodOnFailure is to be deferred.
func (s site) showPodOnFailure() {
	const logs = "-n ingot-system logs deployment/ingot --tail=100"
	s.showOnFailure("-n ingot-system describe pods", logs+" --previous", logs)
}

func (s site) deploysAPod() {
	defer s.showPodOnFailure()
	s.makeOnCluster("Applied deploy/standalone", "deploy", "TINKERBELL_IP="+sharedIP)
	s.awaitKubectl("successfully rolled out", inIngot, "rollout", "status", "deployment/ingot", "--watch=false")
	s.awaitKubectl("holder "+node+"_", inIngot, "get", "lease", "ingot", "-o", "jsonpath=holder {.spec.holderIdentity}")
	wantAll(s.t, s.awaitKubectl(saysServing, inIngot, "logs", "deployment/ingot"), "the built-in Cluster API", "holding "+sharedIP)
}

// installsThroughThePod needs HookOS from the container image, each capability, and a cache on a read-only root.
func (s site) installsThroughThePod() {
	defer s.showPodOnFailure()
	image := smallImage(s.t)
	start(s.t, s.command("busybox", "httpd", "-f", "-p", "192.0.2.1:8080", "-h", filepath.Dir(image)))
	second := strings.NewReplacer("name: lab", "name: core", "192.0.2.100", "192.0.2.102", node, "node-2", nodeMAC, lab.MAC(1).String(),
		"192.0.2.11", "192.0.2.12", nodeImage(s.t), "http://192.0.2.1:8080/"+filepath.Base(image))
	for from, to := range map[string]string{labcluster.ClusterFile: "core.yaml", labcluster.HardwareFile: "core.csv"} {
		writeFile(s.t, filepath.Join(s.Dir(), to), second.Replace(string(orFatal(os.ReadFile(filepath.Join(s.Dir(), from)))(s.t))))
	}

	create := start(s.t, s.command(ingot, "create", "cluster", "-f", "core.yaml", "-z", "core.csv", "--kubeconfig", labKubeconfig))
	create.await("power on node-2", bootLimit)
	if err := s.PowerOn(s.t.Context(), "node-2"); err != nil {
		s.t.Fatal(err)
	}
	create.await(saysInstalled, bootLimit)
	s.awaitKubectl("SUCCESS", inEKSA, "get", "workflows")
	if err := s.PowerOff(s.t.Context(), "node-2"); err != nil {
		s.t.Fatal(err)
	}
	wantAll(s.t, mustRun(s.t, exec.Command("debugfs", "-R", "cat /etc/os-release", s.DiskPath("node-2", 0)+"?offset="+rootOffset)), "ID=ubuntu")
	for line := range strings.Lines(s.awaitKubectl(saysServing, inIngot, "logs", "deployment/ingot")) {
		if strings.Contains(line, "forbidden") || strings.Contains(line, "read-only file system") || strings.Contains(line, "not permitted") {
			s.t.Errorf("the pod lacks a right: %s", line)
		}
	}
}

func (s site) undeploysThePod() {
	const onHost = "ip -4 address; ss -Hlnut"
	signs := []string{sharedIP + "/32", ":67 ", ":69 ", ":7171 ", ":9443 "}
	for _, sign := range signs {
		eventually(s.t, bootLimit, sign, func() *exec.Cmd { return s.onNode(onHost) })
	}
	s.makeOnCluster("", "undeploy")
	s.awaitKubectl("No resources found", "get", "-A", "-l", "app.kubernetes.io/name=ingot",
		"pods,deployments,clusterroles,mutatingwebhookconfigurations,validatingwebhookconfigurations")
	left := mustRun(s.t, s.onNode(onHost))
	for _, sign := range signs {
		if strings.Contains(left, sign) {
			s.t.Errorf("the node still has %q:\n%s", sign, left)
		}
	}
	s.awaitKubectl("secret/core-ca", inEKSA, "get", "-o", "name", "hardware/node-2", "clusters.cluster.x-k8s.io/core", "secret/core-ca")
}
