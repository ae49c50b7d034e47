//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/kubetest"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const (
	createLab  = "create cluster -f " + labcluster.ClusterFile
	withRows   = " -z " + labcluster.HardwareFile
	deleteLab  = "delete cluster " + labcluster.Name
	upgradeLab = "upgrade cluster -f " + labcluster.ClusterFile
	// allOrders are the kinds that make up a cluster, or that act on a machine.
	allOrders = "clusters,kcp,machinedeployments,tinkerbellmachinetemplates,secrets,workflows"
)

// through returns a command of Ingot's that goes through the management cluster.
func (m managed) through(line string) *exec.Cmd {
	return m.command(ingot, append(strings.Fields(line), "--kubeconfig", adminKubeconfig)...)
}

func (m managed) wantRefused(cmd *exec.Cmd, wanted ...string) {
	m.t.Helper()
	refused := start(m.t, cmd)
	refused.exit(1, commandLimit)
	wantAll(m.t, refused.text(), wanted...)
}

// serve starts a leader and Kubernetes' collector of owned objects, and puts the image on a web server.
func (m managed) serve(t *testing.T) *process {
	m.logIn()
	server := m.replica("east", "--tinkerbell-ip", sharedIP)
	start(m.t, m.command(filepath.Join(kubetest.Programs(t), "kube-controller-manager"),
		"--kubeconfig", adminKubeconfig, "--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0"))
	start(m.t, m.CommandOn(m.t.Context(), "west", "busybox", "httpd", "-f", "-p", "192.0.2.22:8080", "-h", filepath.Dir(m.image)))
	m.edit(labcluster.ClusterFile, m.image, "http://192.0.2.22:8080/"+filepath.Base(m.image))
	server.await(saysServing, commandLimit)
	return server
}

func (m managed) mayNetboot() bool {
	return strings.Contains(mustRun(m.t, m.on("curl", "-sS", "--noproxy", "*", scriptURL)), "vmlinuz")
}

// variant writes a copy of a file with pairs of old and new text changed.
func (m managed) variant(from, to string, changes ...string) {
	text := orFatal(os.ReadFile(filepath.Join(m.Dir(), from)))(m.t)
	writeFile(m.t, filepath.Join(m.Dir(), to), strings.NewReplacer(changes...).Replace(string(text)))
}

// ask starts a command that will ask for the cluster's name, and returns once it has.
func (m managed) ask(line string) (asking *process, answer func(string)) {
	cmd := m.through(line)
	keyboard := orFatal(cmd.StdinPipe())(m.t)
	asking = start(m.t, cmd)
	asking.await("to go on: ", commandLimit)
	return asking, func(text string) { orFatal(keyboard.Write([]byte(text + "\n")))(m.t) }
}

func TestAClusterIsMadeAndDeletedThroughAnother(t *testing.T) {
	t.Parallel()
	m := newManaged(t, lab.Machine{})
	for _, line := range []string{createLab + withRows, upgradeLab, deleteLab, "status", "logs " + node, "power off " + node, "renew certificates lab"} {
		m.wantRefused(m.through(line), "lacks the CRDs of tinkerbell.org/v1alpha1", "EKS Anywhere")
	}
	m.apply("-k", "standalone")
	for _, line := range []string{createLab + withRows, deleteLab} {
		m.wantRefused(m.through(line), "no `ingot serve` holds the Lease ingot")
	}
	wantAll(t, mustRun(t, m.through("status")), "warning: no `ingot serve` holds")
	m.variant(labcluster.ClusterFile, "local.yaml")
	server := m.serve(t)
	m.wantRefused(m.command("unshare", "--uts", "sh", "-c", `hostname laptop && "$0" doctor -f local.yaml`+withRows+" --kubeconfig "+adminKubeconfig, ingot),
		"cannot read this host's files")
	m.wantRefused(m.through(createLab), "has no free Hardware in eksa-system")

	first := start(t, m.through(createLab+withRows))
	first.await(saysPowerOn, commandLimit)
	m.wantRefused(m.through(createLab+withRows), "another ingot is at work")
	m.leaseAsFirmware()
	first.await("stalled: the loader was offered, but never fetched", commandLimit)
	eventually(t, commandLimit, "drops TFTP", func() *exec.Cmd { return m.through("status") })
	wantAll(t, m.kubectl("describe", "hardware", node, inEKSA), "DhcpReached", "LoaderStalled")
	first.interrupt()
	m.await("No resources found", "get", "workflows", inEKSA)
	deletion, answer := m.ask(deleteLab + " --wipe")

	second := start(t, m.through(createLab+withRows))
	second.await(saysPowerOn, commandLimit)
	agent := m.enrol()
	second.await(saysAgentUp, commandLimit)
	agent.next()
	agent.writeImage(m.image)
	agent.finish()
	second.await(saysInstalled, commandLimit)
	second.interrupt()
	wantAll(t, second.text(), "resuming the last run")
	// The disk was blank when the question was put.
	answer(labcluster.Name)
	deletion.exit(1, commandLimit)
	wantAll(t, deletion.text(), "has changed since these steps were listed")

	wantAll(t, mustRun(t, m.through("logs "+node)), saysAgentUp, saysInstalled)
	m.kubectl("delete", "events", "--all", inEKSA)
	wantAll(t, mustRun(t, m.through("status")), node+"   Installed")
	m.wantRefused(m.through("power status "+node), "has no BMC")
	m.wantRefused(m.through(upgradeLab), "the cluster of "+adminKubeconfig+" holds no running cluster")
	m.wantTheNodeKeptFromMistakes()
	m.wantOnlyAWipeToNetbootTheNode()
	if strings.Contains(server.text(), "keeps netbooting") {
		t.Error("the server took the wipe for an install that goes wrong")
	}
	m.wantAppliedObjectsFollowed()
	wantNoRefusals(t, server)
}

// wantTheNodeKeptFromMistakes has a second cluster ask for it in several ways, and leaves out or adds --kubeconfig.
func (m managed) wantTheNodeKeptFromMistakes() {
	m.variant(labcluster.ClusterFile, "twin.yaml", "name: lab", "name: core")
	m.variant("twin.yaml", "core.yaml", "192.0.2.100", "192.0.2.102")
	m.variant(labcluster.HardwareFile, "renamed.csv", node, "core-1")
	m.variant(labcluster.HardwareFile, "namesake.csv", nodeMAC, "02:00:5e:10:00:09", "192.0.2.11", "192.0.2.19")
	for files, want := range map[string]string{
		"core.yaml" + withRows:      "is left out, since another cluster has it",
		"core.yaml -z renamed.csv":  "is also that of " + node,
		"core.yaml -z namesake.csv": "is the name of another machine",
		"twin.yaml" + withRows:      "is the endpoint of the cluster lab",
	} {
		m.wantRefused(m.through("create cluster --yes -f "+files), want)
	}
	m.wantRefused(m.through("create cluster --dry-run -f core.yaml -z renamed.csv"), "is also that of "+node)
	for _, line := range []string{createLab + withRows, deleteLab + " --yes"} {
		m.wantRefused(m.command(ingot, strings.Fields(line)...), "pass --kubeconfig "+adminKubeconfig)
	}
	mustRun(m.t, m.command("mkdir", "-p", "core/state"))
	m.wantRefused(m.through("delete cluster core --yes"), "the state of core is in core/state")
	if stored := m.kubectl("get", "hardware,"+allOrders, inEKSA, "-o", "name"); strings.Contains(stored, "/core") {
		m.t.Errorf("a refused command has left objects:\n%s", stored)
	}
}

func (m managed) wantOnlyAWipeToNetbootTheNode() {
	ordered := func() *process {
		wipe := start(m.t, m.through(deleteLab+" --yes --wipe"))
		wipe.await(saysPowerOn, commandLimit)
		eventually(m.t, commandLimit, "vmlinuz", func() *exec.Cmd { return m.on("curl", "-sS", "--noproxy", "*", scriptURL) })
		return wipe
	}
	ordered().interrupt()
	if left := m.kubectl("get", "workflows", inEKSA); strings.Contains(left, "wipe-") || m.mayNetboot() {
		m.t.Errorf("after Ctrl-C, the node may still netboot or be erased:\n%s", left)
	}
	wipe := ordered()
	wantAll(m.t, strings.Join(m.enrol().finish(), " "), "wipe-disk poweroff")
	wipe.exit(0, commandLimit)
	m.await("No resources found", "get", allOrders, inEKSA)
	if _, err := os.Stat(filepath.Join(m.Dir(), labcluster.Name)); err == nil {
		m.t.Error("the cluster's folder is left")
	}
}

func (m managed) wantAppliedObjectsFollowed() {
	identities := func() string {
		return m.kubectl("get", "clusters,workflows,machines.cluster.x-k8s.io", inEKSA, "-o", "jsonpath={.items[*].metadata.uid}")
	}
	// The server explains a stall with no command at work.
	m.kubectl("delete", "events", "--all", inEKSA)
	m.applyCluster()
	m.await("PowerOffered", "get", "events", inEKSA)
	m.leaseAsFirmware()
	m.await("LoaderStalled", "get", "events", inEKSA)
	before := identities()
	follower := start(m.t, m.through(createLab))
	follower.await("stalled: the loader was offered", commandLimit)
	m.enrol().finish()
	m.awaitProvisioned()
	follower.interrupt()
	m.applyCluster()
	m.kubectl("apply", "--server-side", "--force-conflicts", "-f", "objects.yaml")
	m.kubectl("diff", "--server-side", "-f", "objects.yaml")
	if after := identities(); after != before || m.mayNetboot() {
		m.t.Errorf("following and applying again made %s of %s, or let the node netboot", after, before)
	}
	m.wantRefused(m.through(deleteLab), "a GitOps tool that keeps them brings them back", "nothing was deleted")

	m.kubectl("label", "clusters.cluster.x-k8s.io", labcluster.Name, inEKSA, anywherev1.ManagedByLabel+"-")
	for _, line := range []string{createLab + withRows, upgradeLab, deleteLab + " --yes"} {
		m.wantRefused(m.through(line), "that Ingot did not make")
	}
}
