package main

import (
	"strings"
	"testing"
)

// ingot runs a command line in this process.
func ingot(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	status = run(t.Context(), append([]string{"ingot"}, args...), strings.NewReader(""), &out, &errOut)
	return status, out.String(), errOut.String()
}

// Each of these ends before it looks at the network.
func TestWrongUsageExitsWithStatus2(t *testing.T) {
	t.Setenv("HARDWARE_CSV", "")
	for commandLine, want := range map[string]string{
		"craete cluster":                                                 "did you mean create?",
		"create clusters":                                                "did you mean cluster?",
		"create cluster":                                                 "give both files",
		"create cluster -f c.yaml":                                       "give both files",
		"create cluster --kubeconfig=":                                   "give a file",
		"status --kubeconfig k --state-dir s":                            "none of the others",
		"create cluster --cni flannel":                                   "bridge",
		"create cluster -f c -z h --control-plane-wait-timeout 0s":       "--no-timeouts",
		"create cluster -f c -z h --dhcp-mode relay":                     "reservation, proxy, auto-proxy or off",
		"create cluster -f c -z h --tinkerbell-bootstrap-ip 2001:db8::1": "not an IPv4 address",
		"serve --hook-images-url boot/":                                  "http or https",
		"status -o yaml":                                                 "text or json",
		"logs":                                                           "1 arg",
		"lab up --arch riscv64":                                          "write amd64",
		"lab up --arch arm64 --firmware bios":                            "only uefi",
		"lab up --nodes 0":                                               "from 1 to",
		"lab up --firmware coreboot":                                     "uefi or bios",
		"image build -o node.iso":                                        ".zst",
	} {
		status, stdout, stderr := ingot(t, strings.Fields(commandLine)...)
		if status != exitUsage || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: got status %d, output %q and error %q; want status 2 and %q", commandLine, status, stdout, stderr, want)
		}
	}
}
