//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/kubetest"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const (
	workloadKubeconfig = labcluster.Name + "/" + labcluster.Name + "-eks-a-cluster.kubeconfig"
	kubeadmKubeconfig  = "kubeadm.kubeconfig"
)

// startControlPlane does what the first node's kubeadm would: it runs an API server at the endpoint, with the cluster's CA.
func (m managed) startControlPlane(t *testing.T) {
	for _, part := range []string{"crt", "key"} {
		writeFile(m.t, filepath.Join(m.Dir(), "ca."+part),
			m.kubectl("get", "secret", "lab-ca", inEKSA, "-o", `go-template={{index .data "tls.`+part+`" | base64decode}}`))
	}
	mustRun(m.t, m.command("openssl", strings.Fields("req -x509 -newkey rsa:2048 -nodes -CA ca.crt -CAkey ca.key -keyout api.key -out api.crt"+
		" -subj /CN=kube-apiserver -addext subjectAltName=IP:192.0.2.100")...))
	// The user's kubeconfig is written only once the cluster has a node.
	writeFile(m.t, filepath.Join(m.Dir(), kubeadmKubeconfig),
		m.kubectl("get", "secret", "lab-kubeconfig", inEKSA, "-o", "go-template={{.data.value | base64decode}}"))
	m.run("ip", "address", "add", "192.0.2.100/24", "dev", lab.Interface)
	start(m.t, m.on(filepath.Join(kubetest.Programs(t), "kube-apiserver"), append(kubetest.StartEtcd(t),
		"--advertise-address=192.0.2.100", "--client-ca-file=ca.crt", "--tls-cert-file=api.crt", "--tls-private-key-file=api.key")...))
	eventually(m.t, commandLimit, "created", func() *exec.Cmd {
		return m.inWorkload("create", "configmap", "kubeadm-config", "--namespace=kube-system")
	})
}

func (m managed) inWorkload(args ...string) *exec.Cmd {
	return m.command("kubectl", append([]string{"--kubeconfig", kubeadmKubeconfig, "--cache-dir", "kubectl-cache"}, args...)...)
}

// register does what a kubelet would.
func (m managed) register(name string) {
	cmd := m.inWorkload("create", "--validate=false", "-f", "-")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q}, "spec": {"providerID": "tinkerbell://eksa-system/%[1]s"},
		"status": {"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": "v%s.2"}}}`, name, nodeimage.DefaultVersion))
	mustRun(m.t, cmd)
}

// As in EKS Anywhere, the Hardware is applied first, and `create` gets no hardware.csv.
func TestAWorkerIsAddedAndRemovedThroughAnotherCluster(t *testing.T) {
	t.Parallel()
	const worker, ofLab = "node-2", "--selector=cluster.x-k8s.io/cluster-name=lab"
	m := newManaged(t, lab.Machine{}, lab.Machine{Name: worker}, lab.Machine{Name: "spare", BMC: &lab.BMC{}})
	m.apply("-k", "standalone")
	m.variant(labcluster.ClusterFile, labcluster.ClusterFile, "  addOns:\n    localStorage: true\n", "  managementCluster: {name: hub}\n")
	server := m.serve(t)
	m.variant(labcluster.ClusterFile, "grown.yaml", "count: 2", "count: 1")
	m.edit(labcluster.ClusterFile, "count: 2", "count: 0")
	mustRun(t, m.command(ingot, "generate", "hardware", "-z", labcluster.HardwareFile, "-o", "hardware.yaml"))
	m.kubectl("apply", "-f", "hardware.yaml")

	m.wantRefused(m.through(createLab), "erase the free Hardware "+node, "nothing was changed")
	wantAll(t, m.kubectl("get", allOrders, inEKSA, ofLab), "No resources found")
	create, answer := m.ask(createLab)
	answer(labcluster.Name)
	create.await(saysPowerOn, commandLimit)
	m.enrol().finish()
	create.await(saysInstalled, commandLimit)
	// No OS starts here, so the test reports the first boot in its place.
	m.kubectl("patch", strings.TrimSpace(m.kubectl("get", "workflows", inEKSA, "-o", "name")), inEKSA, "--subresource=status", "--type=json",
		"-p", `[{"op": "add", "path": "/status/conditions/-", "value": {"type": "FirstBootSucceeded", "status": "True", "time": "2026-01-01T00:00:00Z"}}]`)
	m.startControlPlane(t)
	m.register(node)
	// That takes etcd's pod, which no kubelet runs here.
	create.await("waiting for the control plane to be Available", commandLimit)
	create.interrupt()
	wantAll(t, mustRun(t, m.through("status")), "the node is Ready")
	m.await("true", "get", "kcp", inEKSA, "-o", "jsonpath={.items[*].status.initialization.controlPlaneInitialized}")

	wantAll(t, mustRun(t, m.through("upgrade plan cluster -f grown.yaml")), "md-0: erase, as needed, "+worker)
	upgrade := start(t, m.through("upgrade cluster -f grown.yaml"))
	upgrade.await("power on "+worker, commandLimit)
	// The scripted host plays the worker too.
	m.run("ip", "address", "add", "192.0.2.12/24", "dev", lab.Interface)
	m.run("ip", "route", "add", sharedIP, "dev", lab.Interface, "src", "192.0.2.12")
	m.enrolAs("02:00:5e:10:00:02").finish()
	m.register(worker)
	upgrade.exit(0, commandLimit)
	wantAll(t, upgrade.text(), saysInstalled, "The cluster lab is as its file says")
	wantAll(t, mustRun(t, m.through("status")), worker+"  ready", "2/2")

	shrink := start(t, m.through(upgradeLab+" --yes -w "+workloadKubeconfig))
	shrink.exit(0, commandLimit)
	wantAll(t, shrink.text(), "drain and release "+worker, worker+" has no BMC: switch it off", "no longer a node of lab")
	wantAll(t, mustRun(t, m.through("power status spare")), "spare is off")
	wantAll(t, mustRun(t, m.through(deleteLab+" --yes")), "The cluster lab is deleted", node+" may still run")
	m.await("No resources found", "get", allOrders, inEKSA, ofLab)
	wantNoRefusals(t, server)
}
