package clusterfile

import (
	_ "embed"
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/base/finding"
)

var (
	//go:embed testdata/plain.yaml
	plain string
	//go:embed testdata/every-field.yaml
	everyField string
)

const testKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIF4bDEgCSl5M0RL5KdURjVIIZmjJeT+N2WD+FjyJRH+A"

// edit returns plain with the first of each old text replaced, given as old, new, old, new...
func edit(t *testing.T, changes ...string) string {
	t.Helper()
	text := plain
	for i := 0; i < len(changes); i += 2 {
		if !strings.Contains(text, changes[i]) {
			t.Fatalf("the file has no %q", changes[i])
		}
		text = strings.Replace(text, changes[i], changes[i+1], 1)
	}
	return text
}

func report(findings finding.List) string {
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintln(&text, f)
	}
	return text.String()
}

func diffClusters(want, got *Cluster) string {
	return cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{}), cmpopts.IgnoreTypes(finding.Place{}, &Attachments{}),
		cmpopts.IgnoreUnexported(Cluster{}, Steps{}))
}

func TestEveryUpstreamFieldIsReadOrReportedOnce(t *testing.T) {
	got, findings := parse("c.yaml", everyField)

	reported := map[int]string{}
	for _, f := range findings {
		reported[f.Line] += f.Severity.String()
		name := f.Field[strings.LastIndex(f.Field, ".")+1:]
		if line := strings.Split(everyField, "\n")[f.Line-1]; !strings.Contains(line, name+":") || f.Fix == "" {
			t.Errorf("%v\nhas no fix, or names no field of %q", f, line)
		}
	}
	mark := regexp.MustCompile(`# (warning|error)$`)
	for i, line := range strings.Split(everyField, "\n") {
		if want := strings.TrimPrefix(mark.FindString(line), "# "); reported[i+1] != want {
			t.Errorf("line %d, %s: got %q, want %q", i+1, line, reported[i+1], want)
		}
	}
	if strings.Contains(report(findings), "SECRET") {
		t.Errorf("a secret is shown:\n%s", report(findings))
	}

	type term = infrav1.HardwareAffinityTerm
	type expressions = []metav1.LabelSelectorRequirement
	worker := NodeGroup{
		Name: "md-0", Count: 2, Labels: map[string]string{"tier": "web"}, OSImageURL: "/srv/worker.gz", Users: []User{{Name: "ec2-user"}},
		Taints: []corev1.Taint{{Key: "web", Effect: "PreferNoSchedule"}}, Kubelet: []byte(`{"tlsMinVersion":"VersionTLS13"}`), Rollout: Rollout{MaxSurge: 1},
		Affinity: &infrav1.HardwareAffinity{
			Required: []term{{LabelSelector: metav1.LabelSelector{
				MatchLabels:      map[string]string{"type": "worker"},
				MatchExpressions: expressions{{Key: "rack", Operator: "NotIn", Values: []string{"b"}}},
			}}},
			Preferred: []infrav1.WeightedHardwareAffinityTerm{{
				Weight: 50, HardwareAffinityTerm: term{LabelSelector: metav1.LabelSelector{MatchExpressions: expressions{{Key: "gpu", Operator: "Exists"}}}},
			}},
		},
	}
	spare := worker
	spare.Name, spare.Count, spare.Labels, spare.Taints, spare.Kubelet = "spare", 0, nil, []corev1.Taint{}, nil
	want := &Cluster{
		Name: "edge", KubernetesVersion: "1.30", ManagementCluster: "hub", NodeCIDRMaskSize: 26,
		AddOns: AddOns{CNI: CNICilium, Cilium: Cilium{
			PolicyEnforcementMode: "always", EgressMasqueradeInterfaces: "eth0", DirectRouting: true, SharesCNIFolder: true,
			IPv4NativeRoutingCIDR: netip.MustParsePrefix("10.0.0.0/8"), IPv6NativeRoutingCIDR: netip.MustParsePrefix("2001:db8::/32"),
		}},
		PodCIDR: netip.MustParsePrefix("10.244.0.0/16"), ServiceCIDR: netip.MustParsePrefix("10.96.0.0/12"),
		TinkerbellIP: netip.MustParseAddr("192.0.2.190"), HookImagesURL: "http://192.0.2.5/hook",
		ResolvConf: "/run/resolv.conf", SkipServiceLoadBalancer: true, ISOBoot: true,
		Proxy:          &Proxy{HTTP: "http://me:SECRET@192.0.2.3:3128", HTTPS: "http://192.0.2.3:3128", NoProxy: []string{"a"}},
		RegistryMirror: &RegistryMirror{Host: "192.0.2.4", Port: 443, InsecureSkipVerify: true, Namespaces: []OCINamespace{{"docker.io", "hub"}}},
		ControlPlane: ControlPlane{
			SkipLoadBalancer: true, APIServerExtraArgs: map[string]string{"oidc-ca-file": "SECRET", "oidc-client-id": "SECRET", "oidc-issuer-url": "https://sso.example.com"},
			AuditPolicy: "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]",
			Endpoint:    netip.MustParseAddr("192.0.2.180"), CertSANs: []string{"api.example.com", "192.0.2.9"},
			NodeGroup: NodeGroup{
				Name: "control-plane", Count: 3, Labels: map[string]string{"topology.kubernetes.io/zone": "a"},
				Affinity: &infrav1.HardwareAffinity{Required: []term{{LabelSelector: metav1.LabelSelector{MatchLabels: map[string]string{"type": "cp"}}}}},
				OSFamily: RedHat, OSImageURL: "http://me:SECRET@192.0.2.5/cp.gz", Template: "mine",
				Taints: []corev1.Taint{{Key: "only", Value: "control", Effect: "NoSchedule"}}, Kubelet: []byte(`{"maxPods":50}`),
				Files:              []File{{Path: "/etc/token", Content: []byte("SECRET"), Permissions: "0600", Owner: "ec2-user:adm"}},
				PreKubeadmCommands: []string{"echo SECRET"}, PostKubeadmCommands: []string{"date"},
				Steps: &Steps{Version: "0.1", Tasks: []Task{{Worker: "{{.device_1}}", Actions: []Action{
					{Name: "write a file", Image: "writefile", Environment: map[string]string{"CONTENTS": "---\ntoken: SECRET\n"}},
				}}}},
				Users: []User{{"ec2-user", []string{testKey}}}, HostOS: HostOS{NTPServers: []string{"time.example.com"}},
			},
		},
		Workers: []NodeGroup{worker, spare},
	}
	if diff := diffClusters(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestFormsOfOneFile(t *testing.T) {
	want, _ := parse("c.yaml", plain)
	for name, text := range map[string]string{
		"plain":              plain,
		"markers all round":  "---\n" + plain + "...\n--- # the end\n",
		"directive":          "%YAML 1.2\n---\n" + plain,
		"markdown fence":     "```yaml\n" + plain + "```\n",
		"bare version":       edit(t, `"1.34"`, "1.34"),
		"version with v":     edit(t, `"1.34"`, "v1.34"),
		"count in quotes":    edit(t, "count: 1", `count: "1"`),
		"count left out":     edit(t, "    count: 1\n", ""),
		"ranges left out":    edit(t, "[192.168.0.0/16]", "[]", "    services:\n      cidrBlocks: [10.96.0.0/12]\n", ""),
		"endpoint with port": edit(t, "192.0.2.180", "192.0.2.180:6443"),
		"manages itself":     edit(t, "spec:\n", "spec:\n  managementCluster: {name: edge}\n"),
		"no workers":         edit(t, "spec:\n", "spec:\n  workerNodeGroupConfigurations:\n"),
		"empty templateRef":  edit(t, "  osFamily", "  templateRef: {}\n  osFamily"),
		"blank templateRef":  edit(t, "  osFamily", "  templateRef: {kind: TinkerbellTemplateConfig, name: \"\"}\n  osFamily"),
		"alias":              edit(t, "name: edge\n", "name: &name edge\n", "    name: edge\n", "    name: *name\n"),
		"merge":              edit(t, "  osFamily: ubuntu", "  <<: {osFamily: ubuntu, users: []}"),
		"family in capitals": edit(t, "ubuntu", "Ubuntu"),
		"image on the group": edit(t, "  osImageURL: http://192.0.2.5/node.gz\n", "", "  osFamily", "  osImageURL: HTTP://192.0.2.5/node.gz\n  osFamily"),
		"folded key":         edit(t, "- ssh-ed25519 ", "- ssh-ed25519\n      "),
	} {
		got, findings := parse("c.yaml", text)
		if diff := diffClusters(want, got); diff != "" || len(findings) != 0 {
			t.Errorf("%s (-want +got):\n%s%s", name, diff, report(findings))
		}
	}
}

func TestImagePathStartsAtTheFilesFolder(t *testing.T) {
	dir := t.TempDir()
	got, _ := parse(filepath.Join(dir, "c.yaml"), edit(t, "http://192.0.2.5/node.gz", "images/my node.img"))
	if want := filepath.Join(dir, "images", "my node.img"); got.ControlPlane.OSImageURL != want {
		t.Errorf("got %q, want %q", got.ControlPlane.OSImageURL, want)
	}
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	const group = "  - machineGroupRef: {name: edge-cp}\n"
	for _, test := range []struct{ text, want string }{
		{bomb, "100,000 keys and values"},
		{"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a, ", 100) + "]", "8 MiB"},
		{"a: &a [*a]", "64 levels"},
		{strings.Repeat("[", 100) + strings.Repeat("]", 100), "64 levels"},
		{strings.Repeat("[", 500_000), "64 levels"},
		{strings.Repeat("---\n", 2000), "1,000 documents"},
		{edit(t, "spec:\n", "spec:\n  workerNodeGroupConfigurations:\n"+strings.Repeat(group, 101)), "100 groups"},
		{edit(t, "  hardwareSelector:\n    type: cp", "  hardwareAffinity:\n    required:"+strings.Repeat("\n    - labelSelector: {}", 501)), "500 selector terms"},
	} {
		if _, findings := parse("c.yaml", test.text); len(findings) != 1 || !findings.HasErrors() || !strings.Contains(report(findings), "limit of "+test.want) {
			t.Errorf("got\n%.500swant the limit of %s", report(findings), test.want)
		}
	}
}
