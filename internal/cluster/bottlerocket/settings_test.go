package bottlerocket_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/cloudinit"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/cluster/bottlerocket"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// workerData returns a worker's bootstrap data, from Cluster API's own template.
func workerData(t testing.TB, cluster *clusterfile.Cluster, group clusterfile.NodeGroup, options clusterfile.BottlerocketImages, files ...bootstrapv1.File) []byte {
	spec := bootstrapv1.KubeadmConfigSpec{Files: files}
	spec.JoinConfiguration.NodeRegistration = registration()
	secrets, err := bottlerocket.Adapt(&spec, cluster, group, options)
	must(t, err)
	settings := &spec.Files[len(spec.Files)-1]
	settings.Content = string(secrets[0].Data[settings.ContentFrom.Secret.Key])
	data, err := cloudinit.NewNode(&cloudinit.NodeInput{
		BaseUserData: cloudinit.BaseUserData{AdditionalFiles: spec.Files}, JoinConfiguration: "kind: JoinConfiguration",
	})
	must(t, err)
	return data
}

const leastSettings = `
[settings.host-containers]
kubeadm-bootstrap = {enabled = true, superpowered = true, source = "registry.example/bootstrap:v1-28"}
%s
[settings.network]
hostname = "007"
%s
[settings.kubernetes]
cluster-domain = "cluster.local"
standalone-mode = true
authentication-mode = "tls"
server-tls-bootstrap = false
node-ip = "192.0.2.11"
provider-id = "tinkerbell://eksa-system/007"
`

func sameSettings(t *testing.T, got map[string]any, wantText string) {
	t.Helper()
	var want map[string]any
	must(t, toml.Unmarshal([]byte(wantText), &want))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAPlainGroupKeepsBottlerocketsDefaults(t *testing.T) {
	got, _ := translate(t, workerData(t, plainCluster(), clusterfile.NodeGroup{}, images))
	sameSettings(t, got, fmt.Sprintf(leastSettings, "admin = {enabled = false, superpowered = true}", ""))
}

func TestEverySettingArrives(t *testing.T) {
	cluster, options := plainCluster(), images
	options.PauseImage, options.AdminImage = "registry.example/pause:3", "registry.example/admin:1"
	cluster.Proxy = &clusterfile.Proxy{HTTPS: "http://proxy.example:3128", NoProxy: []string{".example"}}
	cluster.RegistryMirror = &clusterfile.RegistryMirror{
		Host: "mirror.example", Port: 443, CACert: "ca", Username: "me", Password: `PROVIDER_ID'"`,
		Namespaces: []clusterfile.OCINamespace{{Registry: "registry.example", Namespace: "copies"}},
	}
	group := clusterfile.NodeGroup{
		Labels:  map[string]string{"example.com/rack": "a"},
		Taints:  []corev1.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}, {Key: "gpu", Effect: "NoExecute"}},
		Kubelet: []byte(`{"clusterDNS":["10.96.0.53"],"kubeReserved":{"memory":"1Gi"},"maxPods":60,"shutdownGracePeriod":"30s"}`),
		Users:   []clusterfile.User{{SSHAuthorizedKeys: []string{"key 1"}}, {SSHAuthorizedKeys: []string{"key 2"}}},
		HostOS: clusterfile.HostOS{
			NTPServers: []string{"time.example"}, CertBundles: map[string]string{"site": "pem"}, Sysctls: map[string]string{"vm.swappiness": "1"},
			KernelParameters: map[string][]string{"console": {"tty0", "ttyS1,115200n8"}, "quiet": {}},
			BottlerocketKubelet: clusterfile.BottlerocketKubelet{
				MaxPods: 50, CPUCFSQuota: new(false), EventRecordQPS: new(int32(0)), KubeReserved: map[string]string{"cpu": "1"},
				CPUManagerPolicyOptions: map[string]string{"full-pcpus-only": "true", "align-by-socket": "false"},
			},
		},
	}
	got, _ := translate(t, workerData(t, cluster, group, options))

	network := table(got, "settings", "network")
	wantAll(t, fmt.Sprint(network["no-proxy"]), ".example", "10.244.0.0/16", "10.96.0.0/12", "192.0.2.100", "192.0.2.11")
	delete(network, "no-proxy")
	keys := base64.StdEncoding.EncodeToString([]byte(`{"ssh":{"authorized-keys":["key 1","key 2"]}}`))
	admin := `admin = {enabled = true, superpowered = true, source = "registry.example/admin:1", user-data = "` + keys + `"}`
	sameSettings(t, got, fmt.Sprintf(leastSettings, admin, `https-proxy = "http://proxy.example:3128"`)+`
pod-infra-container-image = "registry.example/pause:3"
max-pods = 60
cluster-dns-ip = ["10.96.0.53"]
cpu-cfs-quota-enforced = false
cpu-manager-policy-options = ["full-pcpus-only"]
event-qps = 0
shutdown-grace-period = "30s"
kube-reserved = {cpu = "1", memory = "1Gi"}
node-labels = {"example.com/rack" = "a"}
node-taints = {gpu = ["yes:NoSchedule", ":NoExecute"]}
[settings]
ntp.time-servers = ["time.example"]
kernel.sysctl."vm.swappiness" = "1"
boot = {reboot-to-reconcile = true, kernel-parameters = {console = ["tty0", "ttyS1,115200n8"], quiet = []}}
pki = {site = {data = "cGVt", trusted = true}, registry-mirror-ca = {data = "Y2E=", trusted = true}}
container-registry.credentials = [{registry = "mirror.example:443", username = "me", password = "PROVIDER_ID'\""}]
container-registry.mirrors = [
  {registry = "mirror.example:443", endpoint = ["https://mirror.example:443"]},
  {registry = "registry.example", endpoint = ["https://mirror.example:443/v2/copies"]},
]`)
	if len(group.BottlerocketKubelet.KubeReserved) != 1 {
		t.Errorf("the machine config's own settings became %v", group.BottlerocketKubelet.KubeReserved)
	}
}

func TestTheSecretsNameFollowsAllButPasswords(t *testing.T) {
	name := func(user, password string) string {
		cluster := plainCluster()
		cluster.Proxy = &clusterfile.Proxy{HTTPS: "http://me:" + password + "@proxy.example:3128"}
		cluster.RegistryMirror = &clusterfile.RegistryMirror{Host: "mirror.example", Username: user, Password: password}
		secrets, err := bottlerocket.Adapt(&bootstrapv1.KubeadmConfigSpec{}, cluster, clusterfile.NodeGroup{}, images)
		must(t, err)
		return secrets[0].Name
	}
	if first, newPassword, newUser := name("a", "1"), name("a", "2"), name("b", "1"); first != newPassword || first == newUser {
		t.Errorf("the name is %s, with another password %s, and with another user %s", first, newPassword, newUser)
	}
}

func TestOnlyFilesThatReachTheHostAreKept(t *testing.T) {
	_, orders := translate(t, workerData(t, plainCluster(), clusterfile.NodeGroup{}, images,
		bootstrapv1.File{Path: "/etc/containerd/config.toml", Content: "a"},
		bootstrapv1.File{Path: "/etc/kubernetes/audit.yaml", Encoding: bootstrapv1.Base64, Content: "cnVsZXM="},
		bootstrapv1.File{Path: "/etc/kubernetes/manifests/vip.yaml", Content: "spec: {volumes: [{hostPath: {path: /etc/kubernetes/admin.conf}}]}"}))
	if len(orders.Files) != 3 || orders.file("/etc/kubernetes/audit.yaml") != "rules" || orders.Files[0].Owner != "root:root" {
		t.Errorf("got %+v, want the decoded policy, the pod and kubeadm's configuration", orders.Files)
	}
	wantAll(t, orders.file("/etc/kubernetes/manifests/vip.yaml"), "path: /var/lib/kubeadm/admin.conf")
}

func TestUsersTextStaysText(t *testing.T) {
	pieces := []string{"'", `"`, "'''", "\n", "\\", "é", " ", "#", "[settings]", "=", "PROVIDER_ID", namePlaceholder}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		text := ""
		for range 1 + random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		group := clusterfile.NodeGroup{HostOS: clusterfile.HostOS{Sysctls: map[string]string{text: text}}}
		got, _ := translate(t, workerData(t, plainCluster(), group, images))
		if sysctls := table(got, "settings", "kernel", "sysctl"); len(sysctls) != 1 || sysctls[text] != text {
			t.Fatalf("%q became %q", text, sysctls)
		}
	}
}

func TestOtherDataIsUnchanged(t *testing.T) {
	for _, data := range []string{"", "{ignition", "#cloud-config\nwrite_files: [{path: /a, content: /run/ingot/bottlerocket.json}]\n"} {
		if got, err := bottlerocket.Translate([]byte(data)); err != nil || string(got) != data {
			t.Errorf("%q became %q, %v", data, got, err)
		}
	}
}

func TestFaultyBootstrapData(t *testing.T) {
	good := workerData(t, plainCluster(), clusterfile.NodeGroup{}, images)
	for want, data := range map[string][]byte{
		"dhcp.ip":          good,
		"not cloud-config": append(forMachine(good), "\n[SECRET"...),
		"has neither":      bytes.Replace(forMachine(good), []byte("kubeadm-join-config"), []byte("other"), 1),
	} {
		if _, err := bottlerocket.Translate(data); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add(forMachine(workerData(f, plainCluster(), clusterfile.NodeGroup{}, images)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := bottlerocket.Translate(data); err == nil && !bytes.Equal(got, data) {
			must(t, toml.Unmarshal(got, &map[string]any{}))
		}
	})
}

func TestCheck(t *testing.T) {
	tagged := []hardware.Machine{{Line: 2}, {Line: 3, VLAN: 30}}
	if findings := append(input.CheckBottlerocket(plainCluster(), clusterfile.NodeGroup{Template: "mine"}, "h.csv", tagged), images.Check()...); len(findings) > 0 {
		t.Errorf("got %v, want none", findings)
	}
	cluster := plainCluster()
	cluster.KubernetesVersion, cluster.CNI, cluster.ResolvConf = "1.34", clusterfile.CNIBridge, "/etc/other"
	cluster.RegistryMirror = &clusterfile.RegistryMirror{InsecureSkipVerify: true}
	group := clusterfile.NodeGroup{
		Users: []clusterfile.User{{Name: "ops"}}, Files: []clusterfile.File{{}}, Kubelet: []byte(`{"maxPods":1,"readOnlyPort":0}`),
		PreKubeadmCommands: []string{"true"}, PostKubeadmCommands: []string{"true"},
	}
	group.At.PreKubeadmCommands.Field, group.At.PostKubeadmCommands.Field = "before", "after"
	wantAll(t, fmt.Sprint(input.CheckBottlerocket(cluster, group, "h.csv", tagged), clusterfile.BottlerocketImages{PauseImage: "pause"}.Check()),
		"ended at Kubernetes 1.28", "built-in pod network", "one login", "cannot be written", "before: cannot run", "after: cannot run",
		"for [readOnlyPort]", "insecureSkipVerify", "resolvConf", `h.csv:3: error: vlan_id "30"`,
		"--bottlerocket-bootstrap-image: is missing", `--bottlerocket-pause-image "pause": is not the full name`)
}
