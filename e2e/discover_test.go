//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const bystander = "bystander"

func diskWithData(t *testing.T) lab.Disk {
	path := filepath.Join(t.TempDir(), "data.img")
	mustRun(t, exec.Command("mke2fs", "-qF", "-t", "ext4", path, "256M"))
	return lab.Disk{File: path, Serial: "PRECIOUS"}
}

func (s site) powerOnAll(machines ...string) {
	for _, name := range machines {
		if err := s.PowerOn(s.t.Context(), name); err != nil {
			s.t.Fatal(err)
		}
	}
}

func TestThreeMachinesAreDiscoveredAndTheFileMakesACluster(t *testing.T) {
	spec := withDHCPHost(lab.Machine{SecureBoot: true, LocalIPMI: true})
	small := lab.Machine{Name: "spare", Firmware: lab.BIOS, CPUs: 1, MemoryMiB: 512, SpareNICs: []string{"e1000e"}}
	spec.Machines = append(spec.Machines, small, lab.Machine{Name: bystander, Firmware: lab.BIOS, CPUs: 1, MemoryMiB: 512, Disks: []lab.Disk{diskWithData(t)}})
	s := newSite(t, spec, nodeImage(t))
	mustRun(t, s.command("rm", labcluster.HardwareFile))
	dnsmasq := s.serveDHCPFromOtherHost()
	writes := func() string { return s.lastWrite(node, 0) + s.lastWrite("spare", 0) + s.lastWrite(bystander, 0) }
	before := writes()

	declined := start(t, s.command(ingot, "discover"))
	declined.exit(1, commandLimit)
	wantAll(t, declined.text(), "EVERY machine on lab0", "Type lab0 to go on", "no machine has been answered")

	discover := start(t, s.command(ingot, "discover", "--yes"))
	discover.await("switch the machines on now", commandLimit)
	s.powerOnAll(node)
	discover.await("is node-1 in the file now", bootLimit)
	s.powerOff()
	s.powerOnAll(bystander, "spare")
	discover.await("is node-3 in the file now", bootLimit)
	// Its network comes first, and this time it goes on to its disk.
	eventually(t, bootLimit, "Booting from Hard Disk", func() *exec.Cmd { return exec.Command("cat", s.ConsoleLog(bystander)) })
	discover.interrupt()
	discover.exit(0, commandLimit)
	for _, name := range []string{"spare", bystander} {
		if err := s.PowerOff(t.Context(), name); err != nil {
			t.Fatal(err)
		}
		if boots := strings.Count(mustRun(t, exec.Command("cat", s.ConsoleLog(name))), "HookOS is starting"); boots != 1 {
			t.Errorf("%s was caught %d times", name, boots)
		}
	}
	if after := writes(); after != before {
		t.Errorf("the disks' times went from\n%sto\n%s", before, after)
	}
	wantAll(t, dnsmasq.text(), "DHCPACK")
	wantAll(t, discover.text(), "DHCP mode proxy", "Added 2 machines to hardware.csv, and 1 more as comments")
	file := string(orFatal(os.ReadFile(filepath.Join(s.Dir(), labcluster.HardwareFile)))(t))
	wantAll(t, file, "\nnode-1,02:00:5e:10:00:01,192.0.2.11,", "Secure Boot on", "QEMU", "type=cp,/dev/disk/by-id/virtio-lab-disk0",
		"port "+lab.SpareNIC(0).MAC.String()+", link", "virtio-PRECIOUS, virtio disk, 256MB, holds data")
	if !regexp.MustCompile(`\n# node-[23],02:00:5e:10:00:03,`).MatchString(file) {
		t.Errorf("want the row of the machine with data as a comment:\n%s", file)
	}

	create := s.netboot()
	create.exit(0, clusterLimit)
	wantAll(t, mustRun(t, s.command("kubectl", "--kubeconfig", "lab/lab-eks-a-cluster.kubeconfig", "get", "nodes")), node, " Ready ")
}

const ruleSet = `apiVersion: tinkerbell.org/v1alpha1
kind: Template
metadata: {name: write, namespace: eksa-system}
spec:
  data: |
    name: write
    tasks:
    - name: write
      worker: "{{.worker_id}}"
      actions:
      - {name: image, image: image2disk, timeout: 600, environment: {IMG_URL: "{{.image}}", DEST_DISK: /dev/vda}}
---
apiVersion: tinkerbell.org/v1alpha1
kind: WorkflowRuleSet
metadata: {name: qemu, namespace: eksa-system}
spec:
  rules: ['{"product": {"vendor": [{"prefix": "QE"}]}, "blockDevices": {"name": ["vda"]}}']
  workflow:
    template: {ref: write, agentValue: worker_id, kvs: {image: IMAGE}}
`

func TestARuleSetEnrolsABlankMachineAndSparesOneWithData(t *testing.T) {
	image := smallImage(t)
	spec := withDHCPHost(lab.Machine{Firmware: lab.BIOS, CPUs: 1, MemoryMiB: 512})
	spec.Machines = append(spec.Machines, lab.Machine{Name: bystander, Firmware: lab.BIOS, CPUs: 1, MemoryMiB: 512, Disks: []lab.Disk{diskWithData(t)}})
	s := newSite(t, spec, image)
	s.serveDHCPFromOtherHost()
	before := s.lastWrite(bystander, 0)
	serve := start(t, s.Command(context.Background(), ingot, "serve", "--state-dir", stateDir, "--dhcp-mode", "auto-proxy", "--auto-discovery", "--auto-enrollment"))
	serve.await("ready, with", commandLimit)
	writeFile(t, filepath.Join(s.Dir(), "rules.yaml"), strings.Replace(ruleSet, "IMAGE", image, 1))
	mustRun(t, s.store("apply", "-f", "rules.yaml"))

	s.powerOnAll(node, bystander)
	serve.await("it has a disk that holds data, and so gets no Workflow", bootLimit)
	eventually(t, bootLimit, "enrollment-02-00-5e-10-00-01 SUCCESS", func() *exec.Cmd {
		return s.store("get", "workflows", "-A", "-o", "jsonpath={.items[*].metadata.name} {.items[*].status.state}")
	})
	eventually(t, bootLimit, "Booting from Hard Disk", func() *exec.Cmd { return exec.Command("cat", s.ConsoleLog(bystander)) })
	wantAll(t, mustRun(t, s.store("get", "hardware", "discovery-02-00-5e-10-00-02", "-o", "jsonpath={.status.attributes.inBand.blockDevices}")), "PRECIOUS")
	if after := s.lastWrite(bystander, 0); after != before {
		t.Errorf("the disk with data was written to at %s", after)
	}
}
