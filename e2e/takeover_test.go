//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

func TestARealMachineBecomesAClusterThroughAChangeOfLeader(t *testing.T) {
	m := newManaged(t, labcluster.Machines(1, lab.UEFI)...)
	// The real machine has the scripted one's MAC and address.
	m.run("ip", "link", "set", lab.Interface, "down")
	small := m.image
	m.image = nodeImage(t)
	m.edit(labcluster.ClusterFile, small, m.image)
	m.apply("-k", "standalone")
	leader := m.serve(t)
	standby := m.replica("west", "--tinkerbell-ip", sharedIP)
	standby.await(saysStandby, commandLimit)

	create := start(t, m.through(createLab+withRows))
	create.await("its BMC reports the power as on", bootLimit)
	leader.await("write the image: ", bootLimit)
	leader.kill()
	standby.await(saysInstalled, bootLimit)
	create.exit(0, clusterLimit)
	if strings.Contains(standby.text(), saysAgentUp) {
		t.Errorf("the machine booted a second time:\n%s", standby.text())
	}
	wantNoRefusals(t, leader, standby)

	wantAll(t, m.kubectl("get", "machines.cluster.x-k8s.io", inEKSA), "Running")
	wantAll(t, mustRun(t, m.command("kubectl", "--kubeconfig", "lab/lab-eks-a-cluster.kubeconfig", "get", "nodes,storageclasses")), " Ready ", "(default)")
	mustRun(t, m.through(deleteLab+" --yes"))
	if on, err := m.IsOn(t.Context(), node); on || err != nil {
		t.Errorf("got on=%t and %v, want the machine off", on, err)
	}
}
