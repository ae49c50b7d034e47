//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// overriddenTemplate is not YAML until it is rendered.
const overriddenTemplate = `  templateOverride: |
    tasks:
    - name: own
      worker: {{ .device_1 }}
      actions: [{name: for {{ index .Hardware.Disks 0 }}, image: reboot}]
`

func TestOneServeCarriesSeveralClusters(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{}}}, smallImage(t))
	read := func(file string) string { return string(orFatal(os.ReadFile(filepath.Join(s.Dir(), file)))(t)) }
	other := strings.NewReplacer("name: lab", "name: core", "192.0.2.100", "192.0.2.102", node, "node-2", nodeMAC, "02:00:5e:10:00:02", "192.0.2.11", "192.0.2.12",
		"  hardwareSelector:", overriddenTemplate+"  hardwareSelector:")
	writeFile(t, filepath.Join(s.Dir(), "core.yaml"), other.Replace(read(labcluster.ClusterFile)))
	writeFile(t, filepath.Join(s.Dir(), "core.csv"), other.Replace(read(labcluster.HardwareFile)))
	serve := start(t, s.command(ingot, "serve", "--state-dir", stateDir, "--interface", lab.Interface))
	serve.await("ready, with", commandLimit)

	first := s.create("--state-dir", stateDir)
	first.await(saysPowerOn, commandLimit)
	second := start(t, s.command(ingot, "create", "cluster", "-f", "core.yaml", "-z", "core.csv", "--state-dir", stateDir))
	second.await("power on node-2", commandLimit)
	wantAll(t, mustRun(t, s.store("get", "workflows", "-o", "jsonpath={.items[*].status.tasks[*].actions[*].name}")), "for /dev/vda")
	twin := s.create("--state-dir", stateDir)
	twin.exit(1, commandLimit)
	wantAll(t, twin.text(), "another ingot is at work on lab")

	// What serve sees of a machine reaches the command that waits for it, and no other.
	s.powerOn()
	first.await("dhcp", bootLimit)
	s.powerOff()
	if strings.Contains(second.text(), node) {
		t.Errorf("the other cluster's command tells of %s:\n%s", node, second.text())
	}
	first.interrupt()
	wantAll(t, mustRun(t, s.command(ingot, "delete", "cluster", "lab", "--yes")), "The cluster lab is deleted", "until `ingot serve` is next stopped")
	if left := mustRun(t, s.store("get", "clusters,secrets,workflows,kubeadmconfigs,tinkerbellmachinetemplates", "-o", "name")); strings.Contains(left, "/lab") || !strings.Contains(left, "secret/core-ca") {
		t.Errorf("want all of lab gone and core whole, got:\n%s", left)
	}
	wantAll(t, mustRun(t, s.command(ingot, "status")), "no longer a node of lab", "power on node-2")

	again := s.create("--state-dir", stateDir)
	again.await(saysPowerOn, commandLimit)
	serve.interrupt()
	second.exit(1, commandLimit)
	wantAll(t, second.text(), "has stopped. Start it again")
	eventually(t, commandLimit, "The cluster core is deleted", func() *exec.Cmd {
		return s.command(ingot, "delete", "cluster", "-f", "core.yaml", "--yes")
	})
}
