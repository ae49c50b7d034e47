package workflows

import "github.com/ingot/ingot/workflows/internal/protocol"

func testSameDriveAgain(m *machine) {
	const drive = "/dev/disk/by-id/ata-Samsung_SSD_S62A01"
	m.order(m.name, oneTask(
		"image2disk, environment: {IMG_URL: a, DEST_DISK: /dev/sda}",
		"image2disk, environment: {IMG_URL: b, DEST_DISK: /dev/sdb}",
	))
	wantTarget := func(agent *protocol.Client, want string) {
		m.Helper()
		if step, err := agent.Next(m.ctx); err != nil || step.Action.Environment[destDisk] != want {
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
}
