package clusterfile

import (
	"strings"
	"testing"
)

func TestEachFaultGetsOneFinding(t *testing.T) {
	inSpec := func(line string) string { return edit(t, "spec:\n", "spec:\n  "+line+"\n") }
	inNetwork := func(line string) string { return edit(t, "    pods:", "    "+line+"\n    pods:") }
	inControlPlane := func(line string) string { return edit(t, "count: 1", "count: 1\n    "+line) }
	inMachine := func(line string) string { return edit(t, "  osFamily", "  "+line+"\n  osFamily") }
	affinity := func(block string) string {
		return edit(t, "hardwareSelector:\n    type: cp", "hardwareAffinity: "+block)
	}
	image := func(url string) string { return edit(t, "http://192.0.2.5/node.gz", url) }
	key := func(text string) string { return edit(t, testKey+" ops@example.com", text) }
	workers := func(names ...string) string {
		return inSpec("workerNodeGroupConfigurations: [{machineGroupRef: {name: edge-cp}, " + strings.Join(names, "}, {machineGroupRef: {name: edge-cp}, ") + "}]")
	}
	for _, test := range []struct{ text, want string }{
		// The file and its documents.
		{"", "c.yaml: error: has no document of kind Cluster"},
		{"hostname,bmc_password\nedge,SECRET\n", "c.yaml:1: error: this is not a cluster file's YAML"},
		{plain + "---\nspec: {}\n", ":44: error: kind: is missing"},
		{edit(t, "kind: Cluster", "kind: Clutser"), ":2: error: kind \"Clutser\": is not a kind\n    fix: did you mean Cluster?"},
		{edit(t, "kind: Cluster", "kind: Ｃｌｕｓｔｅｒ"), "did you mean Cluster?"},
		{plain + "---\nkind: FluxConfg\n", "did you mean FluxConfig?"},
		{edit(t, "v1alpha1", "v1"), ":1: error: apiVersion"},
		{plain + "---\n" + strings.Split(plain, "---")[0], ":47: error: metadata.name \"edge\": repeats the Cluster on line 2"},
		{plain + "---" + strings.Replace(strings.Split(plain, "---")[2], "edge-cp", "old", 1), "warning: metadata.name \"old\": nothing in the Cluster refers"},
		{edit(t, "      name: edge-cp", "      name: edge-pc"), ":21: error: spec.controlPlaneConfiguration.machineGroupRef.name \"edge-pc\": names no TinkerbellMachineConfig in this file\n    fix: did you mean edge-cp?"},
		{edit(t, "    kind: TinkerbellDatacenterConfig", "    kind: VSphereDatacenterConfig"), ":8: error: spec.datacenterRef.kind"},

		// Syntax: the line is that of the slip, in whichever document.
		{edit(t, "    count: 1", "\tcount: 1"), ":16: error: this line is indented with a tab"},
		{edit(t, "    endpoint:", "   endpoint:"), ":17: error: this line is not valid YAML"},
		{edit(t, "  osFamily: ubuntu", "  osFamily ubuntu"), ":38: error: this line is not valid YAML"},
		{edit(t, "  osFamily: ubuntu", " osFamily: ubuntu"), ":38: error: this line is not valid YAML"},
		{edit(t, `"1.34"`, `"1.34`), ":6: error: a quote opens"},
		{edit(t, "ubuntu", "'ubuntu"), ":38: error: a quote opens"},
		{edit(t, "0.0/16]", "0.0/16"), ":12: error: a bracket opens"},
		{inSpec("licenseToken: *SECRET"), ":6: error: a value starts with *"},
		{inSpec("licenseToken: @SECRET"), ":6: error: a value starts with a character"},
		{edit(t, "ubuntu", "\x1b[1mubuntu"), ":38: error: this line has an invisible control character"},
		{edit(t, "count: 1", "count:\u00a01"), ":16: error: this line has a no-break space"},
		{"{\n\"kind\": \"Cluster\",\n\"spec\": @\n}\n", ":3: error: a value starts with a character"},
		{edit(t, `"1.34"`, "“1.34”"), "fix: replace the curly quotes"},

		// Fields.
		{edit(t, "kubernetesVersion", "kubernetsVersion"), ":6: error: spec.kubernetsVersion: is not a field\n    fix: did you mean kubernetesVersion?"},
		{edit(t, "sshAuthorizedKeys", "ssh_authorized_keys"), "did you mean sshAuthorizedKeys?"},
		{inSpec("licenceToken: \"\""), "did you mean licenseToken?"},
		{edit(t, "osImageURL", "osImageUrl"), "warning: spec.osImageUrl: is read as osImageURL"},
		{inSpec("token: SECRET"), ":6: error: spec.token: is not a field here"},
		{inMachine("numCPUs: 2"), ":38: warning: spec.numCPUs: is not a field here"},
		{inControlPlane("count: 3"), ":17: error: spec.controlPlaneConfiguration.count: is already set on line 16"},
		{edit(t, "[10.96.0.0/12]", "10.96.0.0/12"), "is a single value, but must be a list"},
		{edit(t, "host: ", "host:"), "endpoint: is a single value, but must be a block of fields"},

		// Values.
		{edit(t, "name: edge\n", "name: My_Edge\n", "spec:\n", "spec:\n  managementCluster: {name: edge}\n"), `:4: error: metadata.name "My_Edge"`},
		{edit(t, `"1.34"`, "1.34.2"), `fix: write "1.34"`},
		{edit(t, `"1.34"`, "latest"), `"latest": is not a Kubernetes version`},
		{edit(t, "count: 1", "count: 2"), `count "2": is even`},
		{edit(t, "count: 1", "count: 0"), "from 1 to"},
		{edit(t, "count: 1", "count: 99999999999999999999"), "from 1 to"},
		{edit(t, "192.0.2.180", ""), ":18: error: spec.controlPlaneConfiguration.endpoint.host: is missing"},
		{edit(t, "192.0.2.180", "<Endpoint IP>"), "is not an IPv4 address"},
		{edit(t, "192.0.2.190", "127.0.0.1"), `:28: error: spec.tinkerbellIP "127.0.0.1"`},
		{inControlPlane("certSans: [https://a.example]"), "certSans[0]"},
		{inControlPlane("labels: {node-role.kubernetes.io/edge: x}"), "keeps for itself"},
		{inSpec("externalEtcdConfiguration: {count: 3}"), "is not possible on bare metal"},
		{edit(t, "192.168.0.0/16", "192.168.0.0"), "is not a range"},
		{edit(t, "192.168.0.0/16", "192.168.0.0/16, 10.0.0.0/16"), "has several ranges"},
		{edit(t, "192.168.0.0/16", "192.168.0.0/24"), "cannot be split into a /24"},
		{edit(t, "192.168.0.0/16", "10.100.0.0/16"), "overlaps spec.clusterNetwork.pods.cidrBlocks 10.100.0.0/16"},
		{edit(t, "10.96.0.0/12", "10.96.0.0/30"), "too few addresses"},
		{inNetwork("cniConfig: {kindnetd: {}}"), "is not a pod network for bare metal"},
		{inNetwork("cniConfig: {cilium: {policyEnforcementMode: alwa}}"), "use default, always, never"},
		{inNetwork("cniConfig: {cilium: {policyEnforcementMode: always, helmValues: {a: b}}}"), "less safe"},
		{inNetwork("cniConfig: {cilium: {cniExclusive: false, helmValues: {a: b}}}"), "warning"},
		{inNetwork("cniConfig: {cilium: {routingMode: direct}}"), "ipv4NativeRoutingCIDR: is missing"},
		{inNetwork("cniConfig: {cilium: {ipv6NativeRoutingCIDR: 10.0.0.0/8}}"), "is not a range"},
		{inSpec("addOns: {install: [{name: a}]}"), "neither a chart nor a manifest"},
		{inSpec("addOns: {install: [{chart: testdata}]}"), "name: is missing"},
		{inSpec("addOns: {install: [{name: A, chart: testdata}]}"), "is not a name"},
		{inSpec("addOns: {install: [{name: a, chart: testdata}, {name: a, chart: testdata}]}"), "is also the name"},
		{inSpec("addOns: {install: [{name: a, chart: stable/absent}]}"), "give repository"},
		{inSpec("addOns: {install: [{name: a, chart: 'oci://r.example/app'}]}"), "version: is missing"},
		{inSpec("addOns: {install: [{name: a, chart: 'oci://r.example/app:1.0.0', version: 1.0.0}]}"), "with no login or tag"},
		{inSpec("addOns: {install: [{name: a, chart: a, repository: 'https://r.example', version: ^1.0}]}"), "is not one exact version"},
		{inSpec("addOns: {install: [{name: a, chart: a, repository: r.example, version: 1.0.0}]}"), "is not an http or https URL"},
		{inSpec("addOns: {install: [{name: a, chart: testdata, valuesFile: absent}]}"), "cannot be read"},
		{inSpec("addOns: {install: [{manifest: testdata, wait: true}]}"), "is for a chart"},
		{inSpec("addOns: {install: [{manifest: absent.yaml}]}"), "cannot be read"},
		{workers("name: a", "name: a"), "is also the name of the group"},
		{workers("name: a", "count: 1"), "[1].name: is missing"},
		{workers("count: -1"), "from 0 to"},

		// Machine configs.
		{edit(t, "\n    type: cp", " {}"), ":36: error: spec.hardwareSelector: is missing"},
		{edit(t, "\n    type: cp", " {type=cp}"), "as in type: cp"},
		{inMachine("hardwareAffinity: {required: []}"), "together with hardwareSelector"},
		{affinity("{required: [{labelSelector: {type: cp}}]}"), "error: spec.hardwareAffinity.required[0].labelSelector.type: is not a field here"},
		{affinity("{required: [{labelSelector: {matchExpressions: [{key: a, operator: Is}]}}]}"), "is not a label expression"},
		{affinity("{required: [{labelSelector: {}}], preferred: [{weight: 101, hardwareAffinityTerm: {labelSelector: {}}}]}"), "from 1 to 100"},
		{edit(t, "ubuntu", "ubunut"), "did you mean ubuntu?"},
		{inMachine("osImageURL: node.img"), "is also set for the whole datacenter on line 29"},
		{inMachine("templateRef: {name: edge}"), "warning: spec.templateRef.name \"edge\": names no TinkerbellTemplateConfig in this file, so the default"},
		{inMachine("hostOSConfiguration: {ntpConfiguration: {servers: [\"a b\"]}}"), "servers[0]"},
		{edit(t, "name: ops", "name: a b"), "is not a login name"},
		{key("ssh-rsa AAAA..."), `:42: error: spec.users[0].sshAuthorizedKeys[0] "ssh-rsa AAAA...": does not parse`},
		{key("SECRET"), "does not parse"},
		{key("|\n      -----BEGIN OPENSSH PRIVATE KEY-----\n      SECRET"), "is a private key"},
		{key("no-pty " + testKey), "has options"},
		{image("~/node.img"), "placeholder"},
		{image("s3://me:SECRET@bucket/node.gz"), `"bucket/node.gz": is not a URL that Ingot can fetch`},
		{image("me:SECRET@host/node.gz"), "does not start with http://"},
		{image("http://me:SECRET/x@host/node.gz"), `"http://host/node.gz"`},
		{image("ftp://host/node.gz?token=SECRET"), `"ftp://host/node.gz"`},
		{image("ftp://host/node.gz?token=a@SECRET"), "is not a URL"},
		{image("ftp://me:SECRET?x@host/node.gz"), "is not a URL"},
		{image("node.gz\n  hookImagesURLPath: http://me:SECRET@host/hook"), `:30: error: spec.hookImagesURLPath "http://host/hook"`},
	} {
		_, findings := parse("c.yaml", test.text)
		if got := report(findings); len(findings) != 1 || !strings.Contains(got, test.want) || strings.Contains(got, "SECRET") || findings[0].Fix == "" {
			t.Errorf("got:\n%swant one finding, with a fix, no secret and %q", got, test.want)
		}
	}
}

func TestOneFaultHidesNoOther(t *testing.T) {
	for name, test := range map[string]struct {
		changes []string
		lines   []string
	}{
		"syntax in two documents":    {[]string{`"1.34"`, `"1.34`, "osFamily:", "osFamily"}, []string{":6:", ":38:"}},
		"syntax between two values":  {[]string{"count: 1", "count: 2", "tinkerbellIP:", "tinkerbellIP", "ubuntu", "windows"}, []string{":16:", ":28:", ":38:"}},
		"value of a misspelt field":  {[]string{"count: 1", "cuont: 2"}, []string{"did you mean count", "is even"}},
		"behind misspelt references": {[]string{"    name: edge\n", "    name: egde\n", "edge-cp", "edge-pc", "192.0.2.190", "x", "ubuntu", "windows"}, []string{":9:", ":21:", ":28:", ":38:"}},
		"misspelt protection":        {[]string{"spec:\n", "spec:\n  etcdEncrytion: [{resources: [secrets]}]\n"}, []string{"did you mean etcdEncryption", "less safe"}},
	} {
		_, findings := parse("c.yaml", edit(t, test.changes...))
		for _, want := range test.lines {
			if got := report(findings); len(findings) != len(test.lines) || !strings.Contains(got, want) {
				t.Errorf("%s: got\n%swant %d findings, one with %q", name, got, len(test.lines), want)
			}
		}
	}
}
