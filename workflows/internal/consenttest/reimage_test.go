package consenttest

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestReimageCoversOnlyMachinesThatWereNamed(t *testing.T) {
	s := newSite(t, 3)
	for _, m := range s.machines {
		m.holdStranger()
	}
	s.wantUnnamed(s.wantRefusal(s.create(), "box0"), "box1", "box2")

	s.writeCluster(2)
	bare := s.create("--reimage")
	bare.Wait()
	s.wantLosses("installed box0-a")
	s.wantNamed(bare.Exit(1), "box1", "box2")

	one := s.create("--reimage=box2")
	one.Wait()
	s.wantLosses("installed box2-a")
	s.wantNamed(one.Exit(1), "box1")
	s.wantNodes(s.machines[0], s.machines[2])
}

func TestReimageIsUsedUpThoughItsCommandIsKilled(t *testing.T) {
	s := newSite(t, 2)
	worker := s.machines[1]
	worker.holdStranger()
	s.writeCluster(1)
	s.create().Exit(1)
	s.wantLosses("installed box0-a")

	s.create("--reimage").Await("the worker's first boot", worker.holdAt(atFirstBoot).reached).Kill()
	s.wantLosses("installed box1-a")

	// Somebody else has installed the machine since, and the approval is only for what this state put there.
	worker.unplug()
	worker.holdStranger()
	server, store := s.serve(), s.store()
	store.deleteWorker(server)
	store.approve(worker.name)
	store.awaitWorker(server, "the refusal", func(ready metav1.Condition) bool { return ready.Reason == "InstallFailed" })
	s.wantErased()
}
