package e2e

import (
	"context"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
)

// scripted stands in for a machine's firmware, with stock clients on a host
// that has the machine's MAC and address.
type scripted struct {
	site
	create *process
}

const (
	scriptedHost = "firmware"
	nodeMAC      = "02:00:5e:10:00:01"
	bootFiles    = "http://192.0.2.1:7171"
	ofNode       = "02-00-5e-10-00-01/"
	bootScript   = bootFiles + "/ipxe/script/" + ofNode + "auto.ipxe"
)

func newScripted(t *testing.T, mac string, flags ...string) scripted {
	s := scripted{site: newSite(t, lab.Spec{
		Machines: []lab.Machine{{}}, Hosts: []lab.Host{{Name: scriptedHost, Address: netip.MustParseAddr("192.0.2.11")}},
	}, smallImage(t))}
	s.run("ip", "link", "set", lab.Interface, "address", mac)
	s.create = s.site.create(flags...)
	s.create.await(saysPowerOn, commandLimit)
	return s
}

func (s scripted) on(program string, args ...string) *exec.Cmd {
	return s.CommandOn(context.Background(), scriptedHost, program, args...)
}

func (s scripted) run(program string, args ...string) { mustRun(s.t, s.on(program, args...)) }

func (s scripted) udhcpc(options ...string) *exec.Cmd {
	return s.on("busybox", append([]string{"udhcpc", "-i", lab.Interface, "-fnq", "-s", "/bin/true", "-t", "3", "-T", "1"}, options...)...)
}

func asFirmware() []string {
	return []string{"-V", "PXEClient:Arch:00007:UNDI:003016", "-x", "0x5d:0007", "-x", "0x5e:010310"}
}

func (s scripted) leaseAsOS()       { mustRun(s.t, s.udhcpc()) }
func (s scripted) leaseAsFirmware() { mustRun(s.t, s.udhcpc(asFirmware()...)) }

func (s scripted) leaseAsIPXE() {
	mustRun(s.t, s.udhcpc(append(asFirmware(), "-x", "0x4d:"+hex.EncodeToString([]byte("iPXE")))...))
}

func (s scripted) fetchLoader() {
	s.run("tftp", "-m", "binary", "192.0.2.1", "-c", "get", ofNode+"snponly.efi", filepath.Join(s.t.TempDir(), "loader"))
}

func (s scripted) script() string { return s.fetch(bootScript) }

func (s scripted) fetchScript() { s.script() }

func (s scripted) fetchKernel() {
	for line := range strings.Lines(s.script()) {
		if words := strings.Fields(line); len(words) > 5 && (words[0] == "kernel" || words[0] == "initrd") {
			s.run("curl", "-fsS", "--noproxy", "*", "-o", "/dev/null", words[5])
		}
	}
}

// At its deadline `create` gives the same account as when a stage's patience runs out.
func TestATimeOutNamesTheStageAndItsCause(t *testing.T) {
	boot := []func(scripted){
		scripted.leaseAsFirmware, scripted.fetchLoader, scripted.leaseAsIPXE, scripted.fetchScript, scripted.fetchKernel,
	}
	for name, test := range map[string]struct {
		steps          []func(scripted)
		symptom, cause string
	}{
		"off":        {nil, "power    stalled: the machine has not asked to netboot", "1. It is off"},
		"old OS":     {[]func(scripted){scripted.leaseAsOS}, "dhcp     stalled: the machine asked for an address, but not for a boot file", "1. It started an OS from its disk"},
		"no TFTP":    {boot[:1], "loader   stalled: the loader was offered, but never fetched", "1. A firewall on this host drops TFTP"},
		"no loader":  {boot[:2], "loader   stalled: the loader was fetched, but never ran", "1. Secure Boot refuses"},
		"no script":  {boot[:3], "script   stalled: the loader ran, but never fetched its script", "1. A firewall on this host drops TCP 7171"},
		"no kernel":  {boot[:4], "kernel   stalled: the script was fetched, but not the kernel", "1. With hookImagesURLPath"},
		"no network": {boot, "agent    stalled: the kernel was fetched, but no agent called", "1. HookOS has no driver for this NIC"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScripted(t, nodeMAC, "--control-plane-wait-timeout", "30s")
			for _, step := range test.steps {
				step(s)
			}
			s.create.exit(1, commandLimit)
			_, account, _ := strings.Cut(s.create.text(), "no cluster after 30s")
			wantAll(t, account, node+"  "+test.symptom, test.cause, "Run the same command again")
		})
	}
}

func TestAStallIsExplainedWhileTheWaitGoesOn(t *testing.T) {
	t.Parallel()
	s := newScripted(t, nodeMAC)
	s.leaseAsFirmware()
	s.create.await("stalled: the loader was offered, but never fetched", commandLimit)
	wantAll(t, mustRun(t, s.command(ingot, "status")), node, "never fetched", "drops TFTP")

	s.fetchLoader()
	s.create.await("fetched snponly.efi", commandLimit)
	for range 4 {
		s.fetchKernel()
	}
	s.create.await("stalled: the machine keeps netbooting", commandLimit)

	second := s.site.create()
	second.exit(1, commandLimit)
	wantAll(t, second.text(), "another Ingot", fmt.Sprint(s.create.cmd.Process.Pid), "UDP 69")
	s.create.interrupt()
	s.create.exit(1, commandLimit)
	wantAll(t, s.create.text(), "run the same command again")
	wantAll(t, mustRun(t, s.command(ingot, "logs", nodeMAC)), "never fetched", "fetched snponly.efi")
}

func TestAMistypedMACIsPointedOutAndNotAnswered(t *testing.T) {
	t.Parallel()
	s := newScripted(t, "02:00:5e:10:00:07")
	if output, err := s.udhcpc(asFirmware()...).CombinedOutput(); err == nil {
		t.Errorf("an unlisted MAC got a lease:\n%s", output)
	}
	s.create.await("02:00:5e:10:00:07 is asking to netboot", commandLimit)
	wantAll(t, s.create.text(), "differs by one digit from "+nodeMAC+" (node-1) on line 2")
}
