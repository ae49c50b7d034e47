package main

import (
	"strings"
	"testing"
)

func TestValidateCommandLines(t *testing.T) {
	t.Setenv("HARDWARE_CSV", "")
	for _, test := range []struct {
		args   []string
		status int
		want   string
	}{
		{nil, exitUsage, "nothing to check"},
		{[]string{"-f", goodCluster, "-o", "yaml"}, exitUsage, "use text or json"},
		{[]string{"-f", goodCluster, "--cni", "calico"}, exitUsage, "use bridge, cilium or none"},
		{[]string{"-f", "absent.yaml"}, exitFailed, "absent.yaml: error: cannot be read"},
		{[]string{"-f", goodHardware, "-z", goodCluster}, exitFailed, "give the cluster file with -f"},
		{[]string{"-f", goodCluster}, 0, "add --hardware-csv"},
		{[]string{"-z", goodHardware}, 0, "Valid: 2 machines listed."},
		{[]string{"-f", goodCluster, "--cni", "bridge", "-o", "json"}, 0, `"findings": []`},
	} {
		if status, stdout, stderr := ingot(t, append([]string{"validate"}, test.args...)...); status != test.status || !strings.Contains(stdout+stderr, test.want) {
			t.Errorf("%q: got status %d and\n%s%swant %d and %q", test.args, status, stdout, stderr, test.status, test.want)
		}
	}
}

func TestValidateTakesTheMachinesFromTheEnvironment(t *testing.T) {
	t.Setenv("HARDWARE_CSV", goodHardware)
	if status, stdout, stderr := ingot(t, "validate"); status != 0 || !strings.Contains(stdout, "2 machines") {
		t.Errorf("got status %d and\n%s%s", status, stdout, stderr)
	}
}
