package consenttest

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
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

func TestNeitherOtherFilesNorReimageEraseAClusterThatStartedUnseen(t *testing.T) {
	s := newSite(t, 1)
	node := s.machines[0]
	s.writeCluster(0)
	firstBoot := node.holdAt(atFirstBoot)
	s.create().Await("the first boot", firstBoot.reached).AwaitText("restarting into the installed OS").Kill()
	s.wantLosses("installed box0-a")
	firstBoot.open()
	apiservertest.Eventually(t, func() error {
		if !node.isNodeOf(node.cluster()) {
			return errors.New("the machine is no node yet")
		}
		return nil
	})

	s.edit("cluster.yaml", "172.20.0.0", "172.22.0.0")
	s.create("--reimage=box0").AwaitText("the cluster stays as it is").Exit(0)
	s.wantLosses()
	s.wantNodes(node)
}
