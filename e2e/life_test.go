//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const nodeSettings = `    kubeletConfiguration: {maxPods: 77}
    labels: {site: edge}
  registryMirrorConfiguration: {endpoint: "http://192.0.2.1", port: 5000}
  workerNodeGroupConfigurations:
`

const volumePlugin = `  hardwareSelector: {type: cp}
  files:
  - {path: /usr/libexec/kubernetes/kubelet-plugins/volume/exec/example~scratch/scratch, localFile: scratch.sh, permissions: "0755"}
`

// expire gives the control plane certificates that have run out, and its kubelet none.
const expire = `set -eu
printf 'apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: %s\ncertificateValidityPeriod: 1s\n' $(kubeadm version -o short) >/tmp/short.yaml
kubeadm certs renew all --config /tmp/short.yaml
cp /etc/kubernetes/pki/apiserver-kubelet-client.crt /tmp/expired.pem
cat /etc/kubernetes/pki/apiserver-kubelet-client.key >>/tmp/expired.pem
cp /tmp/expired.pem /var/lib/kubelet/pki/kubelet-client-current.pem
sleep 2
systemctl restart kubelet
`

// One scenario, since each cluster costs an emulated CPU minutes.
func TestAClustersWholeLife(t *testing.T) {
	s := newFleetSite(t, lab.Machine{}, lab.Machine{})
	s.startRegistries().pushToolbox("tools/box:v1")
	mustRun(t, exec.Command("cp", "testdata/fleet/scratch.sh", s.Dir()))
	s.edit(labcluster.ClusterFile, "  workerNodeGroupConfigurations:\n", nodeSettings)
	s.edit(labcluster.ClusterFile, "md-0\n    count: 1", "md-0\n    labels: {rack: a}\n    count: 0")
	s.edit(labcluster.ClusterFile, "  hardwareSelector: {type: cp}\n", volumePlugin)
	chart := orFatal(filepath.Abs("../internal/cluster/addons/testdata/greeter"))(t)
	s.edit(labcluster.ClusterFile, "    localStorage: true\n", "    localStorage: true\n    install: [{name: greeter, chart: "+chart+", values: {greeting: welcome}}]\n")
	// The worker's row comes only with the upgrade.
	header, rows, _ := strings.Cut(string(orFatal(os.ReadFile(filepath.Join(s.Dir(), labcluster.HardwareFile)))(t)), "\n")
	first, second, _ := strings.Cut(rows, "\n")
	writeFile(t, filepath.Join(s.Dir(), "more.csv"), header+"\n"+second)
	s.edit(labcluster.HardwareFile, second, "")
	s.create().exit(0, clusterLimit)

	s.step("the file's settings reach the node", func(s site) {
		s.apply("mirrored.yaml")
		s.awaitKubectl(`"maxPods":77`, "get", "--raw", "/api/v1/nodes/"+node+"/proxy/configz")
		s.awaitKubectl(node, "get", "nodes", "-l", "site=edge")
		s.awaitKubectl("welcome", "get", "configmap", "greeter", "-o", "jsonpath={.data.greeting}")
		s.awaitKubectl("hello from the driver", "logs", "mirrored")
	})
	s.step("the node takes no passwords", func(s site) {
		settings := mustRun(s.t, s.asRoot("192.0.2.11", "sshd -T\n"))
		wantAll(s.t, settings, "passwordauthentication no", "kbdinteractiveauthentication no")
	})
	s.step("a volume outlives its pod", func(s site) { s.dataOutlivesItsPod(2) })
	s.step("expired certificates are renewed", site.renewsExpiredCertificates)
	s.step("the volume outlives the renewal", func(s site) { s.dataOutlivesItsPod(3) })
	if !s.step("its lost state is recovered", site.isRecovered) {
		return
	}
	s.step("it grows and shrinks", site.growsAndShrinks)
	s.step("the released worker cannot join again", site.releasedWorkerStaysOut)
	if !s.step("it is deleted when dead", site.isDeleted) {
		return
	}
	s.step("the former worker makes a new cluster, by the user's template", func(s site) {
		writeFile(s.t, filepath.Join(s.Dir(), labcluster.HardwareFile),
			header+"\n"+strings.Replace(first, "type=cp", "type=spare", 1)+"\n"+strings.Replace(second, "type=worker", "type=cp", 1))
		template := string(orFatal(os.ReadFile("testdata/templates/eks-anywhere.yaml"))(s.t))
		template = strings.ReplaceAll(strings.ReplaceAll(template, "{{ .image }}", nodeImage(s.t)), "\n", "\n    ")
		s.edit(labcluster.ClusterFile, volumePlugin, "  hardwareSelector: {type: cp}\n  templateRef: {kind: TinkerbellTemplateConfig, name: own}\n")
		s.appendTo(labcluster.ClusterFile, "---\napiVersion: anywhere.eks.amazonaws.com/v1alpha1\nkind: TinkerbellTemplateConfig\nmetadata: {name: own}\nspec:\n  template:\n    "+template)
		create := s.create("--yes")
		create.exit(0, clusterLimit)
		wantAll(s.t, create.text(), "add cloud-init ds config")
		wantAll(s.t, s.awaitKubectl(" Ready ", "get", "nodes"), "node-2")
	})
}

func (s site) asRoot(address, script string) *exec.Cmd {
	ssh := s.command("ssh", "-i", "ssh-key", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
		"-o", "ConnectTimeout=30", "lab@"+address, "sudo sh -s")
	ssh.Stdin = strings.NewReader("{\n" + script + "}\n")
	return ssh
}

// Nobody answers a question here, so this also proves that the node has reported its host key.
func (s site) renewsExpiredCertificates() {
	wantAll(s.t, mustRun(s.t, s.command(ingot, "status")), "certificates expire on", "in 364 days")
	mustRun(s.t, s.asRoot("192.0.2.11", expire))
	eventually(s.t, commandLimit, "certificate has expired", func() *exec.Cmd {
		return s.command("sh", "-c", "! kubectl --kubeconfig lab/lab-eks-a-cluster.kubeconfig get nodes")
	})
	start(s.t, s.command(ingot, "renew", "certificates", labcluster.Name, "--ssh-key", "ssh-key")).exit(0, clusterLimit)
	s.awaitKubectl("created", "run", "after-renewal", "--image=localhost/busybox:ingot", "--restart=Never", "--", "echo", "the kubelet works")
	s.awaitKubectl("the kubelet works", "logs", "after-renewal")
	wantAll(s.t, mustRun(s.t, s.command(ingot, "status")), "in 364 days")
}

// The row is given, since only that has the BMC's login.
func (s site) isRecovered() {
	mustRun(s.t, s.command("sh", "-ec", "mv lab/lab-eks-a-cluster.kubeconfig admin.kubeconfig; rm -r lab"))
	before := s.identityThrough("admin.kubeconfig")
	start(s.t, s.command(ingot, "recover", "cluster", labcluster.Name, "--from", "admin.kubeconfig", "-z", labcluster.HardwareFile)).exit(0, clusterLimit)
	if after := s.identityThrough("lab/lab-eks-a-cluster.kubeconfig"); after != before {
		s.t.Errorf("the node is %s, want still %s", after, before)
	}
}

func (s site) identityThrough(kubeconfig string) string {
	return eventually(s.t, bootLimit, " boot ", func() *exec.Cmd {
		return s.command("kubectl", "--kubeconfig", kubeconfig, "get", "node", node, "-o", "jsonpath={.metadata.uid} boot {.status.nodeInfo.bootID}")
	})
}

func (s site) growsAndShrinks() {

	s.edit(labcluster.ClusterFile, "count: 0", "count: 1 # workers")
	wantAll(s.t, s.upgrade(0, "--hardware-csv", "more.csv"), "list the machine node-2", "md-0: grow from 0 to 1")
	wantAll(s.t, s.awaitKubectl("node-2", "get", "nodes", "-l", "rack=a"), " Ready ")
	s.awaitKubectl("created", "create", "deployment", "drained", "--image=localhost/busybox:ingot", "--", "sh", "-c", "trap exit TERM; sleep 86400 & wait")
	s.awaitKubectl("node-2", "get", "pods", "-l", "app=drained", "-o", "wide")

	s.edit(labcluster.ClusterFile, "count: 1 # workers", "count: 0")
	shrinking := s.upgrade(0, "--yes")
	wantAll(s.t, shrinking, "md-0: drain and release node-2", "no longer a node")
	if strings.Contains(shrinking, "credentials may remain") {
		s.t.Errorf("node-2 has kept its credentials:\n%s", shrinking)
	}
	if nodes := s.awaitKubectl(node, "get", "nodes"); strings.Contains(nodes, "node-2") || orFatal(s.IsOn(s.t.Context(), "node-2"))(s.t) {
		s.t.Errorf("node-2 is still on, or among the nodes:\n%s", nodes)
	}
	s.awaitKubectl(node, "get", "pods", "-l", "app=drained", "-o", "wide")
}

// leftCredentials prints what a worker could join its cluster with, once its boot is over.
const leftCredentials = `cloud-init status --wait >/dev/null
find /var/lib/kubelet/pki /etc/kubernetes -name 'kubelet-client*' -printf 'left: %p\n' -o -name '*kubelet.conf' -printf 'left: %p\n'
grep -rlaE 'token: [a-z0-9]{6}\.[a-z0-9]{16}' /var/lib/cloud /run/kubeadm /run/cloud-init | sed 's/^/left: /'
echo "the kubelet is $(systemctl is-active kubelet)"
`

func (s site) releasedWorkerStaysOut() {
	if err := s.PowerOn(s.t.Context(), "node-2"); err != nil {
		s.t.Fatal(err)
	}
	found := eventually(s.t, bootLimit, "the kubelet is", func() *exec.Cmd { return s.asRoot("192.0.2.12", leftCredentials) })
	if strings.Contains(found, "left: ") || !strings.Contains(found, "the kubelet is inactive") {
		s.t.Errorf("on node-2:\n%s", found)
	}
	if nodes := s.awaitKubectl(node, "get", "nodes"); strings.Contains(nodes, "node-2") {
		s.t.Errorf("node-2 is back:\n%s", nodes)
	}
	if err := s.PowerOff(s.t.Context(), "node-2"); err != nil {
		s.t.Fatal(err)
	}
}

func (s site) isDeleted() {
	s.powerOff()
	unanswered := start(s.t, s.command(ingot, "delete", "cluster", labcluster.Name))
	unanswered.exit(1, commandLimit)
	wantAll(s.t, unanswered.text(), "nothing was deleted")

	deletion := s.command(ingot, "delete", "cluster", labcluster.Name, "--wipe")
	deletion.Stdin = strings.NewReader(labcluster.Name + "\n")
	start(s.t, deletion).exit(0, clusterLimit)
	disk := s.DiskPath(node, 0)
	mustRun(s.t, exec.Command("sh", "-c", `cmp -n "$(stat -c %s "$1")" "$1" /dev/zero`, "sh", disk))
	if orFatal(s.IsOn(s.t.Context(), node))(s.t) {
		s.t.Error("the machine is still on")
	}
	// The second text is the start of a PEM key, in base64.
	keys, _ := s.command("grep", "-rlE", "BEGIN RSA PRIVATE KEY|LS0tLS1CRUdJTiBSU0EgUFJJVkFURS", "--exclude=apiserver.json", labcluster.Name).Output()
	if len(keys) > 0 {
		s.t.Errorf("keys are left in:\n%s", keys)
	}
}
