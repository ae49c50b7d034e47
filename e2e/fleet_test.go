//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// newFleetSite is newSite for machines that have BMCs, and boot from their disks unless those say otherwise.
func newFleetSite(t *testing.T, machines ...lab.Machine) site {
	for i := range machines {
		machines[i].Name, machines[i].BMC, machines[i].DiskOnly = fmt.Sprintf("node-%d", i+1), &lab.BMC{}, true
		machines[i].Firmware = lab.BIOS
	}
	image := nodeImage(t)
	s := newSite(t, lab.Spec{Machines: machines}, image)
	mustRun(t, s.command("rm", labcluster.ClusterFile, labcluster.HardwareFile, "ssh-key"))
	if err := labcluster.WriteClusterInputs(s.Dir(), s.Spec().Machines, 1, labcluster.Software{Image: image}); err != nil {
		t.Fatal(err)
	}
	return s
}

// labUp makes a lab as a user does.
func labUp(t testing.TB, flags ...string) site { return labUpBy(t, ingot, flags...) }

func labUpBy(t testing.TB, program string, flags ...string) site {
	dir := filepath.Join(t.TempDir(), "lab")
	t.Cleanup(func() { mustRun(t, exec.Command(ingot, "lab", "down", "--dir", dir)) })
	start(t, exec.Command(program, append([]string{"lab", "up", "--dir", dir}, flags...)...)).exit(0, 2*clusterLimit)
	return adopt(t, orFatal(lab.Open(t.Context(), dir))(t))
}

// labUp runs that command again, and returns its output.
func (s site) labUp(flags ...string) string {
	up := start(s.t, exec.Command(ingot, append([]string{"lab", "up", "--dir", s.Dir()}, flags...)...))
	up.exit(0, 2*clusterLimit)
	return up.text()
}

func (s site) appendTo(file, text string) {
	path := filepath.Join(s.Dir(), file)
	writeFile(s.t, path, string(orFatal(os.ReadFile(path))(s.t))+text)
}

// step lets a long scenario go on after a check that fails.
func (s site) step(name string, check func(site)) bool {
	return s.t.(*testing.T).Run(name, func(t *testing.T) { check(site{s.Lab, t}) })
}

// showOnFailure is to be deferred. It logs what kubectl says to each line of arguments, since the lab goes with the test.
func (s site) showOnFailure(lines ...string) {
	if !s.t.Failed() {
		return
	}
	for _, args := range lines {
		output, err := s.kubectl(strings.Fields(args)...).CombinedOutput()
		s.t.Logf("kubectl %s: %v\n%s", args, err, output)
	}
}

// podsReachEachOther also wants each to see the other's own address.
func (s site) podsReachEachOther(nodes int) {
	defer s.showOnFailure("describe daemonset web", "describe pods -l app=web", "describe nodes")
	s.apply("web.yaml")
	s.awaitKubectl(fmt.Sprintf("%d ready", nodes), "get", "daemonset", "web", "-o", "jsonpath={.status.numberReady} ready")
	var pods [][]string
	for line := range strings.Lines(s.awaitKubectl("web-", "get", "pods", "-l", "app=web", "-o",
		`jsonpath={range .items[*]}{.metadata.name} {.spec.nodeName} {.status.podIP}{"\n"}{end}`)) {
		pods = append(pods, strings.Fields(line))
	}
	for i, from := range pods {
		to := pods[(i+1)%len(pods)]
		s.awaitKubectl(fmt.Sprintf("%s sees %s.", to[1], from[2]), "exec", from[0], "--", "wget", "-qO-", "http://"+to[2]+"/cgi-bin/who")
	}
}

// dataOutlivesItsPod wants the diary's pod to count that many starts once it has been deleted.
func (s site) dataOutlivesItsPod(starts int) {
	s.apply("diary.yaml")
	s.awaitKubectl(fmt.Sprintf("%d starts", starts-1), "logs", "diary-0")
	s.awaitKubectl("deleted", "delete", "pod", "diary-0")
	s.awaitKubectl(fmt.Sprintf("%d starts", starts), "logs", "diary-0")
}

func TestThreeBlankMachinesBecomeOneCluster(t *testing.T) {
	s := labUp(t)
	wantAll(t, s.labUp("--nodes", "3"), "its BMC starts node-2", "its BMC starts node-3")
	s.step("pods reach each other across nodes", func(s site) { s.podsReachEachOther(3) })
	s.step("a volume outlives its pod", func(s site) { s.dataOutlivesItsPod(2) })
	s.step("a worker whose first boot changes is replaced", func(s site) {
		// The worker that the smaller count releases is the spare with which the other is replaced.
		s.edit(labcluster.ClusterFile, "count: 2", "count: 1\n    kubeletConfiguration: {maxPods: 55}")
		s.edit(labcluster.ClusterFile, "{type: worker}\n", "{type: worker}\n  preKubeadmCommands: [\"true\"]\n")
		wantAll(s.t, s.upgrade(0, "--yes"), "drain and replace node-2", "erase, as needed, node-3")
		workers := s.awaitKubectl("node-", "get", "nodes", "-l", "!node-role.kubernetes.io/control-plane", "-o", "jsonpath={.items[*].status.capacity.pods} on {.items[*].metadata.name}")
		if !strings.HasPrefix(workers, "55 on node-") {
			s.t.Errorf("the workers take %s, want one that takes 55 pods", workers)
		}
	})
}
