//go:build e2e

package consenttest

import (
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/workflows/internal/sitetest"
)

var fixture = flag.String("fixture", "", "write the first release's state folder to this archive")

func TestAClusterOfTheFirstReleaseIsShownGrownAndDeleted(t *testing.T) {
	s := newSite(t, 3)
	current := s.program
	s.program = sitetest.InstallFirstRelease(t)
	s.lacksWriting.Store(true)
	s.createCluster(1)
	s.lacksWriting.Store(false)
	if *fixture != "" {
		output, err := exec.Command("tar", "-C", filepath.Join(s.dir, stateDir), "--exclude=*.log", "--zstd", "-cSf", *fixture, ".").CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	first := s.program
	s.program = current

	s.wantRows("status", "demo true 2/2", "box0 Node demo control-plane", "box1 Node demo worker")
	server := s.serve()
	s.awaitStatus(server, "True,")
	s.push(s.manifests())
	server.Await("the file to be taken up", func() bool {
		generations := strings.Split(s.runKubectl("", "get "+storedCluster+" -o jsonpath={.metadata.generation},{.status.reconciledGeneration}"), ",")
		return generations[0] == generations[1]
	})
	stop(server)
	s.wantUntouched()
	s.wantJobs(s.machines[1], 1, "ingot-node:ingot-node", "former_paths=(/usr/local/sbin/ingot-pod-network ")

	s.writeCluster(2)
	s.writeRows(s.machines...)
	s.upgrade().Exit(0)
	s.wantLosses("installed box2-a")
	s.wantNodes(s.machines...)

	s.program = first
	s.wantRefusal(s.upgrade(), "newer")
	s.program = current
	s.delete("--wipe", "--yes").Exit(0)
	s.wantErased("wiped box0-a", "wiped box1-a", "wiped box2-a")
}
