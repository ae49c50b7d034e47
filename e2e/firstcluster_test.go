//go:build e2e

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// The steps of docs/first-cluster.md, with the image that real servers get. An
// emulated CPU may be too slow for that image's control plane, so the test ends
// with the kubelet.
func TestTheManualsFirstCluster(t *testing.T) {
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.UEFIWithIPXE, NIC: "e1000e", Disks: []lab.Disk{{Bus: lab.NVMe}}}}}, "")
	mustRun(t, exec.Command(ingot, "image", "build", "--conda-forge", "-o", filepath.Join(s.Dir(), "node.img.zst")))
	mustRun(t, s.command("rm", labcluster.HardwareFile))
	discover := start(t, s.command(ingot, "discover", "--count", "1", "--yes"))
	discover.await("switch the machines on now", commandLimit)
	s.powerOn()
	discover.exit(0, bootLimit)
	s.powerOff()
	generated, err := s.command(ingot, "generate", "clusterconfig", "edge", "--hardware-csv", labcluster.HardwareFile).Output()
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(s.Dir(), labcluster.ClusterFile), string(generated))
	wantAll(t, mustRun(t, s.command(ingot, "doctor", "-f", labcluster.ClusterFile, "--hardware-csv", labcluster.HardwareFile)), "Nothing stands in the way.")

	s.netboot().await("the installed OS is up", clusterLimit)
	eventually(t, bootLimit, "The kubelet is healthy", func() *exec.Cmd { return s.command(ingot, "logs", node) })
}
