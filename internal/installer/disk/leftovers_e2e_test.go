//go:build e2e

package disk

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAVolumeGroupInALogicalPartitionIsFoundAndErased(t *testing.T) {
	file, siblingFile := randomDisk(t, 32*mib).Path, randomDisk(t, 16*mib).Path
	sfdisk := exec.Command("sfdisk", "-q", file)
	sfdisk.Stdin = strings.NewReader("label: dos\n2048,,5\n16384,32768,8e\n")
	must(t, sfdisk.Run())
	target, sibling, lone := loopDevice(t, file), loopDevice(t, siblingFile), loopDevice(t, sparseFile(t, 16*mib))
	logical := Partition{Number: 5, Start: 8 * mib, Size: 16 * mib}
	must(t, Expose(target, []Partition{logical}))
	members := []string{target.Path + "p5", sibling.Path}
	// LVM sees no other device, and leaves nothing on this machine.
	t.Setenv("LVM_SYSTEM_DIR", t.TempDir())
	lvm := func(command string, args ...string) {
		run(t, "lvm", append([]string{command, "--driverloaded=n", "--config=devices/obtain_device_list_from_udev=0",
			"--devices", strings.Join(append(members, lone.Path), ",")}, args...)...)
	}
	lvm("vgcreate", append([]string{"first-name"}, members...)...)
	lvm("vgrename", "first-name", "ubuntu-vg")
	lvm("pvcreate", lone.Path)
	before := content(t, sibling.Path)

	disks := []Disk{target, sibling, lone}
	found := leftovers(target, disks)
	if len(found) != 1 || found[0].Name != `the LVM volume group "ubuntu-vg"` || len(found[0].Siblings) != 1 || found[0].Siblings[0].Path != sibling.Path {
		t.Errorf("found %+v, want ubuntu-vg with the sibling %s", found, sibling.Path)
	}
	if found := leftovers(lone, disks); len(found) != 1 || found[0].Name != "an LVM physical volume" || found[0].Siblings != nil {
		t.Errorf("found %+v, want a physical volume alone", found)
	}

	held, err := os.OpenFile(members[0], os.O_RDONLY|os.O_EXCL, 0)
	must(t, err)
	wantError(t, ErasePartitions(target.Path), "must not be in use")
	held.Close()
	must(t, ErasePartitions(target.Path))
	if left := run(t, "wipefs", "--no-act", target.Path, members[0]); left != "" {
		t.Errorf("left on the disk: %s", left)
	}
	if !bytes.Equal(content(t, sibling.Path), before) {
		t.Error("the sibling has changed")
	}
}
