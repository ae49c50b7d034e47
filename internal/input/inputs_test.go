package input

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

const head = "---\napiVersion: anywhere.eks.amazonaws.com/v1alpha1\n"

// group is a node count, and the line of a machine config that chooses its machines.
type group struct {
	count    int
	selector string
}

var controlPlane = group{1, "hardwareSelector: {type: cp}"}

func anyOf(types string) string {
	return "hardwareAffinity: {required: [{labelSelector: {matchExpressions: [{key: type, operator: In, values: [" + types + "]}]}}]}"
}

// clusterYAML returns a file in which the first group is the control plane.
func clusterYAML(groups ...group) string {
	text := head + fmt.Sprintf(`kind: Cluster
metadata: {name: edge}
spec:
  kubernetesVersion: "1.34"
  datacenterRef: {name: edge}
  clusterNetwork:
    pods: {cidrBlocks: [10.244.0.0/16]}
    services: {cidrBlocks: [10.96.0.0/12]}
  controlPlaneConfiguration: {count: %d, endpoint: {host: 192.0.2.180}, machineGroupRef: {name: m0}}
  workerNodeGroupConfigurations:
`, groups[0].count)
	for i, g := range groups[1:] {
		text += fmt.Sprintf("  - {name: md-%d, count: %d, machineGroupRef: {name: m%d}}\n", i, g.count, i+1)
	}
	text += head + "kind: TinkerbellDatacenterConfig\nmetadata: {name: edge}\nspec: {tinkerbellIP: 192.0.2.190, osImageURL: node.img}\n"
	for i, g := range groups {
		text += head + fmt.Sprintf(`kind: TinkerbellMachineConfig
metadata: {name: m%d}
spec:
  %s
  users: [{sshAuthorizedKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIF4bDEgCSl5M0RL5KdURjVIIZmjJeT+N2WD+FjyJRH+A]}]
`, i, g.selector)
	}
	return text
}

const header = "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,arch,bmc_ip,bmc_username,bmc_password\n"

// hardwareCSV returns a row for each cell of labels.
func hardwareCSV(labels ...string) string {
	text := header
	for i, cell := range labels {
		text += fmt.Sprintf("n-%d,02:00:00:00:00:%02x,192.0.2.%d,24,192.0.2.1,192.0.2.2,%s,/dev/sda,,,,\n", i, i, 11+i, cell)
	}
	return text
}

func writeFiles(t testing.TB, yaml, csv string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"c.yaml": yaml, "h.csv": csv} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// expect loads both files, and wants one finding for each of want.
func expect(t *testing.T, yaml, csv string, want ...string) {
	t.Helper()
	writeFiles(t, yaml, csv)
	_, findings := Load("c.yaml", "h.csv", Options{})
	got := fmt.Sprint(findings)
	if len(findings) != len(want) || slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(got, text) }) {
		t.Errorf("got  %s\nwant %q", got, want)
	}
}

func TestAddressPlan(t *testing.T) {
	for name, test := range map[string]struct{ changes, want []string }{
		"sound":                  {},
		"endpoint elsewhere":     {[]string{"192.0.2.180", "198.51.100.9"}, []string{`c.yaml:11: error: spec.controlPlaneConfiguration.endpoint.host "198.51.100.9": is outside the subnet 192.0.2.0/24 of the control plane machine at h.csv:2`}},
		"endpoint is a node":     {[]string{"192.0.2.180", "192.0.2.12"}, []string{"is the ip_address of the machine at h.csv:3"}},
		"endpoint is the router": {[]string{"192.0.2.180", "192.0.2.1"}, []string{"is the gateway"}},
		"endpoint is DNS":        {[]string{"192.0.2.180", "192.0.2.2"}, []string{"is the nameserver"}},
		"endpoint is broadcast":  {[]string{"192.0.2.180", "192.0.2.255"}, []string{"first or last address"}},
		"endpoint is a BMC":      {[]string{"spare,/dev/sda,,,,", "spare,/dev/sda,,192.0.2.180,admin,Pw!1"}, []string{"is the bmc_ip of the machine at h.csv:3"}},
		"endpoint twice":         {[]string{"192.0.2.190", "192.0.2.180"}, []string{"is also spec.controlPlaneConfiguration.endpoint.host"}},
		"tinkerbellIP elsewhere": {[]string{"192.0.2.190", "198.51.100.9"}, []string{`warning: spec.tinkerbellIP "198.51.100.9": is outside`}},
		"tinkerbellIP is a node": {[]string{"192.0.2.190", "192.0.2.11"}, []string{`error: spec.tinkerbellIP "192.0.2.11": is the ip_address`}},
		"pods cover the nodes":   {[]string{"10.244.0.0/16", "192.0.0.0/16"}, []string{`pods.cidrBlocks "192.0.0.0/16": overlaps the subnet 192.0.2.0/24 that ip_address and netmask give at h.csv:2`}},
		"services in the subnet": {[]string{"10.96.0.0/12", "192.0.2.64/26"}, []string{"such as 10.245.0.0/16"}},
		"pods hide DNS":          {[]string{",192.0.2.2,", ",10.244.0.53,"}, []string{"holds the nameserver 10.244.0.53"}},
		"pods hold the endpoint": {[]string{"192.0.2.180", "10.244.0.9"}, []string{"is outside", "holds spec.controlPlaneConfiguration.endpoint.host 10.244.0.9"}},
		"a balancer elsewhere":   {[]string{"192.0.2.180}", "198.51.100.9}, skipLoadBalancerDeployment: true"}, nil},
		"unused row elsewhere":   {[]string{"192.0.2.12,24,192.0.2.1", "10.244.0.12,24,10.244.0.1"}, nil},
		"with a bad selector":    {[]string{"{type: cp}", "{type: none}", "192.0.2.180", "198.51.100.9", "10.244.0.0", "192.0.0.0"}, []string{"matches 0 machines", "is outside", "overlaps"}},
	} {
		t.Run(name, func(t *testing.T) {
			change := strings.NewReplacer(test.changes...).Replace
			expect(t, change(clusterYAML(controlPlane)), change(hardwareCSV("type=cp", "type=spare")), test.want...)
		})
	}
	t.Run("too few pod subnets", func(t *testing.T) {
		yaml := strings.Replace(clusterYAML(controlPlane, group{2, anyOf("w")}), "10.244.0.0/16", "10.244.0.0/23", 1)
		expect(t, yaml, hardwareCSV("type=cp", "type=w", "type=w"), "has room for 2 nodes at a /24 each, and the cluster has 3")
	})
}

func TestSelectorsAndCounts(t *testing.T) {
	for name, test := range map[string]struct {
		workers      []group
		labels, want []string
	}{
		"other case":       {nil, []string{"type=CP"}, []string{"labels must match exactly, and h.csv:2 has type=CP"}},
		"misspelt key":     {nil, []string{"rack=a", "tpye=cp"}, []string{"h.csv:3 has tpye=cp"}},
		"nothing near":     {nil, []string{"role=master"}, []string{"other rows have role=master"}},
		"no labels":        {nil, []string{""}, []string{`spec.hardwareSelector "type=cp": matches 0 machines in h.csv`}},
		"faulty labels":    {nil, []string{"cp"}, []string{"is not a key=value pair"}},
		"shared selector":  {[]group{{2, controlPlane.selector}}, []string{"type=cp", "type=cp", "type=w"}, []string{"matches 2 machines in h.csv, and the cluster needs 1 for control-plane and 2 for md-0"}},
		"shared and ample": {[]group{{2, controlPlane.selector}}, []string{"type=cp", "type=cp", "type=cp"}, nil},
		"two worker pools": {[]group{{1, anyOf("w")}, {1, anyOf("w")}}, []string{"type=cp", "type=w"}, []string{"needs 1 for md-0 and 1 for md-1"}},
		"nested pools":     {[]group{{2, anyOf("cp, w")}}, []string{"type=cp", "type=w"}, []string{"needs 1 for control-plane and 2 for md-0"}},
		"crossing pools":   {[]group{{2, anyOf("a, b")}, {2, anyOf("b, c")}}, []string{"type=cp", "type=a", "type=b", "type=c"}, []string{"need 5 machines in all, and their selectors match 4"}},
		"overlap":          {[]group{{1, anyOf("cp, w")}}, []string{"type=cp", "type=w"}, []string{"warning: spec.hardwareAffinity: shares the machine at h.csv:2 with control-plane"}},
		"group of none":    {[]group{{0, anyOf("w")}}, []string{"type=cp"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, clusterYAML(append([]group{controlPlane}, test.workers...)...), hardwareCSV(test.labels...), test.want...)
		})
	}
}

func TestWhatCreateCannotDoStopsOnlyCreate(t *testing.T) {
	for want, changes := range map[string][]string{
		"past its end of life":    {"1.34", "1.30"},
		"is newer":                {"1.34", "1.99"},
		"that another manages":    {"  datacenterRef", "  managementCluster: {name: hub}\n  datacenterRef"},
		"needs a node image":      {", osImageURL: node.img", ""},
		"all nodes on one subnet": {"count: 0", "count: 1", "192.0.2.14,24,192.0.2.1", "198.51.100.14,24,198.51.100.1"},
	} {
		change := strings.NewReplacer(changes...).Replace
		writeFiles(t, change(clusterYAML(controlPlane, group{0, anyOf("w")})), change(hardwareCSV("type=cp", "type=cp", "type=cp", "type=w")))
		for creating, severity := range map[bool]finding.Severity{false: finding.Warning, true: finding.Error} {
			_, findings := Load("c.yaml", "h.csv", Options{Creating: creating})
			if len(findings) != 1 || findings[0].Severity != severity || !strings.Contains(findings[0].Problem, want) {
				t.Errorf("got %v, want one %s with %q", findings, severity, want)
			}
		}
	}
}

func TestKnownMachinesCountBesideNewRows(t *testing.T) {
	writeFiles(t, clusterYAML(controlPlane, group{2, anyOf("w")}), hardwareCSV("type=cp", "type=w"))
	earlier, _ := Load("", "h.csv", Options{})
	options := Options{Known: earlier.Machines}
	for i := range earlier.Machines {
		earlier.Machines[i].Line = 0
		options.Stored = append(options.Stored, Stored{Machine: earlier.Machines[i], Ours: true})
	}
	const row = "%s,02:00:00:00:00:%s,192.0.2.%d,24,192.0.2.1,192.0.2.2,type=w,/dev/sda,,,,\n"
	for csv, want := range map[string]string{
		fmt.Sprintf(row, "new", "77", 77): "[]",
		fmt.Sprintf(row, "n-1", "01", 12): "matches 1 machine in the state and h.csv",
		fmt.Sprintf(row, "new", "01", 77): `h.csv:2: error: mac "02:00:00:00:00:01": is also that of n-1`,
		fmt.Sprintf(row, "new", "77", 11): `ip_address "192.0.2.11": is also that of n-0`,
	} {
		writeFiles(t, clusterYAML(controlPlane, group{2, anyOf("w")}), header+csv)
		loaded, findings := Load("c.yaml", "h.csv", options)
		if !strings.Contains(fmt.Sprint(findings), want) || len(loaded.Rows()) != 1 {
			t.Errorf("%s gave %d rows and %v, want one and %q", csv, len(loaded.Rows()), findings, want)
		}
	}
}

func TestARowCannotStandForAnotherStoredMachine(t *testing.T) {
	writeFiles(t, clusterYAML(controlPlane), hardwareCSV("type=cp", "type=cp"))
	alone, _ := Load("", "h.csv", Options{})
	same := alone.Machines[0]
	renamed, namesake := same, same
	renamed.Hostname, namesake.MAC = "old", []byte{2, 0, 0, 0, 0, 0x77}
	for _, test := range []struct {
		stored Stored
		want   string
		rows   int
	}{
		{Stored{Machine: same}, "[]", 2},
		{Stored{Machine: same, Owner: "core-x"}, `warning: hostname "n-0": is left out, since another cluster has it`, 1},
		{Stored{Machine: namesake}, `error: hostname "n-0": is the name of another machine`, 2},
		{Stored{Machine: namesake, Owner: "core-x"}, `error: hostname "n-0": is the name of another machine`, 2},
		{Stored{Machine: namesake, Ours: true}, "[]", 2},
		{Stored{Machine: renamed, Owner: "core-x"}, `error: mac "02:00:00:00:00:00": is also that of old`, 2},
	} {
		loaded, findings := Load("c.yaml", "h.csv", Options{Stored: []Stored{test.stored}})
		if !strings.Contains(fmt.Sprint(findings), test.want) || len(loaded.Rows()) != test.rows {
			t.Errorf("%+v: got %d rows and %v, want %d and %q", test.stored, len(loaded.Rows()), findings, test.rows, test.want)
		}
	}
}

func TestCNIFlagOverridesTheFile(t *testing.T) {
	writeFiles(t, strings.Replace(clusterYAML(controlPlane), "    pods:", "    cni: cilium\n    pods:", 1), hardwareCSV("type=cp"))
	if got, findings := Load("c.yaml", "h.csv", Options{Flags: clusterfile.Choices{CNI: clusterfile.CNIBridge}, Creating: true}); len(findings) != 0 || got.Cluster.CNI != clusterfile.CNIBridge {
		t.Errorf("got %s and %v", got.Cluster.CNI, findings)
	}
}

func TestEitherFileIsCheckedWithoutTheOther(t *testing.T) {
	writeFiles(t, strings.Replace(clusterYAML(controlPlane), "count: 1", "count: 2", 1), hardwareCSV("cp"))
	for paths, want := range map[[2]string]int{{"c.yaml", ""}: 1, {"", "h.csv"}: 1, {"c.yaml", "absent"}: 2, {"absent", "h.csv"}: 2, {"h.csv", "c.yaml"}: 2} {
		if _, findings := Load(paths[0], paths[1], Options{}); len(findings) != want || findings.Count(finding.Error) != want {
			t.Errorf("%q: got %v, want %d errors", paths, findings, want)
		}
	}
}

func TestCandidatesComeByWeightThenName(t *testing.T) {
	prefer := strings.TrimSuffix(anyOf("cp"), "}") + ", preferred: [{weight: 5, hardwareAffinityTerm: {labelSelector: {matchLabels: {disk: fast}}}}]}"
	writeFiles(t, clusterYAML(group{1, prefer}), strings.Replace(hardwareCSV("type=cp", "disk=fast", "type=cp", "type=cp|disk=fast"), "n-0", "z-0", 1))
	loaded, _ := Load("c.yaml", "h.csv", Options{})
	var got []string
	for _, m := range Candidates(Install{Group: loaded.Cluster.ControlPlane.NodeGroup}, loaded.Machines) {
		got = append(got, m.Hostname)
	}
	if want := []string{"n-3", "n-2", "z-0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// writeFleet writes many rows, each with a label of its own, and one group too large for them.
func writeFleet(t testing.TB, rows int) {
	var csv strings.Builder
	csv.WriteString(hardwareCSV("type=cp"))
	for i := range rows - 1 {
		fmt.Fprintf(&csv, "w-%d,02:00:01:%02x:%02x:%02x,172.%d.%d.%d,24,172.%[5]d.%[6]d.1,192.0.2.2,type=w|id=%[1]d,/dev/sda,,,,\n",
			i, i>>16, i>>8&255, i&255, 16+i/200/250, i/200%250, i%200+2)
	}
	writeFiles(t, strings.Replace(clusterYAML(controlPlane, group{rows / 2, anyOf("w")}, group{rows / 2, anyOf("w")}), "10.244.0.0/16", "20.0.0.0/8", 1), csv.String())
}

func TestCountsAtTheRowLimit(t *testing.T) {
	writeFleet(t, 100_000)
	loaded, findings := Load("c.yaml", "h.csv", Options{})
	if want := "matches 99999 machines in h.csv, and the cluster needs 50000 for md-0 and 50000 for md-1"; len(loaded.Machines) != 100_000 || !strings.Contains(fmt.Sprint(findings), want) {
		t.Errorf("got %d machines and %v", len(loaded.Machines), findings)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, rows := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			writeFleet(b, rows)
			for b.Loop() {
				Load("c.yaml", "h.csv", Options{})
			}
		})
	}
}
