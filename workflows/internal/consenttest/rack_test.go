package consenttest

import (
	"slices"
	"testing"
	"time"

	"github.com/ingot/ingot/workflows/internal/protocol"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

// holds tells whether the machine's drive has an image, and whether it has been given keys too.
func (m *machine) holds() (image, keys bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	os := m.drives[0].system
	return os != nil, os != nil && os.userData != ""
}

func hasKeys(m *machine) bool {
	_, keys := m.holds()
	return keys
}

func awaitImages(run *sitetest.Run, machines ...*machine) {
	run.Await("an image on every drive", func() bool {
		return !slices.ContainsFunc(machines, func(m *machine) bool { image, _ := m.holds(); return !image })
	})
}

// wantNoKeys waits for longer than an agent takes between two questions.
func (s *site) wantNoKeys(machines ...*machine) {
	s.Helper()
	time.Sleep(3 * time.Second)
	if i := slices.IndexFunc(machines, hasKeys); i >= 0 {
		s.Fatalf("%s has keys before the control plane can take it in", machines[i].name)
	}
}

func TestAllDisksAreWrittenAtOnceAndKeysComeInTurn(t *testing.T) {
	s := newSite(t, 4)
	first, joiners, worker := s.machines[0], s.machines[1:3], s.machines[3]
	gates := map[*machine]*gate{first: first.holdAt(atFirstBoot)}
	for _, m := range joiners {
		m.role, gates[m] = "cp", m.holdAt(atFirstBoot)
	}
	s.writeRows(s.machines...)
	s.writeCluster(1)
	s.edit("cluster.yaml", "    count: 1\n    endpoint", "    count: 3\n    endpoint")
	// A real machine takes longer to start than the others' Machines take to be made.
	s.pace.selfTest = 5 * time.Second

	creation := s.create()
	awaitImages(creation, s.machines...)
	creation.Await("the first node's boot", gates[first].reached).AwaitText("wait until the control plane can take it in")
	s.wantNoKeys(s.machines[1:]...)
	s.wantLosses("installed box0-a", "installed box1-a", "installed box2-a", "installed box3-a")

	// The machines go on waiting while Ingot is stopped.
	stop(creation)
	gates[first].open()
	creation = s.create().Await("the first to join", func() bool { return hasKeys(worker) && slices.ContainsFunc(joiners, hasKeys) })
	second, third := joiners[0], joiners[1]
	if hasKeys(third) {
		second, third = third, second
	}
	s.wantNoKeys(third)
	gates[second].open()
	gates[third].open()
	creation.Exit(0)
	s.wantLosses()
	s.wantNodes(s.machines...)
}

func TestAWaitingWorkerJoinsTheClusterThatIsMadeAnew(t *testing.T) {
	s := newSite(t, 2)
	first, worker := s.machines[0], s.machines[1]
	worker.unmanaged = true
	s.writeRows(s.machines...)
	s.writeCluster(1)
	seeding := first.holdAt(protocol.ActionSeed)
	worker.restartFromNetwork()
	creation := s.create()
	awaitImages(creation, first, worker)
	stop(creation)

	// A disk that never got its keys needs no more consent, and its machine netboots again by itself.
	s.edit("cluster.yaml", "172.20.0.0", "172.22.0.0")
	again := s.create().AwaitText("undoing the last run").AwaitText("box0  power    its BMC holds pxe")
	seeding.open()
	again.Exit(0)
	s.wantNodes(first, worker)
}
