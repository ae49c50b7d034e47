package lab

import (
	"errors"
	"net/netip"
	"os"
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
