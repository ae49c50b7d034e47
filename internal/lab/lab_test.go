package lab

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheNetworkIsPrivate(t *testing.T) {
	l := start(t, Spec{Hosts: []Host{{"web", netip.MustParseAddr("192.0.2.2")}}})
	if links := output(t, l.Command(t.Context(), "ip", "-o", "link", "show", "up")); strings.Count(links, "\n") != 2 || !strings.Contains(links, Interface) {
		t.Errorf("the admin host has these links, want loopback and %s:\n%s", Interface, links)
	}
	if routes := output(t, l.Command(t.Context(), "ip", "route")); strings.Count(routes, "\n") != 1 || !strings.HasPrefix(routes, Subnet().String()) {
		t.Errorf("the admin host has these routes, want only its subnet:\n%s", routes)
	}

	must(t, os.WriteFile(filepath.Join(l.Dir(), "page"), []byte("inside"), 0o600))
	background(t, l.CommandOn(t.Context(), "web", self(t), "web", "192.0.2.2:80"))
	must(t, l.WaitHTTP(t.Context(), "http://192.0.2.2:80/page"))
	local, err := l.Forward(t.Context(), netip.MustParseAddrPort("192.0.2.2:80"))
	must(t, err)
	if got := get(t, "http://"+local.String()+"/page"); got != "inside" || !local.Addr().IsLoopback() {
		t.Errorf("got %q from %s, want the page from loopback", got, local)
	}
}

func TestAMachineAsksToNetboot(t *testing.T) {
	l := start(t, Spec{Machines: []Machine{{Name: "a", Firmware: BIOS, MemoryMiB: 128, CPUs: 1}}})
	log := dnsmasq(t, l, admin, "--dhcp-range=192.0.2.50,192.0.2.60")
	must(t, l.PowerOn(t.Context(), "a"))
	waitForText(t, log, MAC(0).String())

	must(t, Stop(l.Dir()))
	if _, err := Open(t.Context(), l.Dir()); !errors.Is(err, ErrStopped) {
		t.Fatalf("got %v, want ErrStopped", err)
	}
	again, err := Resume(t.Context(), l.Dir(), self(t))
	must(t, err)
	defer again.Close()
	if on, err := again.IsOn(t.Context(), "a"); on || err != nil {
		t.Errorf("got on=%t and %v, want the machine off", on, err)
	}
}

func TestTheUsersFilesAreLeftAlone(t *testing.T) {
	dir := t.TempDir()
	theirs := filepath.Join(dir, "hardware.csv")
	must(t, os.WriteFile(theirs, []byte("mine"), 0o600))
	if _, err := Start(t.Context(), dir, self(t), Spec{Owned: []string{"hardware.csv"}}); err == nil || !strings.Contains(err.Error(), "in the lab's way") {
		t.Errorf("got %v, want a refusal", err)
	}
	must(t, Down(dir))

	l, err := Start(t.Context(), dir, self(t), Spec{Tethered: true, Owned: []string{"kubeconfig"}})
	must(t, err)
	defer l.Close()
	must(t, os.WriteFile(filepath.Join(dir, "kubeconfig"), nil, 0o600))
	must(t, Down(dir))
	if left, err := filepath.Glob(filepath.Join(dir, "*")); len(left) != 1 || left[0] != theirs {
		t.Errorf("got %v and %v, want only %s", left, err, theirs)
	}
}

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
