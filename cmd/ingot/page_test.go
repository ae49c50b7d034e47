package main

import (
	"strings"
	"testing"
)

func TestThePageListensOnLoopbackOnly(t *testing.T) {
	for text, want := range map[string]string{"localhost:7180": "127.0.0.1:7180", "127.0.0.2:0": "127.0.0.2:0", "[::1]:7180": "[::1]:7180"} {
		var flag pageFlag
		if err := flag.Set(text); err != nil || flag.String() != want {
			t.Errorf("%s gives %s, %v", text, flag.AddrPort, err)
		}
	}
	for _, command := range []string{"serve", "create cluster", "upgrade cluster"} {
		for _, text := range []string{"0.0.0.0:7180", ":7180", "192.0.2.1:7180", "admin.example:7180", "7180"} {
			// With --help, a value that is wrongly accepted starts nothing.
			status, _, stderr := ingot(t, append(strings.Fields(command), "--page-address", text, "--help")...)
			if status != exitUsage || !strings.Contains(stderr, text) || !strings.Contains(stderr, "ssh -L") {
				t.Errorf("%s with %s ends with status %d:\n%s", command, text, status, stderr)
			}
		}
	}
}
