//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
	"github.com/ingot/ingot/internal/lab/layouttest"
)

// stockImageAndLayer builds both unless they are in the cache.
func stockImageAndLayer(t *testing.T) (image, layer string) {
	t.Helper()
	const script = "testdata/stock-image.sh"
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(script)
	if err != nil {
		t.Fatal(err)
	}
	image = filepath.Join(cache, "ingot-tests", fmt.Sprintf("stock-%.6x.img", sha256.Sum256(text)))
	if _, err := os.Stat(image); err != nil {
		mustRun(t, exec.Command("mkdir", "-p", filepath.Dir(image)))
		mustRun(t, exec.Command("sh", script, image))
	}
	layer, err = nodeimage.Cached(t.Context(), nodeimage.Options{
		LayerOnly: true, ForLab: true, ForEmulation: !lab.KVMWorks(), CacheDir: filepath.Join(cache, "ingot"),
		Progress: func(step string) { t.Log("layer:", step) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return image, layer
}

func TestAStockCloudImageBecomesACluster(t *testing.T) {
	image, layer := stockImageAndLayer(t)
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.UEFIWithIPXE}}}, image)
	s.edit(labcluster.ClusterFile, "  hardwareSelector:", "  osFamily: ubuntu\n  hardwareSelector:")
	create := s.netboot("--kubernetes-layer", layer)
	create.exit(0, clusterLimit)
	wantAll(t, create.text(), "the image is debian, and the image decides", "will be laid on the image", "the root on partition 1 has grown to 15 GiB")

	kubectl := func(args ...string) *exec.Cmd {
		return s.command("kubectl", append([]string{"--kubeconfig", "lab/lab-eks-a-cluster.kubeconfig", "--request-timeout=30s"}, args...)...)
	}
	wantAll(t, mustRun(t, kubectl("get", "nodes", "-o", "wide")), " Ready ", "bookworm", "containerd://")
	resolvesAService(t, kubectl, "first")
	onNode := mustRun(t, s.command("ssh", "-i", "ssh-key", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "lab@192.0.2.11",
		"df -BG --output=size,target / && findmnt -no SOURCE /boot && readlink /lib /usr/sbin/iptables && getconf GNU_LIBC_VERSION && "+
			"sudo iptables -t nat -S && sudo cat /sys/kernel/security/apparmor/profiles"))
	wantAll(t, onNode, "15G /", "/dev/vda16", "usr/lib\n/opt/ingot/bin/iptables\n", "glibc 2.36", "-N KUBE-KUBELET-CANARY", "cri-containerd.apparmor.d (enforce)")
}

const layoutActions = `
      - {name: write %[1]d, image: image2disk, timeout: 600, environment: {IMG_URL: %[2]q, DEST_DISK: "serial:DISK%[1]d", DEFER_PARTITION_TABLE: "true"}}
      - {name: lay %[1]d, image: kubernetes-layer, timeout: 600, environment: {ARCHIVE_URL: %[3]q}}
      - {name: seed %[1]d, image: nocloud-seed, timeout: 600}
      - {name: commit %[1]d, image: commit-partitions, timeout: 600}`

const layoutWorkflow = `apiVersion: tinkerbell.org/v1alpha1
kind: Template
metadata: {name: layouts, namespace: eksa-system}
spec:
  data: |
    version: "0.1"
    name: layouts
    tasks:
    - name: layouts
      worker: "{{ .device_1 }}"
      actions:%s
---
apiVersion: tinkerbell.org/v1alpha1
kind: Workflow
metadata: {name: layouts, namespace: eksa-system}
spec:
  templateRef: layouts
  hardwareRef: node-1
  hardwareMap: {device_1: %q}
  bootOptions: {toggleAllowNetboot: true}
`

// One boot installs each layout on a disk of its own. The agent's package tests XFS.
func TestTheRootOfEveryExt4LayoutIsGrownAndSeeded(t *testing.T) {
	const size = 6 << 30
	dir := t.TempDir()
	layer := filepath.Join(dir, "layer.tar.zst")
	writeFile(t, filepath.Join(dir, "usr/bin/kubeadm"), "from the layer")
	mustRun(t, exec.Command("tar", "-caf", layer, "-C", dir, "usr/bin/kubeadm"))
	layouts := slices.DeleteFunc(layouttest.All(), func(l layouttest.Layout) bool { return l.RootFilesystem() != "ext4" })
	machine, actions := lab.Machine{Firmware: lab.BIOS, MemoryMiB: 1024}, ""
	for i, layout := range layouts {
		machine.Disks = append(machine.Disks, lab.Disk{Size: size, Serial: fmt.Sprint("DISK", i)})
		actions += fmt.Sprintf(layoutActions, i, layout.Build(t, map[string]string{"etc/os-release": "ID=ubuntu\n", "etc/cloud/cloud.cfg": "{}\n"}), layer)
	}
	s := newSite(t, lab.Spec{Machines: []lab.Machine{machine}}, "")
	start(t, s.command(ingot, "serve", "--hardware-csv", labcluster.HardwareFile, "--state-dir", stateDir)).await("ready, with", commandLimit)
	eventually(t, commandLimit, node, func() *exec.Cmd {
		return s.store("patch", "hardware", node, "-n", "eksa-system", "--type=merge", "-p", `{"spec": {"userData": "#cloud-config\n# from the seed\n"}}`)
	})
	writeFile(t, filepath.Join(s.Dir(), "workflow.yaml"), fmt.Sprintf(layoutWorkflow, actions, nodeMAC))
	mustRun(t, s.store("apply", "-f", "workflow.yaml"))
	s.powerOn()
	const ended = `go-template={{with .status}}{{if eq .state "SUCCESS" "FAILED" "TIMEOUT"}}ended in {{.state}}: {{.}}{{end}}{{end}}`
	state := eventually(t, bootLimit, "ended in", func() *exec.Cmd { return s.store("get", "workflow", "layouts", "-n", "eksa-system", "-o", ended) })
	if !strings.Contains(state, "ended in SUCCESS") {
		t.Fatal("the Workflow", state)
	}
	s.powerOff()
	for i, layout := range layouts {
		layout.CheckGrown(t, s.DiskPath(node, i), size, map[string]string{
			"usr/bin/kubeadm": "from the layer", "var/lib/cloud/seed/nocloud/user-data": "from the seed",
		})
	}
}
