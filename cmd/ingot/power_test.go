package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPowerSaysWhatItLacks(t *testing.T) {
	t.Chdir(t.TempDir())
	const rows = "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk\nedge-01,02:00:5e:10:00:01,192.0.2.11,24,192.0.2.1,192.0.2.1,type=cp,/dev/sda\n"
	if err := os.WriteFile("h.csv", []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
	for commandLine, want := range map[string]string{
		"power on edge-01 -z h.csv":         "edge-01 has no BMC: use its power button",
		"power off edge-02 -z h.csv":        `h.csv has no machine "edge-02"`,
		"power status edge-01":              "--hardware-csv needs no state",
		"power cycle edge-01 --state-dir .": "not a state folder",
	} {
		if status, stdout, stderr := ingot(t, strings.Fields(commandLine)...); status != exitFailed || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: got status %d, output %q and error %q; want status 1 and %q", commandLine, status, stdout, stderr, want)
		}
	}
	if left, err := filepath.Glob("*"); len(left) != 1 {
		t.Errorf("got %v and %v, want only the file", left, err)
	}
}
