//go:build e2e

package lab

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// DMTF's own client steers a machine whose boot order is its disk alone.
func TestABMCNetbootsItsMachineOnce(t *testing.T) {
	l := start(t, Spec{Machines: []Machine{{Name: "a", Firmware: BIOS, MemoryMiB: 128, CPUs: 1, DiskOnly: true, BMC: &BMC{}}}})
	bmc := l.Spec().Machines[0].BMC
	redfishtool := func(password string, args ...string) *exec.Cmd {
		login := []string{"-r", bmc.Address.String(), "-u", bmc.Username, "-p", password, "-S", "Always", "-A", "Session", "Systems", "-1"}
		cmd := l.Command(t.Context(), "redfishtool", append(login, args...)...)
		cmd.Env = append(os.Environ(), "no_proxy=*")
		return cmd
	}
	if text, err := redfishtool("wrong", "reset", "On").CombinedOutput(); err == nil || !strings.Contains(string(text), "401") {
		t.Errorf("a wrong password got %v: %s", err, text)
	}
	// The lease names no boot file, so the BIOS gives up and restarts by itself.
	log := dnsmasq(t, l, admin, "--dhcp-range=192.0.2.50,192.0.2.60")
	output(t, redfishtool(bmc.Password, "setBootOverride", "Once", "Pxe"))
	output(t, redfishtool(bmc.Password, "reset", "On"))
	waitForText(t, log, MAC(0).String())
	var boots []string
	eventually(t, "the second boot has failed", func() bool {
		boots = strings.Split(waitForText(t, l.ConsoleLog("a"), "SeaBIOS"), "No bootable device")
		return len(boots) > 2
	})
	if !strings.Contains(boots[0], "iPXE") || strings.Contains(boots[1], "iPXE") || !strings.Contains(boots[1], "Hard Disk") {
		t.Errorf("want the network in the first boot alone, got %q", boots)
	}
	if system := output(t, redfishtool(bmc.Password, "get")); !strings.Contains(system, `"PowerState": "On"`) || !strings.Contains(system, `"Disabled"`) {
		t.Errorf("want the power on and the override used up, got %s", system)
	}
	output(t, redfishtool(bmc.Password, "reset", "ForceOff"))
	if on, err := l.IsOn(t.Context(), "a"); on || err != nil {
		t.Errorf("got on=%t and %v, want the machine off", on, err)
	}
}
