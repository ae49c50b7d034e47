package consenttest

import (
	"testing"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

func TestCreateUpgradeAndDeleteWithWipe(t *testing.T) {
	s := newSite(t, 3)
	s.createCluster(1)

	s.writeCluster(2)
	s.writeRows(s.machines...)
	s.upgrade().Exit(0)
	s.wantLosses("installed box2-a")
	s.wantNodes(s.machines...)

	s.writeCluster(1)
	s.answering().upgrade().Exit(0)
	s.wantErased()
	s.wantNodes(s.machines[:2]...)

	// The worker that has left still holds the cluster's data.
	s.delete("--wipe", "--yes").Exit(0)
	s.wantErased("wiped box0-a", "wiped box1-a", "wiped box2-a")
	s.wantNodes()
}

func TestCreateResumesAndInstallsEachMachineOnce(t *testing.T) {
	s := newSite(t, 2)
	controlPlane, worker := s.machines[0], s.machines[1]
	worker.unmanaged = true
	s.writeRows(s.machines...)
	s.writeCluster(1)
	midInstall, beforeJoining := controlPlane.holdAt(protocol.ActionSeed), worker.holdAt(atFirstBoot)

	s.create().Await("the control plane's install", midInstall.reached).Kill()
	s.wantLosses("installed box0-a")
	midInstall.open()

	worker.restartFromNetwork()
	stop(s.create().Await("the worker's first boot", beforeJoining.reached))
	s.wantLosses("installed box1-a")
	beforeJoining.open()

	s.create().Exit(0)
	s.wantLosses()
	s.wantNodes(s.machines...)
}
