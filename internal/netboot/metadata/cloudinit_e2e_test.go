//go:build e2e

package metadata

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// crawl runs the two functions with which cloud-init's Ec2 data source reads a
// service. The data source itself would also look up outside names.
const crawl = `
import sys
from cloudinit.sources import normalize_pubkey_data
from cloudinit.sources.helpers import ec2
data = ec2.get_instance_userdata("2009-04-04", sys.argv[1], retries=0)
facts = ec2.get_instance_metadata("2009-04-04", sys.argv[1], retries=0)
print(repr(data), facts["instance-id"], facts["local-hostname"], facts["tags"], facts["operating-system"]["distro"],
      sorted(normalize_pubkey_data(facts["public-keys"])))
`

func TestCloudInitReadsTheService(t *testing.T) {
	s, dir := startSite(t), t.TempDir()
	// Unpacked and not installed, since the package would enable its services.
	unpack := exec.CommandContext(t.Context(), "sh", "-ec", "apt-get download -qq cloud-init; dpkg-deb -x cloud-init_*.deb .")
	unpack.Dir = dir
	if output, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("unpacking Debian's cloud-init: %v\n%s", err, output)
	}
	expect := func(data string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "/usr/bin/python3", "-c", crawl, s.url)
		cmd.Env = []string{"PYTHONPATH=" + filepath.Join(dir, "usr/lib/python3/dist-packages")}
		want := data + " id-1 one ['a', 'b'] debian ['ssh-ed25519 AAAA first', 'ssh-ed25519 BBBB second']"
		if output, err := cmd.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), want+"\n") {
			t.Fatalf("got %v and\n%s\nwant %s", err, output, want)
		}
	}
	s.addMachine("one", 1, &tinkv1.MetadataInstance{
		ID: "id-1", Tags: []string{"a", "b"}, SSHKeys: []string{"ssh-ed25519 AAAA first\n", "ssh-ed25519 BBBB second"},
		OperatingSystem: &tinkv1.MetadataInstanceOperatingSystem{Distro: "debian"},
	})
	s.expect(1, userData, 404, "has no Workflow")
	// The text of a refusal must not pass for user data.
	expect("''")
	s.addWorkflow("one", 1, tinkv1.WorkflowStateSuccess, true)
	s.expect(1, userData, 200, "#cloud-config\nkeys: of one")
	expect(`b'#cloud-config\nkeys: of one'`)
}
