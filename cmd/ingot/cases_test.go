package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/finding"
)

const (
	goodCluster  = "testdata/cases/good/cluster.yaml"
	goodHardware = "testdata/cases/good/hardware.csv"
)

// csvCases returns the files whose names start with prefix.
func csvCases(t *testing.T, prefix string) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/cases/csv/" + prefix + "*.csv")
	if err != nil || len(paths) == 0 {
		t.Fatalf("got the cases %q, %v", paths, err)
	}
	return paths
}

func TestGoodCaseIsValid(t *testing.T) {
	status, stdout, stderr := ingot(t, "validate", "-f", goodCluster, "--hardware-csv", goodHardware)
	if want := "Valid: cluster edge, Kubernetes 1.34, 1 node, API at 192.0.2.180; 2 machines listed.\n"; status != 0 || stdout != want {
		t.Errorf("got status %d and %q, want %q\n%s", status, stdout, want, stderr)
	}
}

func TestFirstAttemptIsExplainedInOneRun(t *testing.T) {
	t.Chdir("testdata/cases/first-attempt")
	args := []string{"validate", "-f", "cluster.yaml", "--hardware-csv", "hardware.csv"}
	textStatus, textOut, text := ingot(t, args...)
	status, stdout, stderr := ingot(t, append(args, "-o", "json")...)
	var report struct {
		Valid    bool
		Errors   int
		Findings finding.List
	}
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || report.Valid || report.Errors != 4 || status != 1 || textStatus != 1 || textOut+stderr != "" {
		t.Fatalf("got statuses %d and %d, %v and\n%s%s%s", textStatus, status, err, textOut, stdout, stderr)
	}
	// Problem and Fix are parts of the real ones.
	for _, want := range []finding.Finding{
		{File: "hardware.csv", Line: 2, Value: "/dev/sda2", Problem: "partition", Fix: "/dev/sda,"},
		{File: "hardware.csv", Line: 2, Value: "127.0.0.53", Problem: "loopback", Fix: "resolvectl dns"},
		{File: "cluster.yaml", Line: 20, Value: "198.51.100.180", Problem: "outside the subnet 192.0.2.0/24", Fix: "free address in 192.0.2.0/24"},
		{File: "cluster.yaml", Line: 30, Value: "198.51.100.190", Problem: "outside the subnet", Fix: "DHCP relay", Severity: finding.Warning},
		{File: "cluster.yaml", Line: 45, Value: "ssh-rsa AAAA...", Problem: "does not parse", Fix: "whole public key"},
		{File: "cluster.yaml", Line: 6, Value: "1.24", Problem: "end of life", Fix: "use a version from 1.", Severity: finding.Warning},
		{File: "cluster.yaml", Line: 40, Value: "bottlerocket", Problem: "1.28", Fix: "use a version from 1.", Severity: finding.Warning},
	} {
		if !slices.ContainsFunc(report.Findings, func(f finding.Finding) bool {
			return f.File == want.File && f.Line == want.Line && f.Value == want.Value && f.Severity == want.Severity &&
				strings.Contains(f.Problem, want.Problem) && strings.Contains(f.Fix, want.Fix) && strings.Contains(text, f.String())
		}) {
			t.Errorf("want, in both formats:\n%v\ngot:\n%s", want, text)
		}
	}
}

func TestSameCasesGiveTheSameObjects(t *testing.T) {
	_, want, _ := ingot(t, "generate", "hardware", "-z", goodHardware)
	// The passwords, in base64, are `pa,ss "1"` and pässwörd.
	for _, part := range []string{"mac: 02:00:5e:10:00:0b", "netmask: 255.255.255.0", "password: cGEsc3MgIjEi\n", "password: cMOkc3N3w7ZyZA==\n"} {
		if !strings.Contains(want, part) {
			t.Fatalf("no %q in\n%s", part, want)
		}
	}
	for _, path := range csvCases(t, "same-") {
		if status, got, stderr := ingot(t, "generate", "hardware", "-z", path); status != 0 || got != want {
			t.Errorf("%s: got status %d and\n%s%s", path, status, got, stderr)
		}
	}
}

func TestBadCasesNameTheirFaults(t *testing.T) {
	wants := map[string][]string{
		"bad-duplicate-mac.csv":      {"lines 2 and 3", "02-00-5E-10-00-0A", "both are 02:00:5e:10:00:0a"},
		"bad-partition.csv":          {".csv:3:", "/dev/nvme0n1p1", "fix: use /dev/nvme0n1,"},
		"bad-gateway-off-subnet.csv": {".csv:3:", "198.51.100.1", "192.0.2.0/24"},
		"bad-comma-in-labels.csv":    {".csv:3:", "extra cell", "vertical bar"},
		"bad-three-faults.csv":       {"edge_01", "255.0.255.0", "192.0.2.300"},
	}
	for _, path := range csvCases(t, "bad-") {
		want := wants[filepath.Base(path)]
		if source, err := os.ReadFile(path); err != nil || want == nil || !strings.Contains(string(source), "pässwörd") {
			t.Fatalf("%s has no expectation, or not the password that is looked for: %v", path, err)
		}
		for _, verb := range [][]string{{"generate", "hardware"}, {"generate", "clusterconfig", "edge"}, {"validate"}} {
			status, stdout, stderr := ingot(t, append(verb, "-z", path)...)
			missing := slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(stderr, part) })
			if status != 1 || stdout != "" || missing || strings.Contains(stderr, "pa,ss") || strings.Contains(stderr, "pässwörd") {
				t.Errorf("%s %s: got status %d, %q and\n%swant %q and no password", verb, path, status, stdout, stderr, want)
			}
		}
	}
}

func TestTemplateCasesNameTheirFaults(t *testing.T) {
	t.Chdir("testdata/cases/templates")
	for file, want := range map[string][]string{
		"other-disk.yaml":         {"other-disk.yaml:22:", "/dev/sda", "/dev/nvme0n1"},
		"image-to-partition.yaml": {"image-to-partition.yaml:43:", "/dev/nvme0n1p2 is a partition", "fix: use /dev/nvme0n1\n"},
		"misspelt-data.yaml":      {"misspelt-data.yaml:43:", "did you mean Disks?"},
		"step-after-reboot.yaml":  {"step-after-reboot.yaml:46:", `"motd"`},
		// Only doctor looks at the network.
		"dead-image-url.yaml": nil,
	} {
		status, _, stderr := ingot(t, "validate", "-f", file, "-z", "hardware.csv")
		missing := slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(stderr, part) })
		if faults := min(len(want), 1); status != faults || strings.Count(stderr, "error: ") != faults || missing {
			t.Errorf("%s: got status %d and\n%swant %q", file, status, stderr, want)
		}
	}
}
