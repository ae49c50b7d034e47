package workflows

import (
	"maps"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

func testSameDriveAgain(m *machine) {
	const drive, otherDrive = oldDrive, newDrive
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

func testNameInALaterWorkflow(m *machine) {
	agent := m.reorder("red", oneTask(writeSDA))
	m.writeImage(agent, oldDrive)
	m.finish(agent, "1.1")

	earlier := map[string]string{"/dev/sda": oldDrive}
	for _, test := range []struct {
		action, disk string
		erased       map[string]string
	}{
		{writeSDA, "/dev/sda", earlier},
		{"wipe-disk, environment: {DEST_DISK: /dev/sda}", "/dev/sda", earlier},
		{"writefile, environment: {DEST_DISK: /dev/sda2}", "/dev/sda2", earlier},
		{"alpine, command: [dd, of=/dev/sda]", "", earlier},
		{"alpine, command: [dd, of=" + newDrive + "]", "", nil},
	} {
		got := m.nextAction(m.reorder("", oneTask(test.action)))
		if got.Environment[destDisk] != test.disk || !maps.Equal(got.ErasedDisks, test.erased) {
			m.Errorf("%s comes as %+v, want the disk %q and the erased disks %v", test.action, got, test.disk, test.erased)
		}
	}

	agent = m.reorder("", oneTask(writeSDA, "alpine, command: [dd, of=/dev/sda]"))
	m.writeImage(agent, newDrive)
	m.finish(agent, "1.1")
	if got := m.nextAction(agent).ErasedDisks["/dev/sda"]; got != newDrive {
		m.Errorf("after an image on the new drive, a container is told that /dev/sda is %q", got)
	}
}

func testRecordAtTheFirstWrite(m *machine) {
	agent := m.reorder("red", oneTask(writeSDA))
	id := m.nextAction(agent).Install
	m.ok(errOf(agent.Image(m.ctx, protocol.ImageRequest{Disk: oldDrive, Announces: true})))
	m.wantInstalls("while the disk may yet be refused")
	m.ok(agent.Writing(m.ctx, protocol.Writing{Disk: oldDrive}))
	m.wantInstalls("at the first write", tinkv1.Install{ID: id, Cluster: "red", Device: "/dev/sda", Drive: oldDrive})
}

func testRecordsOfAMirror(m *machine) {
	const writeMirror = `image2disk, environment: {DEST_DISK: "mirror:/dev/sda|serial:B", IMG_URL: a}`
	agent := m.reorder("red", oneTask(writeSDA))
	m.writeImage(agent, newDrive)
	m.finish(agent, "1.1")

	agent = m.reorder("red", oneTask(writeMirror))
	id := m.nextAction(agent).Install
	m.ok(agent.Writing(m.ctx, protocol.Writing{Disk: oldDrive}))
	m.ok(agent.Writing(m.ctx, protocol.Writing{Disk: newDrive, Member: 1}))
	m.refused("a third disk", agent.Writing(m.ctx, protocol.Writing{Member: 2}), "has no disk 2")

	agent = m.boot()
	if got, want := m.nextAction(agent).Environment[destDisk], "mirror:"+oldDrive+"|serial:B"; got != want {
		m.Errorf("a second attempt goes to %s, want %s", got, want)
	}
	m.finish(agent, "1.1")
	m.wantInstalls("after the mirror",
		tinkv1.Install{ID: id, Cluster: "red", Device: "/dev/sda", Drive: oldDrive, Finished: true},
		tinkv1.Install{ID: id, Cluster: "red", Device: "serial:B", Drive: newDrive, Finished: true})
}

func testLaterPrograms(m *machine) {
	agent := m.reorder("", oneTask(writeSDA, "writefile", "wipe-disk", "alpine", writeSDA, "reboot"))
	consent := `{"metadata": {"annotations": {"ingot/reimage": "` + string(m.hardware().UID) + `"}}}`
	m.patch(&tinkv1.Workflow{ObjectMeta: meta(m.name)}, consent)
	image := m.nextAction(agent)
	if len(image.Later) != 2 || image.Later[0].ID != "1.3" || image.Later[1].ID != "1.4" {
		m.Fatalf("got the later actions %+v, want the wipe and the container", image.Later)
	}
	if program := image.Later[1]; program.Install != image.Install || program.Environment["REIMAGE"] != "true" {
		m.Errorf("the container comes as %+v, without its task's install or consent", program)
	}
	if later := m.nextAction(m.reorder("", oneTask(writeSDA, writeSDA))).Later; len(later) > 0 {
		m.Errorf("with no program to come, got the later actions %+v", later)
	}
}
