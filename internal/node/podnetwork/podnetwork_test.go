package podnetwork

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

// nodeEvents is what kubectl prints on 192.0.2.11, while nodes come and go.
const nodeEvents = `ADDED,,192.0.2.11
ADDED,10.244.1.0/24,192.0.2.99
ADDED,10.244.2.0/24,192.0.2.12 2001:db8::12
ADDED,10.244.3.0/24,192.0.2.13
ADDED,10.244.4.0/24,
ADDED,10.244.5.0/24,198.51.100.7
MODIFIED,10.244.1.0/24,192.0.2.11
ADDED,10.244.3.0/24,192.0.2.14
DELETED,10.244.3.0/24,192.0.2.13
ADDED,10.244.6.0/24,192.0.2.16
DELETED,10.244.6.0/24,192.0.2.16
`

func TestRoutesFollowTheNodes(t *testing.T) {
	dir, node := t.TempDir(), netnstest.New(t)
	netnstest.NewSwitch(t).Plug(netnstest.Port{In: node, Name: "eth0", Address: "192.0.2.11/24"})
	if err := os.WriteFile(filepath.Join(dir, "kubectl"), []byte("#!/bin/sh\ncat <<END\n"+nodeEvents+"END\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	config := filepath.Join(dir, "net.d", "bridge.conflist")
	var output string
	for range 2 {
		output = node.Run("env", "PATH="+dir+":"+os.Getenv("PATH"), "CNI_CONFIG="+config, "KUBERNETES_DIR="+dir, "sh", "pod-network.sh", "follow", "10.244.0.0/16")
	}
	if !strings.Contains(output, "no route to the pods of 198.51.100.7") {
		t.Errorf("a node on another subnet is not reported:\n%s", output)
	}
	routes := strings.Join(strings.Fields(node.Run("ip", "route", "show", "proto", "static")), " ")
	if want := "10.244.2.0/24 via 192.0.2.12 dev eth0 10.244.3.0/24 via 192.0.2.14 dev eth0"; routes != want {
		t.Errorf("got the routes %q, want %q", routes, want)
	}
	if rules := node.Run("iptables", "-t", "nat", "-S"); strings.Count(rules, "-s 10.244.0.0/16 ! -d 10.244.0.0/16 -j MASQUERADE") != 1 {
		t.Errorf("want one rule for traffic that leaves the cluster, got:\n%s", rules)
	}
	var network struct {
		Plugins []struct{ IPAM struct{ Subnet string } }
	}
	text, _ := os.ReadFile(config)
	if err := json.Unmarshal(text, &network); err != nil || network.Plugins[0].IPAM.Subnet != "10.244.1.0/24" {
		t.Errorf("got %v and\n%s", err, text)
	}
}
