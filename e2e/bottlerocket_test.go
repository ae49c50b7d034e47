//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const (
	bottlerocketBoot     = "6b636168-7420-6568-2070-6c616e657421"
	bottlerocketRoot     = "5526016a-1a97-4ea4-b39a-b7c8c6ca4502"
	bottlerocketHash     = "598f10af-c955-4456-6a99-7720068a6cea"
	bottlerocketReserved = "0c5d99a5-d331-4147-baef-08e2b855bdc9"
	bottlerocketPrivate  = "440408bb-eb0b-4328-a6e5-a29038fad706"

	privateStartMiB = 4005
	bootstrapImage  = "registry.example/bottlerocket-bootstrap:v1-28"
)

// bottlerocketLayout is that of the image metal-k8s-1.28, in MiB.
var bottlerocketLayout = []struct {
	name, kind  string
	start, size int
}{
	{"BIOS-BOOT", "21686148-6449-6e6f-744e-656564454649", 1, 4},
	{"EFI-SYSTEM", "c12a7328-f81f-11d2-ba4b-00a0c93ec93b", 5, 5},
	{"BOTTLEROCKET-BOOT-A", bottlerocketBoot, 10, 80},
	{"BOTTLEROCKET-ROOT-A", bottlerocketRoot, 90, 1840},
	{"BOTTLEROCKET-HASH-A", bottlerocketHash, 1930, 20},
	{"BOTTLEROCKET-RESERVED-A", bottlerocketReserved, 1950, 55},
	{"EFI-BACKUP", "b39ce39c-0a00-b4ab-2d11-f18f8237a21c", 2005, 5},
	{"BOTTLEROCKET-BOOT-B", bottlerocketBoot, 2010, 80},
	{"BOTTLEROCKET-ROOT-B", bottlerocketRoot, 2090, 1840},
	{"BOTTLEROCKET-HASH-B", bottlerocketHash, 3930, 20},
	{"BOTTLEROCKET-RESERVED-B", bottlerocketReserved, 3950, 55},
	{"BOTTLEROCKET-PRIVATE", bottlerocketPrivate, privateStartMiB, 89},
	{"", "626f7474-6c65-6474-6861-726d61726b73", 4094, 1024},
}

// bottlerocketImage returns a raw image with Bottlerocket's layout, which cannot boot.
func bottlerocketImage(t *testing.T) string {
	dir := t.TempDir()
	image, root, private := filepath.Join(dir, "bottlerocket.img"), filepath.Join(dir, "root"), filepath.Join(dir, "private")
	writeFile(t, filepath.Join(root, "etc/os-release"), "ID=bottlerocket\nVARIANT_ID=metal-k8s-1.28\n")
	writeFile(t, filepath.Join(root, "usr/bin/kubelet"), strings.Repeat(rand.Text(), 1<<16))
	writeFile(t, filepath.Join(private, "bootconfig.data"), strings.Repeat("the image's own, and longer than the new one\n", 10))
	mustRun(t, exec.Command("truncate", "-s", "5119M", image))
	var table []string
	for i, p := range bottlerocketLayout {
		table = append(table, "-n", fmt.Sprintf("%d:%dM:+%dM", i+1, p.start, p.size), "-t", fmt.Sprintf("%d:%s", i+1, p.kind), "-c", fmt.Sprintf("%d:%s", i+1, p.name))
		if content := map[string]string{bottlerocketBoot: root, bottlerocketRoot: root, bottlerocketPrivate: private}[p.kind]; content != "" {
			mustRun(t, exec.Command("mke2fs", "-qF", "-t", "ext4", "-d", content, "-E", fmt.Sprintf("nodiscard,offset=%d", p.start<<20), image, fmt.Sprintf("%dM", p.size)))
		}
	}
	// Bank A has a priority and has booted. Bank B has a lower priority, and one try left.
	table = append(table, "-A", "3:set:49", "-A", "3:set:56", "-A", "8:set:48", "-A", "8:set:52", "-u", "13:5b94e8df-28b8-485c-9d19-362263b5944c", image)
	mustRun(t, exec.Command("sgdisk", table...))
	return image
}

// showSeed prints the TOML files in its arguments as one line for each value.
// User data in base64 is shown decoded.
const showSeed = `
import base64, sys, tomllib
def show(path, value):
    if isinstance(value, dict):
        for key in value:
            show(path + [key], value[key])
    elif path[-1] == "user-data":
        print("/".join(path), "=", base64.b64decode(value, validate=True).decode())
    else:
        print("/".join(path), "=", value)
for name in sys.argv[1:]:
    show([], tomllib.load(open(name, "rb")))
`

func TestBottlerocketIsStreamedAndSeeded(t *testing.T) {
	image := bottlerocketImage(t)
	mustRun(t, exec.Command("lz4", "-q", image, image+".lz4"))
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.BIOS}}}, image+".lz4")
	s.edit(labcluster.ClusterFile, "kubernetesVersion: ", "kubernetesVersion: \"1.28\" # not ")
	s.edit(labcluster.ClusterFile, "  hardwareSelector:", `  osFamily: bottlerocket
  hostOSConfiguration:
    ntpConfiguration: {servers: [192.0.2.1]}
    bottlerocketConfiguration:
      kubernetes: {maxPods: 50}
      kernel: {sysctlSettings: {vm.max_map_count: "262144"}}
  hardwareSelector:`)
	create := s.netboot("--bottlerocket-bootstrap-image", bootstrapImage)
	create.await(saysInstalled, bootLimit)
	s.powerOff()
	create.interrupt()
	wantAll(t, create.text(), "experimental", "private partition is number 12")

	disk, files := s.DiskPath(node, 0), t.TempDir()
	private := fmt.Sprintf("%s?offset=%d", disk, privateStartMiB<<20)
	mustRun(t, exec.Command("e2fsck", "-fn", private))
	mustRun(t, exec.Command("debugfs", "-R", "rdump / "+files, private))
	const vector = "6b65726e656c207b7d" + "000000" + "0c000000" + "99030000" + "23424f4f54434f4e4649470a"
	if got := hex.EncodeToString([]byte(mustRun(t, exec.Command("cat", files+"/bootconfig.data")))); got != vector {
		t.Errorf("bootconfig.data is %s, want %s", got, vector)
	}
	wantAll(t, mustRun(t, exec.Command("python3", "-c", showSeed, files+"/net.toml", files+"/user-data.toml")),
		"version = 3\n",
		nodeMAC+"/primary = True\n",
		nodeMAC+"/static4/addresses = ['192.0.2.11/24', '192.0.2.100/32']\n",
		nodeMAC+"/route = [{'to': 'default', 'via': '192.0.2.1'}]\n",
		"settings/dns/name-servers = ['192.0.2.1']\n",
		"settings/network/hostname = "+node+"\n",
		"settings/ntp/time-servers = ['192.0.2.1']\n",
		"settings/kernel/sysctl/vm.max_map_count = 262144\n",
		"settings/kubernetes/standalone-mode = True\n",
		"settings/kubernetes/authentication-mode = tls\n",
		"settings/kubernetes/server-tls-bootstrap = False\n",
		"settings/kubernetes/cluster-domain = cluster.local\n",
		"settings/kubernetes/max-pods = 50\n",
		"settings/kubernetes/node-ip = 192.0.2.11\n",
		"settings/kubernetes/provider-id = tinkerbell://eksa-system/"+node+"\n",
		`settings/host-containers/admin/user-data = {"ssh":{"authorized-keys":["ssh-ed25519 `,
		"settings/host-containers/kubeadm-bootstrap/enabled = True\n",
		"settings/host-containers/kubeadm-bootstrap/superpowered = True\n",
		"settings/host-containers/kubeadm-bootstrap/source = "+bootstrapImage+"\n",
		"settings/host-containers/kubeadm-bootstrap/user-data = write_files:",
		"path: /var/lib/kubeadm/pki/ca.key\n", "path: /tmp/kubeadm.yaml\n", "apiVersion: kubeadm.k8s.io/v1beta3\n",
		"kubernetesVersion: v1.28.", "certificatesDir: /var/lib/kubeadm/pki\n", "\nruncmd: ControlPlaneInit\n")

	wantAll(t, mustRun(t, exec.Command("sgdisk", "--verify", disk)), "No problems found")
	wantAll(t, mustRun(t, exec.Command("sgdisk", "-i", "3", "-i", "8", disk)), "flags: 0102000000000000", "flags: 0011000000000000")
	for i, p := range bottlerocketLayout {
		entry := func(file string) string { return mustRun(t, exec.Command("sgdisk", "-i", fmt.Sprint(i+1), file)) }
		if got, want := entry(disk), entry(image); got != want {
			t.Errorf("partition %d is:\n%s\nwant:\n%s", i+1, got, want)
		}
		if p.kind != bottlerocketPrivate {
			mustRun(t, exec.Command("cmp", "-i", fmt.Sprintf("%dM", p.start), "-n", fmt.Sprintf("%dM", p.size), image, disk))
		}
	}
}
