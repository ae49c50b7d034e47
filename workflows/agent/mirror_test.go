package agent

import (
	"testing"
)

func TestBothDisksOfAMirrorPassTheGuardsBeforeEitherIsWritten(t *testing.T) {
	m := newFileMachine(t)
	m.plug("A", "B")
	m.do(install("old/1", "serial:B"))
	m.fill("A")
	m.onWriting = func(drive string) { t.Errorf("%s is recorded as written", drive) }

	wantRefused(t, m.leaves("A", install("new/1", "mirror:serial:A|serial:B")))
	wantFailure(t, m.leaves("A", install("new/1", "mirror:serial:A|/dev/disk/by-id/virtio-A")), "both names of the mirror mean")
	wantFailure(t, m.leaves("A", install("new/1", "mirror:serial:A|/dev/sdb"), "old/1"), "can mean another one at each boot")
	if result := m.leaves("A", install("old/1", "mirror:serial:A|serial:B")); !result.AlreadyInstalled {
		t.Errorf("got %+v, want the install on the second disk to stay", result)
	}
	shell(t, `truncate -s 318M "$0"; sgdisk -e "$0"`, m.image)
	wantFailure(t, m.leaves("A", install("new/1", "mirror:serial:A|serial:B"), "old/1"), "use larger disks")
}

func TestAnInstallOnlyLooksAtTheVolumeDisk(t *testing.T) {
	m := newFileMachine(t)
	m.plug("SYSTEM", "VOLUMES")
	action := install("new/1", "serial:SYSTEM")
	action.VolumeDisk = "/dev/disk/by-id/virtio-SYSTEM"
	wantFailure(t, m.leaves("SYSTEM", action), "both mean")

	action.VolumeDisk = "serial:VOLUMES"
	shell(t, `mkfs.ext4 -qF -L photos "$0"`, m.drive("VOLUMES"))
	wantFailure(t, m.leaves("SYSTEM", action), "only a blank disk is formatted")

	shell(t, `e2label "$0" ingot-volumes`, m.drive("VOLUMES"))
	if result := m.leaves("VOLUMES", action); result.Failed {
		t.Error(result.Message)
	}
}

func TestADiskOfVolumesIsNoSystemDiskWithoutConsent(t *testing.T) {
	m := newFileMachine(t)
	m.plug("VOLUMES")
	shell(t, `mkfs.ext4 -qF -L ingot-volumes "$0"`, m.drive("VOLUMES"))
	wantFailure(t, m.leaves("VOLUMES", install("new/1", "serial:VOLUMES")), "holds a node's local volumes")
}
