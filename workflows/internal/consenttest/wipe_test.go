package consenttest

import "testing"

func TestReleasedMachinesAreListedAndCanBeWiped(t *testing.T) {
	s := newSite(t, 3)
	s.createCluster(2)
	s.writeCluster(1)
	s.answering().upgrade().Exit(0)
	s.wantErased()

	s.wantNamed(s.delete("--yes").Exit(0), "box2", "ingot wipe box0", "ingot wipe box1", "ingot wipe box2")
	s.wantLosses("shut down box0", "shut down box1")

	s.wantRefusal(s.create(), "box0", "box1", "--yes")
	s.wantRefusal(s.wipe(s.machines[2]), "box2", "--yes")
	s.wantRefusal(s.delete("--wipe"), "box0", "box1", "box2", "--yes")

	// The wipe finds the install under whatever name its drive has now.
	s.machines[2].addDrive()
	s.wipe(s.machines[2], "--yes").Exit(0)
	s.wantLosses("wiped box2-a")

	s.delete("--wipe", "--yes").Exit(0)
	s.wantLosses("wiped box0-a", "wiped box1-a")
	for _, m := range s.machines {
		m.awaitOff()
	}
}

func TestANodeIsNotWipedAndLosesItsPowerOnlyByForce(t *testing.T) {
	s := newSite(t, 1)
	m := s.machines[0]
	s.createCluster(0)
	s.wantRefusal(s.wipe(m, "--yes"), m.name)
	s.wantRefusal(s.wipe(m, "--reimage="+m.name), m.name)
	s.wantRefusal(s.delete("--force"), m.name, "--yes")

	s.delete("--force", "--yes").Exit(0)
	s.wantLosses("cut box0")
}

func TestADriveThatWasTakenOutIsNamedAndForgotten(t *testing.T) {
	s := newSite(t, 1)
	m := s.machines[0]
	s.createCluster(0)
	s.delete("--yes").Exit(0)
	s.wantLosses("shut down box0")
	m.addDrive()
	m.mu.Lock()
	m.drives = m.drives[:1]
	m.mu.Unlock()

	run := s.wipe(m, "--yes").Exit(1)
	s.wantNamed(run, "ata-box0-a of box0 was not found, and so was not erased")
	s.wantUnnamed(run, "is erased", "erased, and free")
	m.awaitOff()
	s.wantUnnamed(s.wantRefusal(s.wipe(m), "--yes"), "box0-a")
}
