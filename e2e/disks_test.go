//go:build e2e

package e2e

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/installer/disk/mdtest"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// diskSpan is a part of a disk, in bytes.
type diskSpan struct{ start, size int64 }

var (
	// bulkSpan is the third partition of a bulkyImage, larger than the machine's memory.
	bulkSpan = diskSpan{144 << 20, 560 << 20}
	// oldMembers are the partitions of a formerMirror. Both end beyond a bulkyImage.
	oldMembers = []diskSpan{{1 << 20, 743 << 20}, {744 << 20, 20 << 20}}
)

const formerMirrorSize = 784 << 20

// One machine, four netboots: a power cut, the install, and two states that do not know of it.
func TestAFormerRAIDMemberIsInstalledOnceAndThenKept(t *testing.T) {
	image := bulkyImage(t)
	target, sibling := formerMirror(t)
	siblingBefore := diskSum(t, sibling, diskSpan{0, formerMirrorSize})
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{MemoryMiB: 512, Disks: []lab.Disk{
		{File: sibling, Serial: "SIBLING"}, {File: target, Serial: "TARGET"},
	}}}}, image)
	s.edit(labcluster.HardwareFile, "/dev/vda", "serial:TARGET")

	create := s.create()
	create.await(saysPowerOn, commandLimit)
	workflow := strings.TrimSpace(eventually(t, commandLimit, "workflow", func() *exec.Cmd { return s.store("get", "workflows", "-o", "name") }))
	eventually(t, commandLimit, "patched", func() *exec.Cmd {
		return s.store("patch", workflow, "--subresource=status", "--type=json",
			"-p", `[{"op":"add","path":"/status/tasks/0/actions/0/environment/VERIFY","value":"true"}]`)
	})
	s.powerOn()
	create.await("the target is", bootLimit)
	early, late := diskSpan{bulkSpan.start + 8<<20, 4096}, diskSpan{bulkSpan.start + bulkSpan.size - 4096, 4096}
	for deadline := time.Now().Add(bootLimit); diskSum(t, target, early) != diskSum(t, image, early); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the image does not reach the disk")
		}
	}
	s.powerOff()
	if diskSum(t, target, late) == diskSum(t, image, late) {
		t.Fatal("the power was cut too late to test anything")
	}
	if found := mustRun(t, exec.Command("wipefs", "--no-act", target)); found != "" {
		t.Errorf("the half-written disk has a table or another signature:\n%s", found)
	}
	wantAll(t, create.text(), `clearing the marks of the RAID array "old:root"`, `serial SIBLING, 34 MB) is part of the RAID array "old:root" too`)
	create.interrupt()
	mustRun(t, s.command("cp", "-a", labcluster.Name, "before"))

	resume := func() *process {
		create := s.create()
		create.await("the image is ready", commandLimit)
		s.powerOn()
		return create
	}
	create = resume()
	create.await(saysInstalled, bootLimit)
	// The image has nothing at the fallback path, and the network is first in the boot order.
	eventually(t, bootLimit, `"Ingot" from HD(1,GPT,`, func() *exec.Cmd { return exec.Command("grep", "-a", "BdsDxe: starting", s.ConsoleLog(node)) })
	s.powerOff()
	create.interrupt()
	_, afterInstall, _ := strings.Cut(mustRun(t, exec.Command("cat", s.ConsoleLog(node))), "leaving HookOS")
	if beforeDisk, _, _ := strings.Cut(afterInstall, `"Ingot"`); strings.Contains(beforeDisk, `"Network"`) {
		t.Errorf("the firmware tried the network before the new OS:\n%s", afterInstall)
	}
	wantAll(t, create.text(), "the disk reads back as written", `starts \EFI\ubuntu\grubx64.efi`,
		"warning: the installed OS has no driver for the NIC "+lab.MAC(0).String(), "virtio_net", "linux-modules-extra")
	if strings.Contains(create.text(), "no driver for the disk") {
		t.Error("the image has the disk's driver, and is said to lack it")
	}
	wantAll(t, mustRun(t, exec.Command("sgdisk", "--verify", target)), "No problems found")
	wantAll(t, s.readInstalled(1, "/var/lib/cloud/seed/nocloud/meta-data"), node)
	if diskSum(t, target, bulkSpan) != diskSum(t, image, bulkSpan) {
		t.Error("the disk's data is not the image's")
	}
	for _, old := range oldMembers {
		if found := mdtest.Probe(t, target, old.start, old.size); strings.Contains(found, "raid") {
			t.Errorf("a partition at %d would be a RAID member again:\n%s", old.start, found)
		}
	}
	installed := diskSum(t, target, diskSpan{0, formerMirrorSize})
	wantUnchanged := func(by string) {
		if diskSum(t, target, diskSpan{0, formerMirrorSize}) != installed || diskSum(t, sibling, diskSpan{0, formerMirrorSize}) != siblingBefore {
			t.Errorf("a disk has changed after a run with %s", by)
		}
	}

	mustRun(t, s.command("rm", "-r", labcluster.Name))
	create = s.netboot()
	create.exit(1, bootLimit)
	s.powerOff()
	wantAll(t, create.text(), "this state folder does not know", "--reimage")
	wantUnchanged("no state")

	mustRun(t, s.command("rm", "-r", labcluster.Name))
	mustRun(t, s.command("mv", "before", labcluster.Name))
	create = resume()
	create.await(saysInstalled, bootLimit)
	s.powerOff()
	wantAll(t, create.text(), `starts \EFI\ubuntu\grubx64.efi`)
	wantAll(t, mustRun(t, s.store("get", "workflows", "-o", "yaml")), "state: SUCCESS", "the disk holds this very install")
	wantUnchanged("an old copy of the state")
}

// bulkyImage is a smallImage with bulkSpan, a loader that only a boot entry
// leads to, and a kernel that drives virtio's disks. That of its NICs is only in the index.
func bulkyImage(t *testing.T) string {
	image, dir := smallImage(t), t.TempDir()
	mustRun(t, exec.Command("truncate", "-s", fmt.Sprint(bulkSpan.start+bulkSpan.size+1<<20), image))
	mustRun(t, exec.Command("sgdisk", "-e", image))
	mustRun(t, exec.Command("sgdisk", "-n", fmt.Sprintf("3:%dK:+%dK", bulkSpan.start>>10, bulkSpan.size>>10), image))
	// Every block differs from the others, and still packs well.
	fillDisk(t, image, bulkSpan, func(block []byte) { copy(block, bytes.Repeat([]byte(rand.Text()), len(block)/16)) })

	mustRun(t, exec.Command(ingot, "hookos", "build", "-o", dir))
	esp := image + "@@1M"
	mustRun(t, exec.Command("mformat", "-i", esp, "-T", "16384", "::"))
	mustRun(t, exec.Command("mmd", "-i", esp, "::/EFI", "::/EFI/ubuntu"))
	mustRun(t, exec.Command("mcopy", "-i", esp, filepath.Join(dir, "snponly.efi"), "::/EFI/ubuntu/grubx64.efi"))

	addKernel(t, image, map[string]string{
		"modules.builtin": "kernel/drivers/virtio/virtio_pci.ko\n",
		"modules.dep":     "renamed_blk.ko:\nvirtio_net.ko:\n",
		"modules.alias":   "alias virtio:d00000002v* renamed_blk\nalias virtio:d00000001v* virtio_net\n",
		"renamed_blk.ko":  "module",
	})
	return image
}

// addKernel gives a smallImage a folder of modules with these files.
func addKernel(t *testing.T, image string, files map[string]string) {
	dir := t.TempDir()
	script := "mkdir lib\ncd lib\nmkdir modules\ncd modules\nmkdir 6.8.0-kvm\ncd 6.8.0-kvm\n"
	for name, text := range files {
		writeFile(t, filepath.Join(dir, name), text)
		script += fmt.Sprintf("write %s %s\n", filepath.Join(dir, name), name)
	}
	debugfs := exec.Command("debugfs", "-w", "-f", "-", image+"?offset="+rootOffset)
	debugfs.Stdin = strings.NewReader(script)
	mustRun(t, debugfs)
}

// Three runs, each of which must end with every disk as it was.
func TestAMachineWithManyDisksKeepsThemAll(t *testing.T) {
	root, nodeDisk := t.TempDir(), filepath.Join(t.TempDir(), "node.img")
	writeFile(t, filepath.Join(root, "var/lib/rancher/k3s/agent/kubelet.kubeconfig"), "")
	mustRun(t, exec.Command("truncate", "-s", "100M", nodeDisk))
	mustRun(t, exec.Command("sgdisk", "-n", "1:1M:+64M", nodeDisk))
	mustRun(t, exec.Command("mke2fs", "-q", "-t", "ext4", "-d", root, "-E", "offset=1048576", nodeDisk, "64M"))
	whole := diskSpan{0, 100 << 20}
	before := diskSum(t, nodeDisk, whole)
	image := smallImage(t)
	addKernel(t, image, map[string]string{"modules.builtin": "ahci.ko\nvirtio_pci.ko\n", "modules.dep": "\n", "modules.alias": "\n"})
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.BIOS, MemoryMiB: 512, Disks: []lab.Disk{
		{Bus: lab.USB, Serial: "STICK"}, {Bus: lab.SATA, Serial: "NODE", File: nodeDisk},
		{Bus: lab.SATA, Serial: "SECOND"}, {Bus: lab.SATA, Serial: "THIRD"},
	}}}}, image)

	create := s.netboot()
	create.exit(1, bootLimit)
	for name, serial := range map[string]string{"sda": "NODE", "sdb": "SECOND", "sdc": "THIRD", "sdd": "STICK"} {
		if !regexp.MustCompile(`/dev/` + name + ` \([^)]*serial ` + serial).MatchString(create.text()) {
			t.Errorf("%s is not the drive %s:\n%s", name, serial, create.text())
		}
	}

	s.edit(labcluster.HardwareFile, "/dev/sda", "serial:NODE")
	create = s.create()
	create.exit(1, bootLimit)
	wantAll(t, create.text(), "holds a Kubernetes node (it has /var/lib/rancher/k3s/agent/kubelet.kubeconfig)")

	create = s.create("--reimage=" + node)
	create.exit(1, bootLimit)
	s.powerOff()
	wantAll(t, create.text(), "the image has no driver for the NIC "+lab.MAC(0).String(), "virtio_net", "left as it is")
	if diskSum(t, nodeDisk, whole) != before {
		t.Error("the node's disk has changed")
	}
}

// formerMirror returns two disks of random bytes that are members of one array.
func formerMirror(t *testing.T) (target, sibling string) {
	const siblingSize = 32 << 20
	target, sibling = filepath.Join(t.TempDir(), "target.img"), filepath.Join(t.TempDir(), "sibling.img")
	random := mathrand.NewChaCha8([32]byte{})
	for path, size := range map[string]int64{target: formerMirrorSize, sibling: siblingSize} {
		fillDisk(t, path, diskSpan{0, size}, func(block []byte) { _, _ = random.Read(block) })
	}
	for i, format := range []string{"1.0", "0.90"} {
		old := oldMembers[i]
		mustRun(t, exec.Command("sgdisk", "-n", fmt.Sprintf("%d:%dK:+%dK", i+1, old.start>>10, old.size>>10), target))
		mdtest.Mark(t, target, old.start, old.size, format, []string{"old:root", "old:swap"}[i])
	}
	mdtest.Mark(t, sibling, 0, siblingSize, "1.2", "old:root")
	return target, sibling
}

func fillDisk(t *testing.T, path string, span diskSpan, fill func(block []byte)) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	block := make([]byte, 64<<10)
	for done := int64(0); err == nil && done < span.size; done += int64(len(block)) {
		fill(block)
		_, err = file.WriteAt(block, span.start+done)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
}

// diskSum returns the checksum of as much of span as the file has.
func diskSum(t *testing.T, path string, span diskSpan) uint32 {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, io.NewSectionReader(file, span.start, span.size)); err != nil {
		t.Fatal(err)
	}
	return sum.Sum32()
}
