package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// dnsmasqArgs makes a home router's DHCP server, which knows nothing of netboot.
func (s site) dnsmasqArgs() []string {
	return []string{
		"--no-daemon", "--conf-file=/dev/null", "--port=0", "--dhcp-range=192.0.2.150,192.0.2.160",
		"--dhcp-leasefile=" + filepath.Join(s.Dir(), "leases"),
	}
}

func (s site) holdPort67() *process {
	dnsmasq := start(s.t, s.command("dnsmasq", s.dnsmasqArgs()...))
	dnsmasq.await("IP range", commandLimit)
	return dnsmasq
}

func TestTheFirstAttemptGetsAllItsFaultsInOneReport(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{}}}, smallImage(t))
	mustRun(t, s.command("ip", "address", "flush", "dev", lab.Interface))
	mustRun(t, s.command("ip", "address", "add", "203.0.113.1/24", "dev", lab.Interface))
	dnsmasq := s.holdPort67()
	files, err := filepath.Abs("../cmd/ingot/testdata/cases/first-attempt")
	if err != nil {
		t.Fatal(err)
	}
	before := mustRun(t, s.command("ls", "-A"))

	create := start(t, s.command(ingot, "create", "cluster", "-f", files+"/cluster.yaml", "--hardware-csv", files+"/hardware.csv", "--cni", "bridge"))
	create.exit(1, commandLimit)
	wantAll(t, create.text(), "/dev/sda2", "127.0.0.53", "198.51.100.180", "198.51.100.190", "sshAuthorizedKeys", "1.24",
		"no interface is on the subnet 192.0.2.0/24", "dnsmasq", fmt.Sprint(dnsmasq.cmd.Process.Pid), "UDP 67")
	if after := mustRun(t, s.command("ls", "-A")); after != before {
		t.Errorf("the folder now holds:\n%swant:\n%s", after, before)
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	image := smallImage(t)
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{}}}, image)
	args := []string{"doctor", "-f", labcluster.ClusterFile, "-z", labcluster.HardwareFile}
	wantAll(t, mustRun(t, s.command(ingot, args...)), "serving on lab0", "reservation", "Nothing stands in the way.")

	dnsmasq := s.holdPort67()
	writeFile(t, image, "<!DOCTYPE html><html><body>Sign in</body></html>")
	output, _ := s.command(ingot, append(args, "-o", "json")...).Output() // It fails, as the report says.
	var report struct{ Findings finding.List }
	if err := json.Unmarshal(output, &report); err != nil {
		t.Fatalf("%v in:\n%s", err, output)
	}
	if report.Findings.Count(finding.Error) != 2 || !slices.ContainsFunc(report.Findings, func(f finding.Finding) bool { return f.File == labcluster.ClusterFile && f.Line > 0 }) {
		t.Errorf("want an error for the port, and one at the image's line:\n%s", output)
	}
	wantAll(t, string(output), "HTML", "dnsmasq", "--dhcp-mode proxy")

	serve := start(t, s.command(ingot, "serve", "-z", labcluster.HardwareFile))
	serve.exit(1, commandLimit)
	wantAll(t, serve.text(), fmt.Sprint(dnsmasq.cmd.Process.Pid))
	start(t, s.command(ingot, "serve", "-z", labcluster.HardwareFile, "--dhcp-mode", "proxy")).await("ready, with 1 machine", commandLimit)
}

func TestItAnswersToEKSAnywheresName(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{}}}, smallImage(t))
	plugin := filepath.Join(t.TempDir(), "eksctl-anywhere")
	if err := os.Symlink(ingot, plugin); err != nil {
		t.Fatal(err)
	}
	wantAll(t, mustRun(t, s.command(plugin, "create", "cluster", "--help")), "eksctl anywhere create cluster")
	wantAll(t, mustRun(t, s.command(plugin, "exp", "validate", "create", "cluster", "-f", labcluster.ClusterFile, "-z", labcluster.HardwareFile)), "Nothing stands")
	create := start(t, s.command(plugin, "create", "cluster", "-f", labcluster.ClusterFile, "-z", labcluster.HardwareFile, "-v", "9",
		"--tinkerbell-bootstrap-ip", "192.0.2.1", "--skip-ip-check", "--no-timeouts", "--bundles-override", "bundle.yaml"))
	create.await(saysPowerOn, commandLimit)
	wantAll(t, create.text(), "note: --bundles-override is ignored")
}

func TestDoctorFindsATemplatesDeadImage(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{}}}, smallImage(t))
	mustRun(t, s.command("ip", "address", "add", "198.18.0.1/16", "dev", lab.Interface))
	files, err := filepath.Abs("../cmd/ingot/testdata/cases/templates")
	if err != nil {
		t.Fatal(err)
	}
	doctor := start(t, s.command(ingot, "doctor", "-f", files+"/dead-image-url.yaml", "-z", files+"/hardware.csv"))
	doctor.exit(1, commandLimit)
	wantAll(t, doctor.text(), "dead-image-url.yaml:42: error", "http://198.18.0.2:8080/os.raw.gz")
}
