//go:build e2e

package e2e

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

func TestAMissingNICDriverIsNamed(t *testing.T) {
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.BIOS, NIC: "e1000e"}}}, smallImage(t))
	// Another name of the same length takes the driver out of the archive, which is not compressed as a whole.
	hook := t.TempDir()
	mustRun(t, exec.Command(ingot, "hookos", "build", "-o", hook))
	initramfs := filepath.Join(hook, "initramfs-x86_64")
	archive, err := os.ReadFile(initramfs)
	if err != nil || !bytes.Contains(archive, []byte("e1000e.ko")) {
		t.Fatalf("%s names no e1000e.ko: %v", initramfs, err)
	}
	writeFile(t, initramfs, string(bytes.ReplaceAll(archive, []byte("e1000e.ko"), []byte("absent.ko"))))
	start(t, s.command("busybox", "httpd", "-f", "-p", "192.0.2.1:8080", "-h", hook))
	s.edit(labcluster.ClusterFile, "  tinkerbellIP:", "  hookImagesURLPath: http://192.0.2.1:8080\n  tinkerbellIP:")

	create := s.netboot()
	create.await("agent    stalled: the kernel was fetched, but no agent called", bootLimit)
	create.await("1. HookOS has no driver for this NIC", commandLimit)
	eventually(t, bootLimit, "8086:10d3", func() *exec.Cmd { return exec.Command("cat", s.ConsoleLog(node)) })
}

// The user's files are wrong twice. Each run ends at once, and the next needs no hand at the machine.
func TestAWrongDiskIsRefusedAndTheRightOneThenInstalled(t *testing.T) {
	data := make([]byte, 128<<20)
	rand.Read(data)
	dataDisk := filepath.Join(t.TempDir(), "data.img")
	writeFile(t, dataDisk, string(data))
	mustRun(t, exec.Command("mke2fs", "-qF", "-t", "ext4", "-E", "nodiscard", dataDisk))
	before := mustRun(t, exec.Command("sha256sum", dataDisk))
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.BIOS, Disks: []lab.Disk{
		{File: dataDisk, Serial: "PRECIOUS"}, {Serial: "BLANK"}, {Bus: lab.USB, Serial: "STICK"},
	}}}}, smallImage(t))

	create := s.netboot()
	create.exit(1, bootLimit)
	wantAll(t, create.text(), "action   failed: write the image", "/dev/vda", "PRECIOUS", "BLANK", "can mean another one")
	wantAll(t, mustRun(t, s.command(ingot, "logs", node)), "PRECIOUS")

	s.edit(labcluster.HardwareFile, "/dev/vda", "/dev/sda")
	create = s.create()
	create.exit(1, bootLimit)
	wantAll(t, create.text(), "its disk /dev/sda will be erased", "removable")

	s.edit(labcluster.HardwareFile, "/dev/sda", "serial:BLANK")
	s.create().await(saysInstalled, bootLimit)
	s.powerOff()
	wantAll(t, s.readInstalled(1, "/var/lib/cloud/seed/nocloud/meta-data"), node)
	if after := mustRun(t, exec.Command("sha256sum", dataDisk)); after != before {
		t.Errorf("the disk with data has changed: %s, was %s", after, before)
	}
}

func TestAFailingKubeadmEndsTheWaitWithItsOwnWords(t *testing.T) {
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{MemoryMiB: 1536}}}, nodeImage(t))
	create := s.netboot()
	create.exit(1, clusterLimit)
	wantAll(t, create.text(), "kubeadm  failed", "[ERROR Mem]", "--reimage")
	wantAll(t, mustRun(t, s.command(ingot, "logs", node)), "[preflight]")

	create = s.create()
	create.exit(1, commandLimit)
	wantAll(t, create.text(), "its first boot failed", "--reimage")
	s.create("--reimage").await(saysPowerOn, commandLimit)
}

func TestAnAgentThatGoesSilentIsReportedAndTheInstallStartsAgain(t *testing.T) {
	// With a second disk, the half-written one could pass for somebody's data.
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.BIOS, Disks: []lab.Disk{{}, {}}}}}, nodeImage(t))
	create := s.netboot()
	create.await("write the image: ", bootLimit)
	s.powerOff()
	create.await("action   stalled: the agent has gone silent", commandLimit)
	s.powerOn()
	create.await(saysInstalled, bootLimit)
}
