package nodesettings

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/blang/semver/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/cloudinit"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types/upstream"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/admission"

	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

const (
	testKey  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIF4bDEgCSl5M0RL5KdURjVIIZmjJeT+N2WD+FjyJRH+A"
	nodeIP   = "192.0.2.11"
	bootTest = "test -e /run/cluster-api/bootstrap-success.complete || exit 1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fields is a block of a cluster file.
type fields = map[string]any

// readCluster goes through a file, so that only what a user can write is tested.
func readCluster(t *testing.T, spec, controlPlane, machine fields) *clusterfile.Cluster {
	t.Helper()
	with := func(base, more fields) fields {
		for name, value := range more {
			base[name] = value
		}
		return base
	}
	named := fields{"name": "edge"}
	var text []byte
	for kind, spec := range map[string]fields{
		"Cluster": with(fields{
			"kubernetesVersion": "1.34", "datacenterRef": named,
			"controlPlaneConfiguration": with(fields{"endpoint": fields{"host": "192.0.2.180"}, "machineGroupRef": named}, controlPlane),
		}, spec),
		"TinkerbellDatacenterConfig": {},
		"TinkerbellMachineConfig":    with(fields{"hardwareSelector": fields{"type": "cp"}}, machine),
	} {
		document, err := json.Marshal(fields{"apiVersion": "anywhere.eks.amazonaws.com/v1alpha1", "kind": kind, "metadata": named, "spec": spec})
		must(t, err)
		text = append(append(text, document...), "\n---\n"...)
	}
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	must(t, os.WriteFile(path, text, 0o600))
	cluster, findings := clusterfile.ReadFile(path)
	if len(findings) != 0 {
		t.Fatal(findings)
	}
	return cluster
}

type role int

const (
	firstNode role = iota
	laterControlPlane
	worker
)

// configure gives every role the control plane's machine config.
func configure(t *testing.T, cluster *clusterfile.Cluster, role role) (*bootstrapv1.KubeadmConfigSpec, []*corev1.Secret) {
	t.Helper()
	spec := &bootstrapv1.KubeadmConfigSpec{PostKubeadmCommands: []string{bootTest, "sync"}}
	registration := bootstrapv1.NodeRegistrationOptions{
		Name: "{{ ds.meta_data.local_hostname }}", KubeletExtraArgs: []bootstrapv1.Arg{{Name: "provider-id", Value: new(provider.ProviderIDPlaceholder)}},
	}
	spec.JoinConfiguration.NodeRegistration = registration
	if role != worker {
		spec.InitConfiguration.NodeRegistration = registration
		spec.InitConfiguration.LocalAPIEndpoint.AdvertiseAddress = "{{ ds.meta_data.local_ipv4 }}"
	}
	if role != worker {
		EncryptSecrets(spec, cluster.Name)
	}
	must(t, Harden(spec, cluster.ControlPlane.Kubelet, role != worker))
	secrets, err := Apply(spec, cluster, cluster.ControlPlane.NodeGroup, role != worker)
	must(t, err)
	if role != worker {
		must(t, KubeVIP(spec, cluster, ""))
	}
	must(t, admission.Validate(spec, role != worker, field.NewPath("spec")).ToAggregate())
	return spec, secrets
}

// render makes user data with Cluster API's code, and does the provider's part.
func render(t *testing.T, spec *bootstrapv1.KubeadmConfigSpec, secrets []*corev1.Secret, role role) []byte {
	t.Helper()
	spec, secrets = spec.DeepCopy(), append(slices.Clone(secrets), EncryptionSecret("edge", NewEncryptionFile()))
	for i, file := range spec.Files {
		if source := file.ContentFrom.Secret; source.Name != "" {
			secret := secrets[slices.IndexFunc(secrets, func(s *corev1.Secret) bool { return s.Name == source.Name })]
			spec.Files[i].Content = string(secret.Data[source.Key])
		}
	}
	base := cloudinit.BaseUserData{AdditionalFiles: spec.Files, Users: spec.Users, PreKubeadmCommands: spec.PreKubeadmCommands, PostKubeadmCommands: spec.PostKubeadmCommands}
	if spec.NTP.IsDefined() {
		base.NTP = &spec.NTP
	}
	version := semver.MustParse("1.34.0")
	spec.JoinConfiguration.Discovery.BootstrapToken = bootstrapv1.BootstrapTokenDiscovery{
		Token: "abcdef.0123456789abcdef", APIServerEndpoint: "192.0.2.180:6443", UnsafeSkipCAVerification: new(true),
	}
	join, err := types.MarshalJoinConfigurationForVersion(&spec.JoinConfiguration, version)
	must(t, err)
	var data []byte
	switch role {
	case firstNode:
		input := &cloudinit.ControlPlaneInput{BaseUserData: base}
		input.InitConfiguration, err = types.MarshalInitConfigurationForVersion(&spec.InitConfiguration, version)
		must(t, err)
		input.ClusterConfiguration, err = types.MarshalClusterConfigurationForVersion(&spec.ClusterConfiguration, version, &upstream.AdditionalData{KubernetesVersion: new("v1.34.0")})
		must(t, err)
		data, err = cloudinit.NewInitControlPlane(input)
	case laterControlPlane:
		data, err = cloudinit.NewJoinControlPlane(&cloudinit.ControlPlaneJoinInput{BaseUserData: base, JoinConfiguration: join})
	case worker:
		data, err = cloudinit.NewNode(&cloudinit.NodeInput{BaseUserData: base, JoinConfiguration: join})
	}
	must(t, err)
	return bytes.ReplaceAll(data, []byte(provider.ProviderIDPlaceholder), []byte("tinkerbell://eksa-system/edge-01"))
}

// likeCloudInit reads user data with the two libraries that cloud-init uses.
const likeCloudInit = `
import jinja2, json, sys, yaml
template = jinja2.Template(sys.stdin.read(), undefined=jinja2.StrictUndefined, trim_blocks=True)
json.dump(yaml.safe_load(template.render(ds={"meta_data": {"local_hostname": "edge-01", "local_ipv4": sys.argv[1]}})), sys.stdout)
`

// machine is a folder that stands for a node's disk.
type machine struct {
	t    *testing.T
	root string
	// files has each content as it arrived.
	files map[string]string

	WriteFiles []struct{ Path, Encoding, Permissions, Content string } `json:"write_files"`
	Runcmd     []string
	NTP        struct{ Servers []string }
	Users      []struct {
		Name string
		Keys []string `json:"ssh_authorized_keys"`
	}
}

func newMachine(t *testing.T, cluster *clusterfile.Cluster, role role) *machine {
	t.Helper()
	spec, secrets := configure(t, cluster, role)
	python := exec.Command("/usr/bin/python3", "-c", likeCloudInit, nodeIP)
	python.Stdin, python.Stderr = bytes.NewReader(render(t, spec, secrets, role)), os.Stderr
	parsed, err := python.Output()
	must(t, err)
	m := &machine{t: t, root: t.TempDir(), files: map[string]string{}}
	must(t, json.Unmarshal(parsed, m))
	for _, file := range m.WriteFiles {
		content := []byte(file.Content)
		if file.Encoding == "base64" {
			content, err = base64.StdEncoding.DecodeString(file.Content)
			must(t, err)
		}
		mode, err := strconv.ParseUint(file.Permissions, 8, 12)
		must(t, err)
		m.files[file.Path] = string(content)
		if file.Path != kubeVIPPath {
			content = []byte(m.moved(string(content)))
		}
		m.write(file.Path, string(content), os.FileMode(mode))
	}
	return m
}

// moved points the paths in a text into the folder.
func (m *machine) moved(text string) string {
	return strings.NewReplacer("path: /etc/", "path: /etc/", "/etc/", m.root+"/etc/", "/run/", m.root+"/run/",
		"/var/lib/kubelet/", m.root+"/var/lib/kubelet/", "/usr/lib/systemd/", m.root+"/usr/lib/systemd/").Replace(text)
}

func (m *machine) write(path, content string, mode os.FileMode) {
	m.t.Helper()
	must(m.t, os.MkdirAll(filepath.Dir(m.root+path), 0o755))
	must(m.t, os.WriteFile(m.root+path, []byte(content), mode))
}

func (m *machine) read(path string) string {
	m.t.Helper()
	text, err := os.ReadFile(m.root + path)
	must(m.t, err)
	return string(text)
}

// boot runs the commands as one script. The programs that would change this host only say that they ran.
func (m *machine) boot() (string, error) {
	for _, program := range []string{"kubeadm", "systemctl", "sync"} {
		m.write("/bin/"+program, "#!/bin/sh\necho "+program+" $1\n", 0o755)
	}
	shell := exec.Command("sh", "-c", m.moved(strings.Join(m.Runcmd, "\n")))
	shell.Dir, shell.Env = m.root, []string{"PATH=" + m.root + "/bin:" + os.Getenv("PATH")}
	output, err := shell.CombinedOutput()
	return string(output), err
}

func (m *machine) mustBoot() string {
	m.t.Helper()
	output, err := m.boot()
	if err != nil {
		m.t.Fatalf("%v\n%s", err, output)
	}
	return output
}
