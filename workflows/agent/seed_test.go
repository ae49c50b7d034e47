package agent

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

const nodeUserData = "runcmd: ['kubeadm join && echo success > /run/cluster-api/bootstrap-success.complete']"

// sshdSettings seeds an image, and returns the settings with which the real sshd would meet the user ops.
func sshdSettings(t *testing.T, userData string, files map[string]string) []string {
	root := newRoot(t, map[string]string{"etc/cloud/cloud.cfg": ""})
	must(t, root.MkdirAll("etc/ssh/sshd_config.d", 0o755))
	dir := filepath.Join(root.Name(), "etc/ssh")
	for name, text := range files {
		must(t, root.WriteFile("etc/ssh/"+name, []byte(strings.ReplaceAll(text, "/etc/ssh", dir)), 0o644))
	}
	must(t, plantSeed(root, protocol.Seed{UserData: []byte(userData)}))
	must(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", dir+"/key").Run())
	// As root, sshd would want a folder in /run.
	output, err := exec.Command("unshare", "--user", "/usr/sbin/sshd", "-T", "-f", dir+"/sshd_config", "-h", dir+"/key",
		"-C", "user=ops,host=admin,addr=192.0.2.1").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return strings.Split(string(output), "\n")
}

func TestANodesSSHServerTakesNoPasswords(t *testing.T) {
	const (
		include = "Include /etc/ssh/sshd_config.d/*.conf\n"
		allow   = "PasswordAuthentication yes\nkbdinteractiveauthentication=yes\n"
		// The image's other settings must stay as they are.
		rest = "Port 2222\nSubsystem sftp internal-sftp\nMaxAuthTries 4\nMatch User ops\n  MaxAuthTries 2\n"
	)
	for name, files := range map[string]map[string]string{
		"sshd's defaults":       {"sshd_config": include + rest},
		"an early drop-in":      {"sshd_config": include + rest, "sshd_config.d/00-a.conf": allow},
		"a drop-in's Match":     {"sshd_config": include + rest, "sshd_config.d/00-a.conf": "Match User ops\n" + allow},
		"ahead of the drop-ins": {"sshd_config": allow + include + rest + allow},
		"no drop-ins":           {"sshd_config": "ChallengeResponseAuthentication yes\n" + rest + allow},
	} {
		got := sshdSettings(t, nodeUserData, files)
		for _, want := range []string{"passwordauthentication no", "kbdinteractiveauthentication no", "port 2222", "maxauthtries 2"} {
			if !slices.Contains(got, want) {
				t.Errorf("%s: sshd does not have %q", name, want)
			}
		}
	}
	own := sshdSettings(t, "#cloud-config\nssh_pwauth: true\n", map[string]string{"sshd_config": include + allow})
	if !slices.Contains(own, "passwordauthentication yes") {
		t.Error("a machine that is no node has lost its passwords")
	}
}

func TestTheVerdictBringsTheHostKeys(t *testing.T) {
	a, root := newAdmin(t, http.StatusOK), newRoot(t, map[string]string{
		cloudInitResult:                    noErrors,
		"etc/ssh/ssh_host_ecdsa_key.pub":   "ecdsa-sha2-nistp256 AAAA root@n0\n",
		"etc/ssh/ssh_host_ed25519_key.pub": "ssh-ed25519 BBBB root@n0\n",
		"etc/ssh/ssh_host_ed25519_key":     "private",
	})
	must(t, plantReporter(root, a.credential))
	must(t, ReportFirstBoot(t.Context(), root.Name()))
	want := []string{"ecdsa-sha2-nistp256 AAAA root@n0", "ssh-ed25519 BBBB root@n0"}
	if _, verdict := a.heard(); !slices.Equal(verdict.HostKeys, want) {
		t.Errorf("got %q, want %q", verdict.HostKeys, want)
	}
}
