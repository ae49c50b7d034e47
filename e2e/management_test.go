package e2e

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/kubetest"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// managed is a lab whose admin host runs a real kube-apiserver, with two hosts for replicas and a scripted machine.
type managed struct {
	scripted
	image string
}

const (
	sharedIP          = "192.0.2.101"
	scriptURL         = "http://" + sharedIP + ":7171/ipxe/script/" + ofNode + "auto.ipxe"
	adminKubeconfig   = "admin.kubeconfig"
	accountKubeconfig = "account.kubeconfig"

	saysServing  = "ready, with"
	inIngot      = "--namespace=ingot-system"
	inEKSA       = "--namespace=eksa-system"
	workflowsAre = "jsonpath={.items[*].status.state}"
)

func newManaged(t *testing.T, machines ...lab.Machine) managed {
	image := smallImage(t)
	m := managed{image: image, scripted: scripted{site: newSite(t, lab.Spec{Machines: machines, Hosts: []lab.Host{
		{Name: scriptedHost, Address: netip.MustParseAddr("192.0.2.11")},
		{Name: "east", Address: netip.MustParseAddr("192.0.2.21")}, {Name: "west", Address: netip.MustParseAddr("192.0.2.22")},
	}}, image)}}
	m.run("ip", "link", "set", lab.Interface, "address", nodeMAC)
	for _, file := range []string{labcluster.ClusterFile, labcluster.HardwareFile} {
		mustRun(t, m.command("rm", file))
	}
	if err := labcluster.WriteClusterInputs(m.Dir(), m.Spec().Machines, 1, labcluster.Software{Image: image}); err != nil {
		t.Fatal(err)
	}
	start(t, m.command(filepath.Join(kubetest.Programs(t), "kube-apiserver"), append(kubetest.StartEtcd(t),
		"--bind-address="+lab.AdminAddress().String(), "--enable-admission-plugins=OwnerReferencesPermissionEnforcement")...))
	m.writeKubeconfig(adminKubeconfig, kubetest.AdminToken)
	m.await("ok", "get", "--raw", "/readyz")
	return m
}

func (m managed) writeKubeconfig(file, token string) {
	writeFile(m.t, filepath.Join(m.Dir(), file), strings.Replace(string(kubetest.Kubeconfig(token)), "127.0.0.1", lab.AdminAddress().String(), 1))
}

func (m managed) kubectlCommand(args ...string) *exec.Cmd {
	return m.command("kubectl", append([]string{"--kubeconfig", adminKubeconfig, "--cache-dir", "kubectl-cache"}, args...)...)
}

func (m managed) kubectl(args ...string) string {
	m.t.Helper()
	return mustRun(m.t, m.kubectlCommand(args...))
}

// await returns once kubectl prints want.
func (m managed) await(want string, args ...string) string {
	m.t.Helper()
	return eventually(m.t, commandLimit, want, func() *exec.Cmd { return m.kubectlCommand(args...) })
}

// apply takes a flag of kubectl's and a path in deploy/.
func (m managed) apply(flag, path string) {
	m.t.Helper()
	m.kubectl("apply", flag, orFatal(filepath.Abs("../deploy/"+path))(m.t))
	m.awaitCRDs()
}

// awaitCRDs tries again, since kubectl's wait fails at once for a CRD that has no conditions yet.
func (m managed) awaitCRDs() {
	m.t.Helper()
	m.await("condition met", "wait", "--for=condition=Established", "crd", "--all")
}

// logIn has the replicas use the shipped ServiceAccount.
func (m managed) logIn() {
	m.writeKubeconfig(accountKubeconfig, strings.TrimSpace(m.kubectl("-n", "ingot-system", "create", "token", "ingot")))
}

// applyCluster applies what `create cluster --dry-run` prints, with no other command at work.
func (m managed) applyCluster() {
	m.t.Helper()
	mustRun(m.t, m.command("sh", "-c", `"$0" create cluster -f "$1" -z "$2" --dry-run >objects.yaml`, ingot, labcluster.ClusterFile, labcluster.HardwareFile))
	m.kubectl("apply", "-f", "objects.yaml")
}

func (m managed) awaitProvisioned() {
	m.t.Helper()
	m.await("true", "get", "machines.cluster.x-k8s.io", inEKSA, "-o", "jsonpath={.items[*].status.initialization.infrastructureProvisioned}")
}

// replica starts one with a cache of its own, which holds only HookOS.
func (m managed) replica(host string, flags ...string) *process {
	cache := m.t.TempDir()
	mustRun(m.t, exec.Command("sh", "-ec", `mkdir "$0/ingot"; ln -s "$1"/ingot/hookos* "$0/ingot"`, cache, orFatal(os.UserCacheDir())(m.t)))
	cmd := m.CommandOn(m.t.Context(), host, ingot, append([]string{"serve", "--kubeconfig", accountKubeconfig, "--allow-files", filepath.Dir(m.image)}, flags...)...)
	cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+cache)
	return start(m.t, cmd)
}

func wantNoRefusals(t testing.TB, replicas ...*process) {
	t.Helper()
	for _, replica := range replicas {
		for line := range strings.Lines(replica.text()) {
			if strings.Contains(strings.ToLower(line), "forbidden") {
				t.Errorf("the shipped roles do not suffice: %s", line)
			}
		}
	}
}

func (m managed) enrol() *scriptedAgent { return m.enrolAs(nodeMAC) }

func (m managed) enrolAs(mac string) *scriptedAgent {
	return m.enrolBy(strings.Replace(scriptURL, ofNode, strings.ReplaceAll(mac, ":", "-")+"/", 1), mac)
}
