//go:build e2e

package agent

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

// chooseNetwork has cloud-init merge its settings in a root, and choose between them and the seed's network.
const chooseNetwork = `
import sys
from cloudinit import helpers, stages, util
from cloudinit.sources.DataSourceNoCloud import DataSourceNoCloud
root = sys.argv[1]
init = stages.Init()
init._cfg = util.read_conf_with_confd(root + "/etc/cloud/cloud.cfg")
init._paths = helpers.Paths({"cloud_dir": root + "/var/lib/cloud", "run_dir": root + "/run"})
init.datasource = DataSourceNoCloud(init._cfg, None, init._paths)
init.datasource._network_config = util.read_conf(root + "/var/lib/cloud/seed/nocloud/network-config")
print(init._find_networking_config()[0])
`

func TestCloudInitTakesTheSeedsNetwork(t *testing.T) {
	dir := t.TempDir()
	// Unpacked and not installed, since the package would enable its services.
	unpack := exec.CommandContext(t.Context(), "sh", "-ec", "apt-get download -qq cloud-init; dpkg-deb -x cloud-init_*.deb .")
	unpack.Dir = dir
	if output, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("unpacking Debian's cloud-init: %v\n%s", err, output)
	}
	const (
		main, dropIn = "etc/cloud/cloud.cfg", "etc/cloud/cloud.cfg.d/99-network.cfg"
		off          = "network: {config: disabled}\n"
		seeds        = "{'version': 2, 'ethernets': {'seeded': {}}}"
	)
	for name, test := range map[string]struct {
		image           map[string]string
		afterSeed, want string
	}{
		"turned off":           {map[string]string{main: "", dropIn: off}, "", seeds},
		"off in the main file": {map[string]string{main: "users: []\nnetwork:\n  config: disabled\n"}, "", seeds},
		"the image's own":      {map[string]string{main: "", dropIn: `{"network": {"version": 2, "ethernets": {"old": {}}}}`}, "", seeds},
		"off by a template":    {map[string]string{main: "system_info:\n  network: {renderers: [netplan]}\n"}, off, "None"},
	} {
		root := newRoot(t, test.image)
		must(t, plantSeed(root, protocol.Seed{NetworkConfig: []byte(seeds)}))
		if test.afterSeed != "" {
			must(t, root.WriteFile(dropIn, []byte(test.afterSeed), 0o644))
		}
		cmd := exec.CommandContext(t.Context(), "/usr/bin/python3", "-c", chooseNetwork, root.Name())
		cmd.Env = []string{"PYTHONPATH=" + filepath.Join(dir, "usr/lib/python3/dist-packages")}
		if output, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(output)) != test.want {
			t.Errorf("%s: got %v and\n%s\nwant %s", name, err, output, test.want)
		}
	}
}
