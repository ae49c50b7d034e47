package addons

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	ociserver "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmregistry "helm.sh/helm/v4/pkg/registry"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/lab/netnstest"
)

// No default can reach a real registry from here.
func TestMain(m *testing.M) { netnstest.Main(m) }

const clusterYAML = `apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata: {name: edge}
spec:
  kubernetesVersion: "1.34"
  datacenterRef: {name: edge}
  controlPlaneConfiguration: {endpoint: {host: 192.0.2.180}, machineGroupRef: {name: edge}}
  %s
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata: {name: edge}
spec: {}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: edge}
spec: {hardwareSelector: {type: cp}}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a user's folder, and a server that is both a chart repository and a registry.
type site struct {
	t      *testing.T
	dir    string
	server *httptest.Server
	// secure serves the same with TLS, and only to those who log in.
	secure     *httptest.Server
	registries registry.Config
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir()}
	must(t, os.CopyFS(s.dir+"/greeter", os.DirFS("testdata/greeter")))
	chart, err := loader.Load("testdata/greeter")
	must(t, err)
	path, err := chartutil.Save(chart, s.dir)
	must(t, err)
	archive, err := os.ReadFile(path)
	must(t, err)
	s.write("index.yaml", fmt.Sprintf("entries: {greeter: [{version: 1.2.3, urls: [greeter-1.2.3.tgz], digest: '%x'}, {version: 1.0.0, urls: [greeter-1.2.3.tgz], digest: abc}]}", sha256.Sum256(archive)))

	routes := http.NewServeMux()
	routes.Handle("/v2/", ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0))))
	routes.Handle("/files/", http.StripPrefix("/files", http.FileServer(http.Dir(s.dir))))
	s.server = httptest.NewServer(routes)
	t.Cleanup(s.server.Close)
	s.secure = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "SECRET" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(s.secure.Close)

	helm, err := helmregistry.NewClient(helmregistry.ClientOptPlainHTTP(), helmregistry.ClientOptCredentialsFile(s.dir+"/logins.json"))
	must(t, err)
	for _, reference := range []string{"/charts/greeter:1.2.3", "/quay/cilium/charts/cilium:" + ciliumVersion} {
		_, err = helm.Push(archive, s.server.Listener.Addr().String()+reference, helmregistry.PushOptStrictMode(false))
		must(t, err)
	}
	return s
}

func (s *site) write(name, text string) {
	must(s.t, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o700))
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// fetch takes lines of a Cluster's spec, in which HOST stands for the server.
func (s *site) fetch(spec ...string) (Set, finding.List) {
	s.t.Helper()
	s.write("cluster.yaml", fmt.Sprintf(clusterYAML, strings.ReplaceAll(strings.Join(spec, "\n  "), "HOST", s.server.Listener.Addr().String())))
	cluster, findings := clusterfile.ReadFile(s.dir + "/cluster.yaml")
	if findings.HasErrors() {
		s.t.Fatal(findings)
	}
	return Fetch(s.t.Context(), cluster, s.dir+"/cache", s.registries)
}

func (s *site) mustFetch(spec ...string) Set {
	s.t.Helper()
	set, findings := s.fetch(spec...)
	if len(findings) > 0 {
		s.t.Fatal(findings)
	}
	return set
}

func install(items ...string) string { return "addOns: {install: [" + strings.Join(items, ", ") + "]}" }

var (
	fromRepository = "{name: repository, chart: greeter, repository: 'http://HOST/files', version: 1.2.3}"
	fromRegistry   = "{name: registry, chart: 'oci://HOST/charts/greeter', version: 1.2.3}"
	fromEverywhere = []string{
		fromRepository, fromRegistry, "{name: folder, chart: greeter}", "{name: archive, chart: greeter-1.2.3.tgz}",
		"{name: url, chart: 'http://HOST/files/greeter-1.2.3.tgz'}",
	}
)

func TestAVersionIsFetchedOnce(t *testing.T) {
	s := newSite(t)
	s.mustFetch(install(fromEverywhere...))
	s.server.Close()
	if got := fmt.Sprint(s.mustFetch(install(fromRepository, fromRegistry)).Own); got != "[the chart repository 1.2.3 the chart registry 1.2.3]" {
		t.Errorf("got %s", got)
	}
}

func TestAllThatCannotBeHadIsReportedWithoutSecrets(t *testing.T) {
	s := newSite(t)
	s.write("nameless.yaml", "apiVersion: v1\nkind: Secret\nstringData: {a: SECRET}\n")
	s.write("broken.yaml", "# nothing\n---\na: SECRET\n b: c\n")
	s.write("empty/notes.txt", "")
	s.write("needy/Chart.yaml", "{apiVersion: v2, name: needy, version: 1.0.0, dependencies: [{name: other}]}")
	cases := [][2]string{
		{"{name: a, chart: other, repository: 'http://me:SECRET@HOST/files', version: 1.2.3}", "no chart named other"},
		{"{name: b, chart: greeter, repository: 'http://HOST/files', version: 2.0.0}", "no version 2.0.0"},
		{"{name: c, chart: greeter, repository: 'http://HOST/files', version: 1.0.0}", "does not have the digest"},
		{"{name: d, chart: greeter, repository: 'http://HOST/other?key=SECRET', version: 1.2.3}", "404"},
		{"{name: e, chart: 'oci://HOST/charts/greeter', version: 2.0.0}", "not found"},
		{"{name: f, chart: empty}", "Chart.yaml"},
		{"{name: g, chart: needy}", "lacks other"},
		{"{manifest: 'http://127.0.0.1:1/a.yaml?key=SECRET'}", "refused"},
		{"{manifest: nameless.yaml}", "metadata.name"},
		{"{manifest: broken.yaml}", "is not YAML"},
		{"{manifest: empty}", "no Kubernetes object"},
	}
	var items []string
	for _, c := range cases {
		items = append(items, c[0])
	}
	_, findings := s.fetch(install(items...), "clusterNetwork: {cniConfig: {cilium: {chart: 'oci://HOST/charts/absent'}}}")
	if len(findings) != len(cases)+1 || !strings.Contains(findings[0].Fix, "--cni bridge") || strings.Contains(fmt.Sprint(findings), "SECRET") {
		t.Fatalf("got %v", findings)
	}
	for i, c := range cases {
		if f := findings[i+1]; !strings.Contains(f.Problem, c[1]) || f.Line == 0 {
			t.Errorf("%s: got %v, want %q", c[0], f, c[1])
		}
	}
}

func TestCiliumsChartComesFromTheMirror(t *testing.T) {
	t.Setenv("REGISTRY_USERNAME", "me")
	t.Setenv("REGISTRY_PASSWORD", "SECRET")
	for _, secure := range []bool{false, true} {
		s := newSite(t)
		mirror := "endpoint: 'http://HOST'"
		if secure {
			mirror = s.secureMirror() + ", authenticate: true"
		}
		set := s.mustFetch("clusterNetwork: {cniConfig: {cilium: {}}}", "registryMirrorConfiguration: {"+mirror+", ociNamespaces: [{registry: quay.io, namespace: quay}]}")
		if got := fmt.Sprint(set.Network[0].(*release).values()["image"]); got != "map[useDigest:false]" {
			t.Errorf("got %s", got)
		}
	}
}

func (s *site) secureMirror() string {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.secure.Certificate().Raw})
	return fmt.Sprintf("endpoint: '%s', caCertContent: %q", s.secure.Listener.Addr(), ca)
}

func TestAMirrorWithItsOwnCATakesTheLoginOfTheFlag(t *testing.T) {
	s := newSite(t)
	onlyMirrored := strings.Replace(fromRegistry, "HOST", "127.0.0.1:1", 1)
	spec := []string{install(onlyMirrored), "registryMirrorConfiguration: {" + s.secureMirror() + "}"}
	if _, findings := s.fetch(spec...); !strings.Contains(fmt.Sprint(findings), "pass --registry-auth") {
		t.Fatalf("with no login: got %v", findings)
	}
	s.write("auth.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, s.secure.Listener.Addr(), base64.StdEncoding.EncodeToString([]byte("me:SECRET"))))
	var err error
	s.registries, err = registry.Load(registry.Flags{AuthFile: s.dir + "/auth.json"})
	must(t, err)
	s.mustFetch(spec...)
}

func TestCiliumsValues(t *testing.T) {
	s := newSite(t)
	for fields, wanted := range map[string][]string{
		"": {`"ipam":{"mode":"kubernetes"}`, `"replicas":1`, `"routingMode":"tunnel"`, `"exclusive":true`},
		"routingMode: direct, ipv4NativeRoutingCIDR: 10.0.0.0/8, cniExclusive: false, egressMasqueradeInterfaces: eth+, policyEnforcementMode: never": {
			`"routingMode":"native"`, `"autoDirectNodeRoutes":true`, `"ipv4NativeRoutingCIDR":"10.0.0.0/8"`, `"exclusive":false`,
			`"egressMasqueradeInterfaces":"eth+"`, `"policyEnforcementMode":"never"`,
		},
		`routingMode: direct, helmValues: {operator: {replicas: 3}, a: [yes, "yes", 1.5, "1.5", 2026-01-01, null]}`: {
			`"routingMode":"tunnel"`, `"operator":{"prometheus":{"enabled":true},"replicas":3}`, `"a":[true,"yes",1.5,"1.5","2026-01-01",null]`,
		},
	} {
		set := s.mustFetch("clusterNetwork: {cniConfig: {cilium: {chart: greeter, " + fields + "}}}")
		got, err := json.Marshal(set.Network[0].(*release).values())
		must(t, err)
		for _, want := range wanted {
			if !strings.Contains(string(got), want) || len(set.Network) != 1 {
				t.Errorf("%s gave %v with %s, want %s", fields, set.Network, got, want)
			}
		}
	}
}

func TestAChartThatTheMirrorLacksComesFromItsRegistry(t *testing.T) {
	s := newSite(t)
	bare := httptest.NewServer(ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0))))
	defer bare.Close()
	mirror := "registryMirrorConfiguration: {endpoint: '" + bare.URL + "'}"
	s.mustFetch("clusterNetwork: {cniConfig: {cilium: {chart: 'oci://HOST/charts/greeter', version: 1.2.3}}}", mirror)
}

func TestTheImagesOfThePodNetworkAreResolved(t *testing.T) {
	s := newSite(t)
	host := s.server.Listener.Addr().String()
	present, err := name.ParseReference(host + "/cilium/agent:v1")
	must(t, err)
	must(t, remote.Write(present, empty.Image))
	for _, test := range []struct{ image, spec, want string }{
		{host + "/cilium/agent:v1", "", "[]"},
		{host + "/cilium/agent:v2", "", "error: spec.clusterNetwork.cniConfig.cilium: the nodes could not pull the image " + host + "/cilium/agent:v2"},
		{"127.0.0.1:1/cilium/agent:v1", "", "warning"},
		{"127.0.0.1:1/cilium/agent:v1", "registryMirrorConfiguration: {endpoint: 'http://HOST'}", "[]"},
		{"127.0.0.1:1/cilium/agent:v2", "registryMirrorConfiguration: {endpoint: 'http://HOST'}", "error"},
		{"localhost/agent:v1", "", "[]"},
	} {
		set := s.mustFetch("clusterNetwork: {cniConfig: {cilium: {chart: greeter, helmValues: {podImage: '"+test.image+"'}}}}", test.spec)
		cluster, _ := clusterfile.ReadFile(s.dir + "/cluster.yaml")
		pulls, findings := set.NetworkPulls(t.Context(), cluster)
		findings.Add(CheckPulls(t.Context(), cluster, s.registries, arch.AMD64, pulls)...)
		if got := fmt.Sprint(findings); len(pulls) != 1 || !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %v and %s", test, pulls, got)
		}
	}
}
