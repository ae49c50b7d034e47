//go:build e2e

package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const (
	saysStandby = "standing by for the leader"
	leaseHolder = "jsonpath={.spec.holderIdentity}"
)

// wantOnlyLeader checks that one host alone has the shared address and listens to machines, and that DHCP names that address.
func (m managed) wantOnlyLeader(leader string) {
	m.t.Helper()
	for _, host := range []string{"east", "west"} {
		held := mustRun(m.t, m.CommandOn(m.t.Context(), host, "sh", "-c", "ip -4 address; ss -Hlnut"))
		for _, sign := range []string{sharedIP + "/32", ":67 ", ":69 ", ":7171 ", ":42113 ", ":9443 "} {
			if got, want := strings.Contains(held, sign), host == leader; got != want {
				m.t.Errorf("with %s as the leader, %q on %s is %t:\n%s", leader, sign, host, got, held)
			}
		}
	}
	wantAll(m.t, mustRun(m.t, m.udhcpc(asFirmware()...)), "lease of 192.0.2.11 obtained from "+sharedIP)
}

func TestAStandbyFinishesTheWorkflowOfAKilledLeader(t *testing.T) {
	t.Parallel()
	m := newManaged(t, lab.Machine{}, lab.Machine{Name: "node-2"})
	m.apply("-k", "standalone")
	m.logIn()
	first := m.replica("east", "--tinkerbell-ip", sharedIP)
	first.await(saysServing, commandLimit)
	// A standby on the leader's own host finds the ports and the address taken.
	second := m.replica("east", "--tinkerbell-ip", sharedIP, "--health-address", ":7170")
	second.await(saysStandby, commandLimit)
	m.applyCluster()
	m.await("PENDING", "get", "workflows", inEKSA, "-o", workflowsAre)
	agent := m.enrol()
	writing := agent.next()
	agent.writeImage(m.image)

	holder := m.kubectl("get", "lease", "ingot", inIngot, "-o", leaseHolder)
	m.takeOver(first, syscall.SIGTERM, second, func() {
		first.exit(0, commandLimit)
		if now := m.kubectl("get", "lease", "ingot", inIngot, "-o", leaseHolder); now == holder {
			t.Errorf("the Lease was not released by %s", holder)
		}
	})
	third := m.replica("west", "--tinkerbell-ip", sharedIP, "--health-address", ":7170")
	agent.writeImage(m.image)
	agent.acknowledge(writing)
	seeding := agent.next()
	third.await(saysStandby, commandLimit)
	wantAll(t, m.fetch("http://192.0.2.21:7170/readyz")+m.fetch("http://192.0.2.22:7170/readyz"), "ok\nok\n")
	m.wantOnlyLeader("east")

	m.takeOver(second, syscall.SIGKILL, third, func() {})
	m.wantOnlyLeader("west")
	agent.wantSeed()
	if given, want := agent.finish(), []string{seeding.Image, "commit-partitions", "reboot"}; !slices.Equal(given, want) {
		t.Errorf("after %s was acknowledged, the standby gave %q, want %q", writing.Image, given, want)
	}
	wantAll(t, m.kubectl("get", "workflows", inEKSA, "-o", workflowsAre), "SUCCESS")
	m.awaitProvisioned()
	wantAll(t, m.await(saysInstalled, "get", "events", inEKSA), saysAgentUp)

	m.wantApplyingAgainToDoNoHarm()
	m.wantWorkersMadeAndAllDeleted()
	m.kubectl("patch", "lease", "ingot", inIngot, "--type=merge", "-p", `{"spec": {"holderIdentity": "rival"}}`)
	third.exit(1, commandLimit)
	wantAll(t, third.text(), `has passed to "rival"`)
	if left := mustRun(t, m.CommandOn(t.Context(), "west", "ip", "address", "show", "to", sharedIP)); left != "" {
		t.Errorf("a replica that lost the Lease left its address:\n%s", left)
	}
	wantNoRefusals(t, first, second, third)
}

// takeOver ends the leader, runs meanwhile, and waits for the standby to serve.
func (m managed) takeOver(leader *process, signal syscall.Signal, standby *process, meanwhile func()) {
	m.t.Helper()
	begun := time.Now()
	leader.stop(signal)
	meanwhile()
	standby.await(saysServing, commandLimit)
	m.t.Logf("the standby served %s after its leader was %s", time.Since(begun).Round(100*time.Millisecond), signal)
	wantAll(m.t, standby.text(), "DHCP mode reservation")
}

// wantApplyingAgainToDoNoHarm does what a GitOps tool would, to an installed node and to the webhooks.
func (m managed) wantApplyingAgainToDoNoHarm() {
	m.kubectl("patch", "hardware", node, inEKSA, "--type=json", "-p", `[{"op": "add", "path": "/spec/interfaces/0/netboot/allowPXE", "value": true}]`)
	m.apply("-f", "standalone/webhooks.yaml")
	eventually(m.t, commandLimit, "cannot be an even number", func() *exec.Cmd {
		return m.command("sh", "-c", `! "$@"`, "sh", "kubectl", "--kubeconfig", adminKubeconfig, "--cache-dir", "kubectl-cache",
			"patch", "kcp", labcluster.Name, inEKSA, "--dry-run=server", "--type=merge", "-p", `{"spec": {"replicas": 2}}`)
	})
	script := mustRun(m.t, m.on("curl", "-sS", "--noproxy", "*", scriptURL))
	if _, err := bootargs.Parse(script); err == nil {
		m.t.Errorf("an installed node may netboot:\n%s", script)
	}
}

// wantWorkersMadeAndAllDeleted uses the rights that an install of the first machine does not.
func (m managed) wantWorkersMadeAndAllDeleted() {
	m.await("lab-md-0-", "get", "tinkerbellmachines", inEKSA)
	m.kubectl("delete", "clusters.anywhere.eks.amazonaws.com", labcluster.Name, inEKSA, "--timeout="+commandLimit.String())
	wantAll(m.t, m.kubectl("get", "workflows,tinkerbellmachines,machinesets", inEKSA), "No resources found")
}
