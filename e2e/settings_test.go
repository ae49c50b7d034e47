package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ingot/ingot/internal/lab/labcluster"
)

func (s site) upgrade(status int, flags ...string) string {
	s.t.Helper()
	upgrade := s.startUpgrade(flags...)
	upgrade.exit(status, 2*clusterLimit)
	return upgrade.text()
}

func (s site) startUpgrade(flags ...string) *process {
	return start(s.t, s.command(ingot, append([]string{"upgrade", "cluster", "-f", labcluster.ClusterFile}, flags...)...))
}

func (s site) ssh(key string, command ...string) *exec.Cmd {
	return s.command(ingot, append([]string{"ssh", node, "--ssh-key", key, "--"}, command...)...)
}

func (s site) changesSettingsInPlace() {
	const bootID = "/proc/sys/kernel/random/boot_id"
	boot := mustRun(s.t, s.ssh("ssh-key", "cat", bootID))
	mustRun(s.t, s.command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "new-key"))
	leavers := strings.TrimSpace(mustRun(s.t, s.command("ssh-keygen", "-y", "-f", "ssh-key")))
	s.edit(labcluster.ClusterFile, leavers, strings.TrimSpace(string(orFatal(os.ReadFile(filepath.Join(s.Dir(), "new-key.pub")))(s.t))))
	s.edit(labcluster.ClusterFile, "    endpoint:", "    kubeletConfiguration: {maxPods: 66}\n    endpoint:")

	wantAll(s.t, s.upgrade(0), "change kubeletConfiguration, users in place", "is as its file says")
	s.awaitKubectl("66", "get", "node", node, "-o", "jsonpath={.status.capacity.pods}")
	if output, err := s.ssh("ssh-key", "true").CombinedOutput(); err == nil || !strings.Contains(string(output), "Permission denied") {
		s.t.Errorf("with the key that was removed: %v\n%s", err, output)
	}
	if now := mustRun(s.t, s.ssh("new-key", "sudo", "cat", bootID)); now != boot {
		s.t.Errorf("the node is in the boot %s, want still %s", now, boot)
	}
}

func (s site) kubectl(args ...string) *exec.Cmd {
	return s.command("kubectl", append([]string{"--kubeconfig", "lab/lab-eks-a-cluster.kubeconfig", "--request-timeout=60s"}, args...)...)
}

// awaitKubectl rides out an API server that an emulated CPU is starving.
func (s site) awaitKubectl(want string, args ...string) string {
	s.t.Helper()
	return eventually(s.t, bootLimit, want, func() *exec.Cmd { return s.kubectl(args...) })
}

func (s site) apply(manifest string) {
	s.t.Helper()
	s.awaitKubectl("/", "apply", "--validate=false", "-f", orFatal(filepath.Abs(filepath.Join("testdata/fleet", manifest)))(s.t))
}
