//go:build e2e

package nodesettings

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/internal/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

// kubernetesPrograms returns a folder with kubeadm and kube-apiserver.
func kubernetesPrograms() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "ingot", "test-kubernetes-1.34")
	if _, err := os.Stat(filepath.Join(prefix, "bin", "kube-apiserver")); err == nil {
		return filepath.Join(prefix, "bin"), nil
	}
	cmd := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "--no-deps", "kubernetes-server=1.34", "kubernetes-node=1.34")
	cmd.Env = append(os.Environ(), "MAMBA_REGISTER_ENVS=false")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("micromamba: %w\n%s", err, output)
	}
	return filepath.Join(prefix, "bin"), nil
}

// programs is set before TestMain takes the network away.
var programs, programsErr = kubernetesPrograms()

func TestKubeadmAppliesTheSettings(t *testing.T) {
	must(t, programsErr)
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

	var pod corev1.Pod
	read("kube-apiserver.yaml", &pod)
	server := pod.Spec.Containers[0]
	for _, flag := range []string{"--audit-log-maxage=3", `--oidc-username-prefix=a: "b' #{c} }}`, "--audit-policy-file=" + m.root + auditPolicyPath, "--profiling=false"} {
		if !slices.Contains(server.Command, flag) {
			t.Errorf("no %s in %q", flag, server.Command)
		}
	}
	for _, path := range []string{m.root + auditPolicyPath, auditLogFolder, m.root + "/etc/sso/ca.pem"} {
		if !slices.ContainsFunc(server.VolumeMounts, func(v corev1.VolumeMount) bool { return v.MountPath == path }) {
			t.Errorf("no %s in %v", path, server.VolumeMounts)
		}
	}
}

func TestAPIServerAcceptsKubeVIPAndAudits(t *testing.T) {
	must(t, programsErr)
	cluster := readCluster(t, nil, nil, nil)
	m := newMachine(t, cluster, firstNode)
	m.mustBoot()

	store := embed.NewConfig()
	store.Dir, store.LogLevel, store.ListenPeerUrls = t.TempDir(), "fatal", nil
	store.ListenClientUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	etcd, err := embed.StartEtcd(store)
	must(t, err)
	t.Cleanup(etcd.Close)

	key := m.root + "/service-accounts.key"
	namespace := netnstest.Own(t)
	namespace.Run("ssh-keygen", "-q", "-t", "ecdsa", "-m", "PEM", "-N", "", "-f", key)
	m.write("/tokens.csv", "token,tester,1,system:masters\n", 0o600)
	flags := []string{
		"--etcd-servers=http://" + etcd.Clients[0].Addr().String(), "--cert-dir=" + m.root, "--token-auth-file=" + m.root + "/tokens.csv",
		"--bind-address=127.0.0.1", "--advertise-address=" + nodeIP, "--service-cluster-ip-range=10.96.0.0/12",
		"--service-account-issuer=https://127.0.0.1", "--service-account-key-file=" + key, "--service-account-signing-key-file=" + key,
		// No controller makes the default account, which a static pod does not use.
		"--disable-admission-plugins=ServiceAccount",
	}
	spec, _ := configure(t, cluster, firstNode)
	for _, arg := range spec.ClusterConfiguration.APIServer.ExtraArgs {
		flags = append(flags, strings.Replace("--"+arg.Name+"="+*arg.Value, "=/", "="+m.root+"/", 1))
	}
	must(t, os.MkdirAll(m.root+auditLogFolder, 0o700))
	server := namespace.Start(filepath.Join(programs, "kube-apiserver"), flags...)

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	call := func(method, path, body string) (int, string) {
		request, err := http.NewRequest(method, "https://127.0.0.1:6443/api/v1/namespaces/kube-system"+path, strings.NewReader(body))
		must(t, err)
		request.Header = http.Header{"Authorization": {"Bearer token"}, "Content-Type": {"application/yaml"}}
		response, err := client.Do(request)
		if err != nil {
			return 0, err.Error()
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(t, err)
		return response.StatusCode, string(text)
	}
	must(t, wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, 5*time.Minute, true, func(context.Context) (bool, error) {
		status, _ := call(http.MethodGet, "", "")
		return status == http.StatusOK || !server.Running(), nil
	}))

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
