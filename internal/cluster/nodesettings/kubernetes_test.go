//go:build e2e

package nodesettings

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/lab/kubetest"
	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

func TestKubeadmAppliesTheSettings(t *testing.T) {
	programs := kubetest.Programs(t)
	kubeadm, namespace := filepath.Join(programs, "kubeadm"), netnstest.Own(t)
	cluster := everySetting(t, "SECRET")
	for _, role := range []role{laterControlPlane, worker} {
		namespace.Run(kubeadm, "config", "validate", "--config", newMachine(t, cluster, role).root+"/run/kubeadm/kubeadm-join-config.yaml")
	}

	m := newMachine(t, cluster, firstNode)
	config := m.root + "/run/kubeadm/kubeadm.yaml"
	namespace.Run(kubeadm, "config", "validate", "--config", config)
	// The folder's patches had their paths moved.
	for path, content := range m.files {
		if strings.HasPrefix(path, patchFolder) {
			m.write(path, content, 0o644)
		}
	}
	dryRun := t.TempDir()
	t.Setenv("KUBEADM_INIT_DRYRUN_DIR", dryRun)
	t.Setenv("PATH", programs+":"+os.Getenv("PATH"))
	namespace.Run(kubeadm, "init", "phase", "kubelet-start", "--dry-run", "--config", config)
	namespace.Run(kubeadm, "init", "phase", "control-plane", "apiserver", "--dry-run", "--config", config)
	read := func(name string, into any) {
		text, err := os.ReadFile(filepath.Join(dryRun, name))
		must(t, err)
		must(t, yaml.UnmarshalStrict(text, into))
	}

	var kubelet kubeletv1.KubeletConfiguration
	read("config.yaml", &kubelet)
	if kubelet.MaxPods != 42 || *kubelet.ResolverConfig != cluster.ResolvConf || kubelet.StaticPodURLHeader["x"][0] != hostile || len(kubelet.TLSCipherSuites) != 1 ||
		*kubelet.Authentication.Anonymous.Enabled || !*kubelet.Authentication.Webhook.Enabled || kubelet.Authentication.Webhook.CacheTTL.Duration != 7*time.Second {
		t.Errorf("got %+v", kubelet)
	}

	if kubelet.SystemReserved["memory"] != "256Mi" || kubelet.ShutdownGracePeriod.Duration != 30*time.Second {
		t.Errorf("got the reserve %v and the grace period %v", kubelet.SystemReserved, kubelet.ShutdownGracePeriod)
	}

	var pod corev1.Pod
	read("kube-apiserver.yaml", &pod)
	server := pod.Spec.Containers[0]
	for _, flag := range []string{"--audit-log-maxage=3", `--oidc-username-prefix=a: "b' #{c} }}`, "--audit-policy-file=" + m.root + auditPolicyPath, "--profiling=false"} {
		if !slices.Contains(server.Command, flag) {
			t.Errorf("no %s in %q", flag, server.Command)
		}
	}
	for _, path := range []string{m.root + auditPolicyPath, auditLogFolder, m.root + "/etc/sso/ca.pem", m.root + clusterfile.EncryptionPath} {
		if !slices.ContainsFunc(server.VolumeMounts, func(v corev1.VolumeMount) bool { return v.MountPath == path }) {
			t.Errorf("no %s in %v", path, server.VolumeMounts)
		}
	}
}

func TestAPIServerAcceptsKubeVIPAuditsAndEncrypts(t *testing.T) {
	cluster := readCluster(t, nil, nil, nil)
	m := newMachine(t, cluster, firstNode)
	m.mustBoot()

	var flags []string
	spec, _ := configure(t, cluster, firstNode)
	for _, arg := range spec.ClusterConfiguration.APIServer.ExtraArgs {
		flags = append(flags, strings.Replace("--"+arg.Name+"="+*arg.Value, "=/", "="+m.root+"/", 1))
	}
	must(t, os.MkdirAll(m.root+auditLogFolder, 0o700))
	server := kubetest.Start(t, flags...)
	_, err := server.CoreV1().Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
	must(t, err)
	counts, err := server.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	if must(t, err); !strings.Contains(string(counts), `transformation_type="to_storage",transformer_prefix="k8s:enc:secretbox:v1:"} 1`) {
		t.Error("the API server has stored the Secret without its key")
	}

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	call := func(method, path, body string) (int, string) {
		request, err := http.NewRequest(method, "https://127.0.0.1:6443/api/v1/namespaces/kube-system"+path, strings.NewReader(body))
		must(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + kubetest.AdminToken}, "Content-Type": {"application/yaml"}}
		response, err := client.Do(request)
		if err != nil {
			return 0, err.Error()
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(t, err)
		return response.StatusCode, string(text)
	}

	const create = "/pods?fieldValidation=Strict"
	manifest := m.read(kubeVIPPath)
	if status, text := call(http.MethodPost, create, strings.Replace(manifest, "hostNetwork", "hostNet", 1)); status != http.StatusBadRequest {
		t.Errorf("a misspelt field got %d: %s", status, text)
	}
	if status, text := call(http.MethodPost, create, manifest); status != http.StatusCreated || !strings.Contains(text, "super-admin.conf") || !strings.Contains(text, "192.0.2.180") {
		t.Fatalf("got %d: %s", status, text)
	}
	netnstest.Await(t, "the pod in the audit log", func() bool {
		return strings.Contains(m.read(auditLogFolder+"/api-audit.log"), `"resource":"pods","namespace":"kube-system","name":"kube-vip"`)
	})
}
