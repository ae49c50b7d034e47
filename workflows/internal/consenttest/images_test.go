package consenttest

import (
	"fmt"
	"testing"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
)

func TestAnImageIsKnownByItsContent(t *testing.T) {
	s := newSite(t, 3)
	s.createCluster(1)
	first := s.machines[1].system().image

	s.moveProject()
	moved := s.upgrade()
	moved.Wait()
	s.wantLosses()
	moved.Exit(0)

	// A new worker gets the image from where that is now.
	s.writeCluster(2)
	s.writeRows(s.machines...)
	s.upgrade().Exit(0)
	s.wantLosses("installed box2-a")

	s.writeImage("worker.img", "second")
	s.wantRefusal(s.upgrade(), "box1", "box2", "--yes")
	s.upgrade("--yes").Exit(0)
	s.wantErased("installed box1-a", "installed box2-a")
	s.wantNodes(s.machines...)
	for _, worker := range s.machines[1:] {
		if worker.system().image == first {
			t.Errorf("%s got the first image again", worker.name)
		}
	}
}

func TestGroupsMayShareOneImage(t *testing.T) {
	s := newSite(t, 2)
	s.writeCluster(1)
	s.writeRows(s.machines...)
	s.edit("cluster.yaml", "worker.img", "cp.img")
	s.create().Exit(0)
	s.wantNodes(s.machines...)
}

func TestAChangeToISOBootReachesLaterInstallsAndErasesNothing(t *testing.T) {
	s := newSite(t, 2)
	s.createCluster(1)
	s.edit("cluster.yaml", "spec: {tinkerbellIP:", "spec: {isoBoot: true, tinkerbellIP:")
	s.upgrade().Exit(0)
	s.wantLosses()

	defer stop(s.serve())
	modes := s.runKubectl("", "get tinkerbellmachinetemplates -o jsonpath={..bootMode}")
	if want := fmt.Sprint(infrav1.BootModeISO, " ", infrav1.BootModeISO); modes != want {
		t.Errorf("the groups boot by %q, want %q", modes, want)
	}
}
