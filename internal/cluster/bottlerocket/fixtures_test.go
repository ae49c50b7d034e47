package bottlerocket_test

import (
	"encoding/base64"
	"net/netip"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/bottlerocket"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

const (
	namePlaceholder    = "{{ ds.meta_data.local_hostname }}"
	addressPlaceholder = "{{ ds.meta_data.local_ipv4 }}"
)

var images = clusterfile.BottlerocketImages{BootstrapImage: "registry.example/bootstrap:v1-28"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func plainCluster() *clusterfile.Cluster {
	return &clusterfile.Cluster{
		Name: clusterName, KubernetesVersion: "1.28", PodCIDR: netip.MustParsePrefix("10.244.0.0/16"), ServiceCIDR: netip.MustParsePrefix("10.96.0.0/12"),
		ControlPlane: clusterfile.ControlPlane{Endpoint: netip.MustParseAddr("192.0.2.100")},
	}
}

func registration() bootstrapv1.NodeRegistrationOptions {
	return bootstrapv1.NodeRegistrationOptions{Name: namePlaceholder, KubeletExtraArgs: []bootstrapv1.Arg{
		{Name: "node-ip", Value: new(addressPlaceholder)}, {Name: "provider-id", Value: new("PROVIDER_ID")},
	}}
}

// forMachine does to bootstrap data what the provider does before it calls Translate.
func forMachine(bootstrapData []byte) []byte {
	return []byte(strings.NewReplacer(namePlaceholder, "007", addressPlaceholder, "192.0.2.11", "PROVIDER_ID", "tinkerbell://eksa-system/007").Replace(string(bootstrapData)))
}

// payload has the types into which the bootstrap container reads its user data.
type payload struct {
	Files []struct{ Path, Owner, Permissions, Content string } `yaml:"write_files"`
	Role  string                                               `yaml:"runcmd"`
}

func (p payload) file(path string) string {
	for _, f := range p.Files {
		if f.Path == path {
			return f.Content
		}
	}
	return ""
}

// translate returns user-data.toml without the bootstrap container's user data, and that.
func translate(t *testing.T, bootstrapData []byte) (userData map[string]any, orders payload) {
	t.Helper()
	text, err := bottlerocket.Translate(forMachine(bootstrapData))
	must(t, err)
	must(t, toml.Unmarshal(text, &userData))
	container := table(userData, "settings", "host-containers", "kubeadm-bootstrap")
	decoder := yaml.NewDecoder(base64.NewDecoder(base64.StdEncoding, strings.NewReader(container["user-data"].(string))))
	decoder.KnownFields(true)
	must(t, decoder.Decode(&orders))
	delete(container, "user-data")
	return userData, orders
}

func table(document map[string]any, keys ...string) map[string]any {
	for _, key := range keys {
		document, _ = document[key].(map[string]any)
	}
	return document
}

func wantAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
