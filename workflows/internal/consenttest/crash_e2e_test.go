//go:build e2e

package consenttest

import (
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

// A machine that is held is as silent as one that has crashed. The test takes the five minutes that Ingot waits.
func TestOnlyAMachineThatWentSilentInHookOSIsNetbootedAgain(t *testing.T) {
	s := newSite(t, 4)
	early, writing, installed := s.machines[1], s.machines[2], s.machines[3]
	s.writeCluster(3)
	gates := map[*machine]*gate{
		early: early.holdAt(atEnrolment), writing: writing.holdAt(protocol.ActionImage), installed: installed.holdAt(atFirstBoot),
	}
	creation := s.create()
	boots := map[*machine]*power{}
	for m, gate := range gates {
		creation.Await(m.name+" to go silent", gate.reached)
		boots[m] = m.currentPower()
	}
	time.Sleep(4 * time.Minute)
	if strings.Contains(creation.Output(), "netboots it again") {
		t.Error("a machine was netbooted again too soon")
	}
	for _, m := range []*machine{early, writing} {
		creation.Await("the BMC to cut the power of "+m.name, func() bool { return m.currentPower() != boots[m] })
		gates[m].open()
	}
	creation.Await("the second installs", func() bool { return early.system() != nil && writing.system() != nil })
	if installed.currentPower() != boots[installed] {
		t.Errorf("%s lost its power after it had been installed", installed.name)
	}
	gates[installed].open()
	if got := strings.Count(creation.Exit(0).Output(), "its BMC netboots it again (retry 1 of 3)"); got != 2 {
		t.Errorf("the timeline tells of %d retries, want 2", got)
	}
	s.wantLosses("installed box0-a", "installed box1-a", "installed box2-a", "installed box3-a")
	s.wantNodes(s.machines...)
}

// currentPower is another after each switching on, and nil while the machine is off.
func (m *machine) currentPower() *power {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.power
}
