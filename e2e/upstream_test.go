//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const upstreamModule = "sigs.k8s.io/cluster-api"

var webhookService = regexp.MustCompile(`service:\s+name: \S+\s+namespace: \S+\s+path: (\S+)`)

// installUpstream runs one of Cluster API's own programs on the admin host, with the CRDs,
// the role and the webhooks of its source. The webhooks listen on port.
func (m managed) installUpstream(folder string, port int) {
	name := strings.ReplaceAll(folder, "/", "-")
	program := filepath.Join(m.t.TempDir(), name)
	mustRun(m.t, exec.Command("go", "build", "-ldflags", "-s -w", "-o", program, upstreamModule+"/"+folder))
	source := strings.TrimSpace(mustRun(m.t, exec.Command("go", "list", "-f", "{{.Dir}}", upstreamModule+"/"+folder)))
	read := func(file string) string {
		return string(orFatal(os.ReadFile(filepath.Join(source, "config", file)))(m.t))
	}

	crds := filepath.Join(source, "config/crd/bases")
	m.kubectl("create", "-f", crds)
	m.kubectl("label", "-f", crds, "cluster.x-k8s.io/provider="+name, "cluster.x-k8s.io/v1beta2=v1beta2")
	m.awaitCRDs()

	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		m.t.Fatal(err)
	}
	writeFile(m.t, filepath.Join(m.Dir(), name, "tls.crt"), string(certificate))
	writeFile(m.t, filepath.Join(m.Dir(), name, "tls.key"), string(key))
	webhooks := webhookService.ReplaceAllString(read("webhook/manifests.yaml"),
		fmt.Sprintf(`{url: "https://127.0.0.1:%d$1", caBundle: %s}`, port, base64.StdEncoding.EncodeToString(certificate)))
	rename := strings.NewReplacer("manager-role", name, "webhook-configuration", name)
	writeFile(m.t, filepath.Join(m.Dir(), name, "objects.yaml"), rename.Replace(read("rbac/role.yaml")+webhooks))
	m.kubectl("create", "-f", name+"/objects.yaml")
	m.kubectl("create", "serviceaccount", name)
	m.kubectl("create", "clusterrolebinding", name, "--clusterrole", name, "--serviceaccount", "default:"+name)
	m.writeKubeconfig(name+"/kubeconfig", strings.TrimSpace(m.kubectl("create", "token", name)))

	start(m.t, m.command(program, "--kubeconfig", name+"/kubeconfig", "--webhook-cert-dir", name, "--webhook-port", fmt.Sprint(port),
		"--diagnostics-address=0", "--health-addr=0")).await("Starting workers", commandLimit)
}

func TestBesideUpstreamsClusterAPIIngotIsOnlyAProvider(t *testing.T) {
	m := newManaged(t, lab.Machine{})
	for i, folder := range []string{"core", "bootstrap/kubeadm", "controlplane/kubeadm"} {
		m.installUpstream(folder, 9443+i)
	}
	m.apply("-k", "base")
	m.logIn()
	replica := m.replica("east", "--tinkerbell-ip", sharedIP)
	replica.await(saysServing, commandLimit)
	wantAll(t, replica.text(), "only a provider")

	m.applyCluster()
	m.await("PENDING", "get", "workflows", inEKSA, "-o", workflowsAre)
	agent := m.enrol()
	writing := agent.next()
	agent.writeImage(m.image)
	agent.acknowledge(writing)
	agent.wantSeed()
	agent.finish()
	m.awaitProvisioned()

	m.kubectl("delete", "clusters.anywhere.eks.amazonaws.com", labcluster.Name, inEKSA, "--timeout="+commandLimit.String())
	wantAll(t, m.kubectl("get", "workflows,tinkerbellmachines", inEKSA), "No resources found")
	wantNoRefusals(t, replica)
}
