//go:build e2e

package deploy_test

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/lab/kubetest"
	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

// strictPods is the admission of a hardened cluster.
const strictPods = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  configuration: {apiVersion: pod-security.admission.config.k8s.io/v1, kind: PodSecurityConfiguration, defaults: {enforce: restricted}}
`

const usersObjects = `---
{apiVersion: tinkerbell.org/v1alpha1, kind: Hardware, metadata: {name: mine, namespace: eksa-system}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: mine, namespace: eksa-system}, spec: {paused: true}}
---
{apiVersion: v1, kind: Secret, metadata: {name: mine, namespace: ingot-system, labels: {app.kubernetes.io/name: ingot}}}
`

// cluster is a real API server, and the programs that a user aims at it.
type cluster struct {
	*kubetest.Server
	t   *testing.T
	dir string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCluster(t *testing.T) cluster {
	c := cluster{t: t, dir: t.TempDir()}
	t.Setenv("KUBECONFIG", c.write("kubeconfig", string(kubetest.Kubeconfig(kubetest.AdminToken))))
	t.Setenv("KUBECACHEDIR", c.dir)
	c.Server = kubetest.Start(t, "--admission-control-config-file="+c.write("admission.yaml", strictPods))
	return c
}

func (c cluster) write(name, text string) (path string) {
	path = filepath.Join(c.dir, name)
	must(c.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)))
	return path
}

func (c cluster) run(program string, args ...string) string {
	c.t.Helper()
	return netnstest.Own(c.t).Run(program, args...)
}

func (c cluster) make(args ...string) string {
	c.t.Helper()
	return c.run("make", append([]string{"-C", ".."}, args...)...)
}

func (c cluster) addNode(name string) {
	_, err := c.CoreV1().Nodes().Create(c.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	must(c.t, err)
}

// wantPods checks that the Deployment's pods would be admitted, and how they would run.
func (c cluster) wantPods(replicas int32, image string, args ...string) {
	c.t.Helper()
	deployment, err := c.AppsV1().Deployments("ingot-system").Get(c.t.Context(), "ingot", metav1.GetOptions{})
	must(c.t, err)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "ingot"}, Spec: deployment.Spec.Template.Spec}
	_, err = c.CoreV1().Pods(deployment.Namespace).Create(c.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	must(c.t, err)

	container := pod.Spec.Containers[0]
	if *deployment.Spec.Replicas != replicas || container.Image != image {
		c.t.Errorf("got %d of %s, want %d of %s", *deployment.Spec.Replicas, container.Image, replicas, image)
	}
	line := strings.Join(container.Args, " ")
	for _, variable := range container.Env {
		line = strings.ReplaceAll(line, "$("+variable.Name+")", variable.Value)
	}
	for _, arg := range args {
		if !slices.Contains(strings.Fields(line), arg) {
			c.t.Errorf("%s is missing from: %s", arg, line)
		}
	}
}

// wantCRDs wants those of Ingot's own store, with the labels that they have there.
func (c cluster) wantCRDs() {
	c.t.Helper()
	ours, oursErr := deploy.CRDs()
	upstream, upstreamErr := deploy.ClusterAPICRDs()
	must(c.t, errors.Join(oursErr, upstreamErr))
	for _, crd := range slices.Concat(ours, upstream) {
		found, err := c.Discovery().RESTClient().Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
			Param("fieldSelector", "metadata.name="+crd.Name).Param("labelSelector", labels.Set(crd.Labels).String()).DoRaw(c.t.Context())
		if err != nil || !strings.Contains(string(found), crd.Name) {
			c.t.Errorf("there is no %s with the labels %v; is it in its folder's Kustomization? (%v)", crd.Name, crd.Labels, err)
		}
	}
}

// running lists what runs Ingot, gives it rights, or calls it.
func (c cluster) running() string {
	return c.run("kubectl", "get", "-A", "-o", "name", "-l", "app.kubernetes.io/name=ingot",
		"deployments,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,mutatingwebhookconfigurations,validatingwebhookconfigurations")
}

func wantAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func refusedDeploy(t *testing.T, settings ...string) string {
	t.Helper()
	output, err := exec.Command("make", append([]string{"-C", "..", "deploy"}, settings...)...).CombinedOutput()
	if err == nil {
		t.Fatalf("make deploy %s went through:\n%s", settings, output)
	}
	return string(output)
}

func TestDeployAndUndeploy(t *testing.T) {
	c := newCluster(t)

	t.Log("One node, and no Cluster API.")
	c.addNode("first")
	wantAll(t, c.make("deploy", "IMAGE=registry.example.com:5000/ingot:1", "INTERFACE=eth0.120", "TINKERBELL_IP=192.0.2.5", "DHCP_MODE=off"), "deploy/standalone")
	c.wantPods(1, "registry.example.com:5000/ingot:1", "--interface=eth0.120", "--tinkerbell-ip=192.0.2.5", "--dhcp-mode=off")
	c.wantCRDs()
	wantAll(t, c.running(), "mutatingwebhook", "validatingwebhook")

	t.Log("An upgrade keeps the settings that it does not name.")
	c.make("deploy", "IMAGE=registry.example.com:5000/ingot:2", "INTERFACE=")
	c.wantPods(1, "registry.example.com:5000/ingot:2", "--interface=", "--tinkerbell-ip=192.0.2.5", "--dhcp-mode=off")

	t.Log("With no webhook left, Cluster API's kinds can be written.")
	c.make("undeploy")
	mine := c.write("mine.yaml", usersObjects)
	c.run("kubectl", "create", "-f", mine)

	t.Log("Two nodes, and the CRDs that Ingot brought are not taken for upstream's.")
	c.addNode("second")
	wantAll(t, c.make("deploy"), "deploy/standalone", "give INTERFACE or TINKERBELL_IP")
	c.wantPods(2, "localhost/ingot:latest", "--interface=", "--tinkerbell-ip=", "--dhcp-mode=")

	t.Log("Undeploying keeps the user's objects.")
	c.make("undeploy")
	if left := c.running(); left != "" {
		t.Errorf("undeploy left:\n%s", left)
	}
	// With no controller here, a deleted namespace would keep its objects.
	wantAll(t, c.run("kubectl", "get", "namespaces", "ingot-system", "eksa-system", "-o", "jsonpath={.items[*].status.phase}"), "Active Active")
	c.run("kubectl", "get", "-f", mine)
	c.wantCRDs()

	t.Log("Upstream's Cluster API is left as it is.")
	c.run("kubectl", "label", "crd", "clusters.cluster.x-k8s.io", "app.kubernetes.io/managed-by-")
	applied := c.make("deploy", "REPLICAS=3")
	wantAll(t, applied, "deploy/base")
	if strings.Contains(applied, "/clusters.cluster.x-k8s.io") || strings.Contains(applied, "webhook") {
		t.Errorf("the base has parts of Cluster API:\n%s", applied)
	}
	c.wantPods(3, "localhost/ingot:latest")

	t.Log("So is Tinkerbell.")
	c.run("kubectl", "label", "crd", "hardware.tinkerbell.org", "app.kubernetes.io/name-")
	wantAll(t, refusedDeploy(t), "has Tinkerbell's CRDs")
	c.wantPods(3, "localhost/ingot:latest")
}

func TestDeployNamesEveryBadSetting(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	wantAll(t, refusedDeploy(t, `IMAGE=ingot", command: "sh`, "INTERFACE=eth0 eth1", "TINKERBELL_IP=192.0.2.256", "DHCP_MODE=auto", "REPLICAS=0"),
		`IMAGE cannot be 'ingot", command: "sh'`, "INTERFACE cannot be 'eth0 eth1'", "TINKERBELL_IP cannot be '192.0.2.256'",
		"DHCP_MODE cannot be 'auto'", "REPLICAS cannot be '0'")
}

// variable is one of clusterctl's. It demands a value for one whose default is empty.
var variable = regexp.MustCompile(`\$\{(\w+):=([^}]+)}`)

func TestTheFilesForClusterctl(t *testing.T) {
	c := newCluster(t)
	c.make("clusterctl", "DIST="+c.dir)
	folders, err := filepath.Glob(c.dir + "/infrastructure-ingot/v*")
	if err != nil || len(folders) != 1 {
		t.Fatalf("got the folders %q, want one: %v", folders, err)
	}
	metadata, metadataErr := os.ReadFile(folders[0] + "/metadata.yaml")
	components, componentsErr := os.ReadFile(folders[0] + "/infrastructure-components.yaml")
	must(t, errors.Join(metadataErr, componentsErr))
	version := strings.Split(strings.TrimPrefix(filepath.Base(folders[0]), "v"), ".")
	wantAll(t, string(metadata), "major: "+version[0]+", minor: "+version[1]+",")
	if namespaces := strings.Count(string(components), "\nkind: Namespace\n"); namespaces != 1 {
		t.Errorf("got %d namespaces, and clusterctl takes one", namespaces)
	}

	apply := func(values map[string]string) {
		filled := variable.ReplaceAllStringFunc(string(components), func(text string) string {
			match := variable.FindStringSubmatch(text)
			return cmp.Or(values[match[1]], match[2])
		})
		c.run("kubectl", "apply", "-f", c.write("filled.yaml", filled))
	}
	// `clusterctl generate provider --describe` reads them unfilled.
	c.run("kubectl", "apply", "-f", folders[0]+"/infrastructure-components.yaml")
	c.wantPods(2, "localhost/ingot:latest")
	apply(nil)
	c.wantPods(2, "localhost/ingot:latest", "--interface=", "--tinkerbell-ip=", "--dhcp-mode=")
	apply(map[string]string{"INGOT_INTERFACE": "eth1", "INGOT_TINKERBELL_IP": "192.0.2.5", "INGOT_DHCP_MODE": "off"})
	c.wantPods(2, "localhost/ingot:latest", "--interface=eth1", "--tinkerbell-ip=192.0.2.5", "--dhcp-mode=off")
}
