//go:build e2e

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// smallDisk keeps the copies of a mirror short.
const smallDisk = 6 << 30

// newStorageSite has one node with local volumes, and a disk of each of these serial numbers.
func newStorageSite(t *testing.T, serials ...string) site {
	machine := lab.Machine{BMC: &lab.BMC{}, DiskOnly: true}
	for _, serial := range serials {
		machine.Disks = append(machine.Disks, lab.Disk{Serial: serial, Size: smallDisk})
	}
	s := newSite(t, lab.Spec{Machines: []lab.Machine{machine}}, nodeImage(t))
	s.edit(labcluster.ClusterFile, "  clusterNetwork:", "  addOns: {localStorage: true}\n  clusterNetwork:")
	return s
}

func TestAMirroredNodeOutlivesEitherDiskAndAFullVolume(t *testing.T) {
	s := newStorageSite(t, "A", "B", "SPARE")
	s.edit(labcluster.HardwareFile, "/dev/vda", "mirror:serial:A|serial:B")
	create := s.create()
	create.exit(0, clusterLimit)
	wantAll(t, create.text(), "disks serial:A and serial:B will be erased")
	s.apply("diary.yaml")
	s.awaitKubectl("1 starts", "logs", "diary-0")
	s.step("a full volume leaves the node Ready", site.fillsItsVolume)
	s.awaitKubectl("False", "get", "node", node, "-o", `jsonpath={.status.conditions[?(@.type=="MirrorDegraded")].status}`)

	if !s.step("it runs on the second disk, and takes a new one in", func(s site) {
		s.restartsWithout(0)
		wantAll(s.t, mustRun(s.t, s.ssh("ssh-key", "sudo", "ingot-node", "add-disk", "serial:SPARE")), "the mirror is whole")
	}) {
		return
	}
	s.step("it runs on the new disk", func(s site) {
		s.restartsWithout(1)
		s.awaitKubectl("precious", "exec", "diary-0", "--", "cat", "/data/note")
		eventually(s.t, bootLimit, "its mirror is degraded: only /dev/vda is left", func() *exec.Cmd { return s.command(ingot, "status") })
	})
}

func (s site) fillsItsVolume() {
	filled := s.awaitKubectl("No space left", "exec", "diary-0", "--", "sh", "-c",
		"echo precious >/data/note; dd if=/dev/zero of=/data/full bs=1M count=100 2>&1; du -m /data/full; rm /data/full; sync")
	// The claim is of 10 MiB, from which its filesystem takes a little.
	if !strings.Contains(filled, "\n8\t") && !strings.Contains(filled, "\n9\t") {
		s.t.Errorf("want a file of 8 or 9 MiB:\n%s", filled)
	}
	wantAll(s.t, s.awaitKubectl("Ready=", "get", "node", node, "-o", "jsonpath={range .status.conditions[*]}{.type}={.status} {end}"),
		"Ready=True", "DiskPressure=False")
}

// restartsWithout cuts the power, and takes a disk away for good.
func (s site) restartsWithout(disk int) {
	s.powerOff()
	if err := s.PullDisk(node, disk); err != nil {
		s.t.Fatal(err)
	}
	s.powerOn()
	wantAll(s.t, eventually(s.t, bootLimit, "precious", func() *exec.Cmd {
		return s.asRoot("192.0.2.11", "cat /proc/mdstat /var/lib/ingot-volumes/pvc-*/note\n")
	}), "[2/1]")
}

func TestVolumesOnASecondDiskOutliveANewOS(t *testing.T) {
	s := newStorageSite(t, "SYSTEM", "VOLUMES")
	s.edit(labcluster.HardwareFile, ",disk,", ",disk,volume_disk,")
	s.edit(labcluster.HardwareFile, "/dev/vda", "serial:SYSTEM,serial:VOLUMES")
	s.create().exit(0, clusterLimit)
	s.apply("diary.yaml")
	s.awaitKubectl("1 starts", "logs", "diary-0")
	files := func() string {
		return mustRun(t, s.asRoot("192.0.2.11", "findmnt -no SOURCE /var/lib/ingot-volume-files; ls -i /var/lib/ingot-volume-files\n"))
	}
	wantAll(t, files(), "/dev/vdb", ".ext4")

	s.getsANewImage()
	if after := files(); !strings.Contains(after, "/dev/vdb") || strings.Count(after, ".ext4") != 1 {
		t.Errorf("want the one file on the second disk, got:\n%s", after)
	}
}
