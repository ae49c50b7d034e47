package clusterfile

import (
	"encoding/pem"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func withHostOS(t *testing.T, settings string) string {
	return edit(t, "osFamily: ubuntu", "osFamily: bottlerocket\n  hostOSConfiguration: {"+settings+"}")
}

func TestBottlerocketSettingsAreRead(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	got, findings := parse("c.yaml", withHostOS(t, `ntpConfiguration: {servers: [Time.example]},
    certBundles: [{name: site_ca, data: `+strconv.Quote("# the site's CA\n"+ca)+`}],
    bottlerocketConfiguration: {
      kubernetes: {maxPods: 50, clusterDNSIPs: [10.96.0.10], cpuCFSQuota: false, eventRecordQPS: 0, kubeReserved: {cpu: 1}},
      kernel: {sysctlSettings: {vm.max_map_count: 262144}},
      boot: {bootKernelParameters: {console: [tty0, "ttyS1,115200n8"], quiet: []}}}`))
	if len(findings) > 0 {
		t.Fatal(report(findings))
	}
	want := HostOS{
		NTPServers: []string{"time.example"}, CertBundles: map[string]string{"site-ca": ca},
		BottlerocketKubelet: BottlerocketKubelet{
			MaxPods: 50, ClusterDNSIPs: []netip.Addr{netip.MustParseAddr("10.96.0.10")},
			CPUCFSQuota: new(false), EventRecordQPS: new(int32(0)), KubeReserved: map[string]string{"cpu": "1"},
		},
		Sysctls:          map[string]string{"vm.max_map_count": "262144"},
		KernelParameters: map[string][]string{"console": {"tty0", "ttyS1,115200n8"}, "quiet": {}},
	}
	if diff := cmp.Diff(want, got.ControlPlane.HostOS, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestFaultyBottlerocketSettings(t *testing.T) {
	configured := func(text string) string { return "bottlerocketConfiguration: {" + text + "}" }
	for settings, want := range map[string]string{
		`certBundles: [{name: a.b}]`:                                 "cannot name this bundle",
		`certBundles: [{name: a}, {name: a}]`:                        "cannot name this bundle",
		`certBundles: [{name: a, data: SECRET}]`:                     "must hold certificates",
		configured(`kubernetes: {maxPods: -1}`):                      "a whole number",
		configured(`kubernetes: {maxPod: 1}`):                        "did you mean maxPods?",
		configured(`kubernetes: {clusterDNSIPs: [dns]}`):             "a list of IP addresses",
		configured(`kubernetes: {evictionHard: 5}`):                  "name: value",
		configured(`kernel: {sysctlSettings: {../a: 1}}`):            "not the name of a sysctl",
		configured(`kernel: {sysctlSettings: {a.b: }}`):              "is missing",
		configured(`boot: {bootKernelParameters: {console: tty0}}`):  "must be a list",
		configured(`boot: {bootKernelParameters: {"a b": []}}`):      "only letters",
		configured(`boot: {bootKernelParameters: {a: ['say "b"']}}`): "no double quote",
	} {
		_, findings := parse("c.yaml", withHostOS(t, settings))
		if text := report(findings); !findings.HasErrors() || !strings.Contains(text, want) || strings.Contains(text, "SECRET") {
			t.Errorf("%s: want an error with %q, got:\n%s", settings, want, text)
		}
	}
}
