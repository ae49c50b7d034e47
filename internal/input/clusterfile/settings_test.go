package clusterfile

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func withSpec(t *testing.T, line string) string { return edit(t, "spec:\n", "spec:\n  "+line+"\n") }

func withControlPlane(t *testing.T, line string) string {
	return edit(t, "count: 1", "count: 1\n    "+line)
}

func withMachine(t *testing.T, line string) string {
	return edit(t, "  osFamily", "  "+line+"\n  osFamily")
}

func withWorker(t *testing.T, fields string) string {
	return withSpec(t, "workerNodeGroupConfigurations: [{machineGroupRef: {name: edge-cp}, "+fields+"}]")
}

func mustParse(t *testing.T, text string) *Cluster {
	t.Helper()
	c, findings := parse("c.yaml", text)
	if len(findings) != 0 {
		t.Fatal(report(findings))
	}
	return c
}

func checkOneFinding(t *testing.T, text, want string) {
	t.Helper()
	_, findings := parse("c.yaml", text)
	if got := report(findings); len(findings) != 1 || !strings.Contains(got, want) || strings.Contains(got, "SECRET") || findings[0].Fix == "" {
		t.Errorf("got:\n%swant one finding, with a fix, no secret and %q", got, want)
	}
}

func TestEachFaultInNodeSettingsGetsOneFinding(t *testing.T) {
	t.Setenv(envMirrorPassword, "")
	dir := t.TempDir()
	large, pipe := filepath.Join(dir, "large"), filepath.Join(dir, "pipe")
	if os.WriteFile(large, make([]byte, 150<<10), 0o600) != nil || syscall.Mkfifo(pipe, 0o600) != nil {
		t.Fatal("cannot write to", dir)
	}
	kubelet := func(text string) string { return withControlPlane(t, "kubeletConfiguration:\n      "+text) }
	flag := func(text string) string { return withControlPlane(t, "apiServerExtraArgs: {"+text+"}") }
	audit := func(text string) string {
		return withControlPlane(t, `auditPolicyContent: "apiVersion: audit.k8s.io/v1\nkind: Policy\n`+text+`"`)
	}
	proxy := func(text string) string { return withSpec(t, "proxyConfiguration: {httpsProxy: 'p:1', "+text+"}") }
	mirror := func(text string) string { return withSpec(t, "registryMirrorConfiguration: {"+text+"}") }
	files := func(text string) string { return withMachine(t, "files: [{"+text+"}]") }
	for _, test := range []struct{ text, want string }{
		{withControlPlane(t, "taints: [{key: a, effect: NoSchedule}]"), ":17: error: spec.controlPlaneConfiguration.taints: are not possible with no worker group"},
		{withWorker(t, "taints: [{key: a, effect: NoExecute}]"), "nowhere to run"},
		{withWorker(t, "taints: [{key: a, effect: noschedule}]"), "did you mean NoSchedule?"},
		{withWorker(t, "taints: [{key: a}]"), "effect: is missing"},
		{withWorker(t, "taints: [{key: a=b, effect: NoSchedule}]"), "is not a taint's key"},
		{withWorker(t, "taints: [&a {key: a, effect: PreferNoSchedule}, *a]"), "repeats the key and effect"},
		{withWorker(t, "upgradeRolloutStrategy: {rollingUpdate: {maxSurge: 0}}"), "both at 0"},
		{withWorker(t, "upgradeRolloutStrategy: {rollingUpdate: {maxSurge: -1}}"), "from 0 to"},
		{withWorker(t, "upgradeRolloutStrategy: {type: Recreate}"), "InPlace or RollingUpdate"},
		{withControlPlane(t, "skipLoadBalancerDeployment: maybe"), "neither true nor false"},

		{kubelet("maxPod: 5"), ":18: error: spec.controlPlaneConfiguration.kubeletConfiguration.maxPod: is not a field\n    fix: did you mean maxPods?"},
		{kubelet("authentication:\n        anonymous:\n          enable: true"), ":20: error: spec.controlPlaneConfiguration.kubeletConfiguration.authentication.anonymous.enable"},
		{kubelet("maxPods: 3000000000"), `maxPods "3000000000"`},
		{kubelet("syncFrequency: 30"), "such as 30s"},
		{kubelet("clusterDNS: 192.0.2.1"), "must be a list"},
		{kubelet("providerID: x"), "Ingot sets it"},
		{kubelet("kind: Kubelet"), "write kind: KubeletConfiguration"},

		{flag("--event-ttl: 1h"), "no dashes in front"},
		{flag("secure-port: 443"), "always 6443"},
		{flag("oidc-client-id: '{{ SECRET }}'"), "would not reach the node"},
		{flag(`oidc-client-id: "SECRET\nb"`), "would not reach the node"},
		{flag("profiling: "), "has no value"},
		{audit("rules: [{level: Most}]"), "Most"},
		{audit("rules: [{level: None, user: [a]}]"), `unknown field "user"`},
		{audit(""), "0 rules"},

		{proxy(""), "httpProxy: is missing"},
		{proxy("httpProxy: 'http://me:SECRET@proxy'"), `"http://proxy": is not the address of a proxy`},
		{proxy("httpProxy: 'me:SECRET#@proxy:1'"), "is not the address of a proxy"},
		{proxy("httpProxy: 'p:1', noProxy: ['a,b']"), "give one in each item"},
		{mirror("port: 443"), "endpoint: is missing"},
		{mirror("endpoint: 'me:SECRET@m'"), "neither an IP address"},
		{mirror("endpoint: m/path"), "ociNamespaces"},
		{mirror("endpoint: 'm:5000', port: 443"), "differs from the port"},
		{mirror("endpoint: m, authenticate: true"), "export REGISTRY_USERNAME"},
		{mirror("endpoint: m, caCertContent: SECRET"), "not a certificate"},
		{mirror("endpoint: 'http://m', caCertContent: x"), "has no use"},
		{mirror("endpoint: m, ociNamespaces: [{registry: ../x}]"), "not the name of a registry"},
		{mirror("endpoint: m, ociNamespaces: [{registry: r, namespace: ../x}]"), "not a path"},

		{files("path: etc/a, content: SECRET"), `:38: error: spec.files[0].path "etc/a"`},
		{files("path: /a/../b, content: a"), "absolute path"},
		{files(`path: "/a'b", content: a`), "absolute path"},
		{files("path: /a"), "content: is missing"},
		{files("path: /a, content: a, localFile: b"), "together with content"},
		{files("path: /a, content: a}, {path: /a/b, content: a"), "clashes with the file on line 38"},
		{files("path: /a, content: a, permissions: 0999"), "is not a file mode"},
		{files("path: /a, content: a, mode: 0600"), "error: spec.files[0].mode"},
		{files("path: /a, content: a, owner: 'a b'"), "is not an owner"},
		{files("path: /a, content: !!binary SECRET-"), "is not base64"},
		{files("path: /a, localFile: absent"), `"absent": cannot be read`},
		{files("path: /a, localFile: " + pipe), "not a regular file"},
		{files(fmt.Sprintf("path: /a, localFile: %s}, {path: /b, localFile: %[1]s}, {path: /c, localFile: %[1]s", large)), "files[1].localFile: takes this machine config's files and commands past the limit of 256 KiB"},
		{withMachine(t, "preKubeadmCommands:\n  - echo a: SECRET"), "in quotes"},
		{withMachine(t, "postKubeadmCommands: ["+strings.Repeat("a, ", 21)+"]"), "limit of 20 items"},
		{edit(t, "http://192.0.2.5/node.gz", "oci://registry.test/node"), "REPOSITORY:TAG"},
		{edit(t, "http://192.0.2.5/node.gz", "oci://me:SECRET@registry.test/node:1"), "with no login"},
	} {
		checkOneFinding(t, test.text, test.want)
	}
}

func TestNodeSettingsAsPeopleWriteThem(t *testing.T) {
	kubelet := mustParse(t, withControlPlane(t, `kubeletConfiguration: {kind: KubeletConfiguration, maxPods: "9", failSwapOn: no, `+
		`kubeReserved: {cpu: 1}, syncFrequency: 1m, memoryThrottlingFactor: 0.8, logging: {flushFrequency: 5s}, clusterDNS: []}`))
	files := mustParse(t, withMachine(t, "files: [{path: /a, content: !!binary AP8=, permissions: 755}, {path: /b, content: 0600, permissions: 0o600}]"))
	const image = "oci://registry.test:5000/os/node:1.34"
	for _, test := range []struct{ got, want any }{
		{string(kubelet.ControlPlane.Kubelet), `{"clusterDNS":[],"failSwapOn":false,"kubeReserved":{"cpu":"1"},"logging":{"flushFrequency":"5s"},"maxPods":9,"memoryThrottlingFactor":0.8,"syncFrequency":"1m"}`},
		{files.ControlPlane.Files, []File{{"/a", []byte{0, 255}, "0755", ""}, {"/b", []byte("0600"), "0600", ""}}},
		{mustParse(t, plain).ControlPlane.Taints == nil, true},
		{mustParse(t, withControlPlane(t, "taints: []")).ControlPlane.Taints == nil, false},
		{mustParse(t, withWorker(t, "upgradeRolloutStrategy: {rollingUpdate: {maxUnavailable: 2}}")).Workers[0].Rollout, Rollout{MaxUnavailable: 2}},
		{mustParse(t, edit(t, "    pods:", "    cniConfig: {cilium: {skipUpgrade: true}}\n    pods:")).CNI, CNINone},
		{mustParse(t, edit(t, "http://192.0.2.5/node.gz", image)).ControlPlane.OSImageURL, image},
		{mustParse(t, withSpec(t, "registryMirrorConfiguration: {endpoint: 'HTTP://Mirror/'}")).RegistryMirror, &RegistryMirror{Host: "mirror", Port: 80, PlainHTTP: true}},
	} {
		if diff := cmp.Diff(test.want, test.got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestMirrorReadsTheEnvironment(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	ca, path := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), filepath.Join(t.TempDir(), "ca.pem")
	t.Setenv("EKSA_REGISTRY_MIRROR_CA", path)
	t.Setenv("REGISTRY_USERNAME", "me")
	t.Setenv("REGISTRY_PASSWORD", " SECRET ")
	text := withSpec(t, `registryMirrorConfiguration: {endpoint: m, port: "8443", authenticate: true}`)
	checkOneFinding(t, text, "EKSA_REGISTRY_MIRROR_CA, whose file cannot be read")
	if err := os.WriteFile(path, ca, 0o600); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(&RegistryMirror{Host: "m", Port: 8443, CACert: string(ca), Username: "me", Password: " SECRET "}, mustParse(t, text).RegistryMirror); diff != "" {
		t.Error(diff)
	}
}

func TestWhatEKSAnywheresManualGivesWorksOrIsExplained(t *testing.T) {
	withCilium := func(fields string) string {
		return edit(t, "    pods:", "    cniConfig: {cilium: {"+fields+"}}\n    pods:")
	}
	withMirror := func(fields string) string {
		return withSpec(t, "registryMirrorConfiguration: {endpoint: 192.0.2.4, "+fields+"}")
	}
	for _, test := range []struct{ text, warning string }{
		{withCilium("routingMode: default"), ""},
		{withCilium("policyEnforcementMode: default, egressMasqueradeInterfaces: eth+"), ""},
		{withCilium("skipUpgrade: false"), ""},
		{withMirror(`port: 443, ociNamespaces: [{registry: public.ecr.aws, namespace: ""}]`), ""},
		{withMirror(`ociNamespaces: [{registry: 123456789012.dkr.ecr.us-west-2.amazonaws.com, namespace: curated-packages}]`), ""},
		{withMirror(`ociNamespaces: [{registry: "123456789012.dkr.ecr.*.amazonaws.com", namespace: curated-packages}]`), "is a pattern"},
		{withSpec(t, "proxyConfiguration: {httpProxy: '192.0.2.3:3218', httpsProxy: '192.0.2.3:3218', noProxy: [localhost, .example.com]}"), ""},
		{withWorker(t, "upgradeRolloutStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0}}"), ""},
		{withMachine(t, "templateRef: {}"), ""},
		{withMachine(t, "hostOSConfig: {ntpConfiguration: {servers: [192.0.2.1]}}"), "hostOSConfiguration"},
	} {
		_, findings := parse("c.yaml", test.text)
		if got := report(findings); findings.HasErrors() || (len(findings) == 0) != (test.warning == "") || !strings.Contains(got, test.warning) {
			t.Errorf("got %s, want the warning %q", got, test.warning)
		}
	}
}

func TestNoFileTakesThePlaceOfTheEncryptionKey(t *testing.T) {
	checkOneFinding(t, withMachine(t, "files: [{path: "+EncryptionPath+", content: a}]"), "where Ingot keeps the key")
}
