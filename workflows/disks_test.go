package workflows

import (
	"maps"
	"testing"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

func testSameDriveAgain(m *machine) {
	const drive, otherDrive = "/dev/disk/by-id/ata-Samsung_SSD_S62A01", "/dev/disk/by-id/ata-Samsung_SSD_S62A02"
	m.order(m.name, oneTask(
		"image2disk, environment: {IMG_URL: a, DEST_DISK: /dev/sda}",
		"image2disk, environment: {IMG_URL: b, DEST_DISK: /dev/sdb}",
		"alpine",
	))
	wantTarget := func(agent *protocol.Client, want string) {
		m.Helper()
		if step, err := agent.Next(m.ctx); err != nil || step.Action.Environment[destDisk] != want || step.Action.Last {
			m.Fatalf("got %+v, %v, want the disk %s", step.Action, err, want)
		}
	}
	first := m.boot()
	wantTarget(first, "/dev/sda")
	m.ok(errOf(first.Image(m.ctx, protocol.ImageRequest{Disk: drive})))

	second := m.boot()
	wantTarget(second, drive)
	m.finish(second, "1.1")
	wantTarget(second, "/dev/sdb")
	m.refused("swapped names", errOf(second.Image(m.ctx, protocol.ImageRequest{Disk: drive})), "has the task's image for /dev/sda")
	m.ok(errOf(second.Image(m.ctx, protocol.ImageRequest{Disk: otherDrive})))

	third := m.boot()
	wantTarget(third, drive)
	m.finish(third, "1.1")
	wantTarget(third, otherDrive)
	m.finish(third, "1.2")
	step, err := third.Next(m.ctx)
	m.ok(err)
	if !step.Action.Last || !maps.Equal(step.Action.ErasedDisks, map[string]string{"/dev/sda": drive, "/dev/sdb": otherDrive}) {
		m.Errorf("the container comes as %+v", step.Action)
	}
}

func TestASingleErasedDiskIsRead(t *testing.T) {
	for _, stored := range []string{"/dev/sda=/dev/disk/by-id/a=b", " /dev/sda =/dev/disk/by-id/a=b"} {
		var hardware tinkv1.Hardware
		hardware.Annotations = map[string]string{erasedDiskAnnotation: stored}
		if got := erasedDisks(&hardware); !maps.Equal(got, map[string]string{"/dev/sda": "/dev/disk/by-id/a=b"}) {
			t.Errorf("%q: got %v", stored, got)
		}
	}
}
