//go:build e2e

package consenttest

import (
	"fmt"
	"testing"
)

func TestAddressesForServicesReachTheNodesInPlace(t *testing.T) {
	s := newSite(t, 2)
	s.createCluster(1)
	s.edit("cluster.yaml", "  controlPlaneConfiguration:", "  addOns: {loadBalancer: {addresses: ["+s.gateway().String()+"]}}\n  controlPlaneConfiguration:")
	s.wantRefusal(s.upgrade(), "holds the gateway")
	addresses := fmt.Sprint(s.address(machineSubnet, 240), "-", s.address(machineSubnet, 243))
	s.edit("cluster.yaml", "addresses: ["+s.gateway().String(), "addresses: ["+addresses)
	s.upgrade().Exit(0, "change ingot-node in place", "is as its file says")
	s.upgrade().Exit(0, "asks for no change")
	for _, m := range s.machines {
		s.wantJobs(m, 1, "ingot-node:ingot-node", "--node "+m.name+" ", "--addresses "+addresses)
	}
	s.wantUntouched()
}

func TestTheOSIsUpdatedOnceForEachCommandThatAsks(t *testing.T) {
	s := newSite(t, 2)
	s.createCluster(1)
	s.upgrade("--os-packages").Exit(0, "update the OS's packages on box1", "is as its file says")
	s.upgrade().Exit(0, "asks for no change")
	for _, m := range s.machines {
		s.wantJobs(m, 1, "updates_os=true")
	}
	s.wantUntouched()
}
