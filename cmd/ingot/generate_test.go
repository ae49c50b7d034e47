package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGeneratedClusterFileIsValid(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	status, text, notes := ingot(t, "generate", "clusterconfig", "edge", "-p", "tinkerbell", "-z", goodHardware)
	if status != 0 || !strings.Contains(notes, "its disk /dev/sda will be erased") {
		t.Fatalf("got status %d and\n%s", status, notes)
	}
	path := filepath.Join(home, "cluster.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if status, _, stderr := ingot(t, "validate", "-f", path, "-z", goodHardware); status != 0 {
		t.Errorf("%s%s", text, stderr)
	}
	if status, stdout, stderr := ingot(t, "generate", "ttc", "-f", path); status != 0 || !strings.Contains(stdout, filepath.Join(home, "node.img.zst")) {
		t.Errorf("got status %d and\n%s%s", status, stdout, stderr)
	}
}

func TestGenerateCommandLines(t *testing.T) {
	t.Setenv("HARDWARE_CSV", "")
	output := filepath.Join(t.TempDir(), "new", "hardware.yaml")
	for _, test := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"clusterconfig", "edge"}, 0, "note: edit spec.hardwareSelector"},
		{[]string{"clusterconfig", "My_Edge"}, exitUsage, "lower-case"},
		{[]string{"clusterconfig", "edge", "-p", "vsphere"}, exitUsage, "use tinkerbell"},
		{[]string{"hardware"}, exitUsage, "--hardware-csv"},
		{[]string{"hardware", "-z", goodHardware, "-o", output}, 0, "Wrote 2 machines to the file " + output},
		{[]string{"hardware", "-z", goodHardware, "--tinkerbell-bmc-hmac-secrets", "x"}, 0, "note: --tinkerbell-bmc-hmac-secrets is ignored"},
		{[]string{"tinkerbelltemplateconfig"}, exitUsage, "with -f"},
		{[]string{"tinkerbelltemplateconfig", "-f", goodCluster, "--tinkerbell-bootstrap-ip", "192.0.2.5"}, 0, "note: --tinkerbell-bootstrap-ip is ignored"},
		{[]string{"tinkerbelltemplateconfig", "-f", "testdata/cases/first-attempt/cluster.yaml"}, exitFailed, "the template must name an image"},
	} {
		status, stdout, stderr := ingot(t, append([]string{"generate"}, test.args...)...)
		if status != test.status || !strings.Contains(stderr, test.want) || status != 0 && stdout != "" {
			t.Errorf("%q: got status %d and\n%s%swant %d and %q", test.args, status, stdout, stderr, test.status, test.want)
		}
	}
}
