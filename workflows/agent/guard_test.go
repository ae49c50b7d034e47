package agent

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

// firstBoots are what an OS does to the disk that it has started from. A file takes a discard as a drive with TRIM does.
var firstBoots = map[string]string{
	"systemd-repart": `mkdir "$0.d"; printf '[Partition]\nType=root-x86-64\n' > "$0.d/root.conf"
		systemd-repart --dry-run=no --discard=yes --definitions="$0.d" "$0"; sfdisk -d "$0" | grep -v 'size= *8192,' | grep -q size=`,
	"growpart": `sfdisk -d "$0" | sed 's/size= *[0-9]*/size=600000/; /last-lba/d' > "$0.dump"; sfdisk -q --no-reread --force "$0" < "$0.dump"`,
	"sgdisk":   `sgdisk --move-second-header --delete 1 --new 1:2048:0 "$0"`,
}

func TestAnInstallIsStillKnownAfterItsFirstBoot(t *testing.T) {
	for name, firstBoot := range firstBoots {
		t.Run(name, func(t *testing.T) {
			m := newFileMachine(t)
			m.plug("A")
			m.do(install("old/1", "/dev/sda"))
			shell(t, firstBoot, m.drive("A"))
			wantRefused(t, m.leaves("A", install("new/1", "/dev/sda"), "other/1", "old/2"))
			if result := m.leaves("A", install("old/1", "/dev/sda", "REIMAGE", "true")); !result.AlreadyInstalled {
				t.Errorf("an old copy of the state: got %+v, want the install taken as done", result)
			}
			m.do(install("new/1", "/dev/sda"), "old/1")
		})
	}
}

func TestEveryKindOfTableGetsAnID(t *testing.T) {
	for name, partition := range map[string]string{
		"an MBR":                    `echo 2048,8192 | sfdisk -q "$0"`,
		"an MBR with a short gap":   `echo 63,8192 | sfdisk -q "$0"`,
		"a GPT with no gap":         `sgdisk -a 1 -n 1:34:8191 "$0"`,
		"a GPT with a full gap":     `sgdisk -n 1:2048:+4M "$0"; yes | head -c 1000K | dd of="$0" bs=1K seek=24 conv=notrunc`,
		"a GPT that Windows starts": `sgdisk -n 1:2048:+4M -t 1:0700 "$0"`,
	} {
		t.Run(name, func(t *testing.T) {
			m := newFileMachine(t)
			shell(t, `rm "$0"; truncate -s 8M "$0"; `+partition, m.image)
			m.plug("A")
			m.do(install("old/1", "/dev/sda"))
			wantRefused(t, m.leaves("A", install("new/1", "/dev/sda")))
			m.do(install("new/1", "/dev/sda", "REIMAGE", "true"))

			// An image that is taken from the disk, and not written to the end of its task, vouches for nothing.
			shell(t, `cp --sparse=always "$0" "$1"`, m.drive("A"), m.image)
			m.plug("B")
			unfinished := install("third/1", "/dev/sda")
			unfinished.Finishes = false
			m.do(unfinished)
			m.do(install("fourth/1", "/dev/sda"))
		})
	}
}

func TestAnIDInTheFirstFormatStillGuardsItsDisk(t *testing.T) {
	m := newFileMachine(t)
	shell(t, `sgdisk -n 1:2048:+4M "$0"; printf 'Ingot install, format 1: old/1' | dd of="$0" bs=4K seek=255 conv=notrunc`, m.drive("A"))
	m.plug("A")
	wantRefused(t, m.leaves("A", install("new/1", "/dev/sda")))
	wantRefused(t, m.leaves("A", order("writefile", "/dev/sda", "REIMAGE", "")))
	wantRefused(t, m.leaves("A", order("alpine", "", "REIMAGE", "")))
	wantFailure(t, m.leaves("A", install("new/1", "/dev/sda", "REIMAGE", "sure")), "write true or false")
	m.do(install("new/1", "/dev/sda"), "old/1")
}

func TestConsentToReimageSettlesNoDoubtAboutWhichDisk(t *testing.T) {
	m := newFileMachine(t)
	m.fill("A")
	m.plug("A", "B", "USB")
	for serial, device := range map[string]string{"A": "/dev/sda", "USB": "/dev/sdc"} {
		result := m.leaves(serial, install("new/1", device, "REIMAGE", "true"))
		wantFailure(t, result, "/dev/disk/by-id/virtio-"+serial)
		if result.Refused || strings.Contains(result.Message, "reimage") {
			t.Errorf("got %+v, which offers a way that does not work", result)
		}
	}
	m.do(install("new/1", "serial:USB"))

	again := install("new/1", "/dev/sda")
	again.ErasedDisks = map[string]string{"/dev/sda": "/dev/disk/by-id/virtio-B"}
	wantFailure(t, m.leaves("A", again), "can mean another one")
	again.ErasedDisks["/dev/sda"] = "/dev/disk/by-id/virtio-A"
	m.do(again)
}

func TestAWipeThatIsCutShortGoesOnWithItsDisk(t *testing.T) {
	for name, installedBy := range map[string]string{"of an install": "old", "of a disk by its name": ""} {
		t.Run(name, func(t *testing.T) {
			m := newFileMachine(t)
			m.plug("A")
			m.do(install("old/1", "/dev/sda"))
			m.fill("A")
			m.fill("B")
			ctx, cutPower := context.WithCancel(t.Context())
			m.onMessage = func(string) { cutPower() }
			wantFailure(t, m.boot(ctx, wipe("/dev/sda", installedBy), "old/1"), "canceled")

			m.plug("B", "A")
			if result := m.leaves("B", wipe("/dev/sda", installedBy, "REIMAGE", "true"), "old/1"); result.Failed {
				t.Error(result.Message)
			}
			m.wantBlank("A")
		})
	}
}

func TestAWipeTakesNoDiskOnAGuess(t *testing.T) {
	m := newFileMachine(t)
	m.fill("B")
	m.plug("B", "A")
	wantFailure(t, m.leaves("B", wipe("/dev/sda", "old", "REIMAGE", "true"), "old/1"), "can mean another one")

	// The drive that was installed has been replaced.
	m.plug("B")
	replaced := wipe("/dev/sda", "old")
	replaced.ErasedDisks = map[string]string{"/dev/sda": "/dev/disk/by-id/virtio-A"}
	wantFailure(t, m.leaves("B", replaced, "old/1"), "virtio-A")

	// Blank ends say nothing of what lies between them.
	shell(t, `echo data | dd of="$0" bs=1M seek=100 conv=notrunc`, m.drive("C"))
	m.plug("C", "B")
	if result := m.leaves("C", wipe("/dev/sda", "old"), "old/1"); result.Failed {
		t.Error(result.Message)
	}
	m.do(wipe("serial:C", "old"), "old/1")
	m.wantBlank("C")
}

func TestOnlyAStateThatKnowsAnInstallWipesIt(t *testing.T) {
	m := newFileMachine(t)
	m.plug("A", "B")
	m.do(install("old/1", "serial:A"))
	m.fill("B")
	for _, installedBy := range []string{"old", "older", ""} {
		wantRefused(t, m.leaves("A", wipe("serial:A", installedBy), "older/1"))
	}
	m.do(wipe("serial:B", "old"), "old/1")
	m.wantBlank("A")
	m.wantBlank("B")
}

func TestOnlyADiskThatIsWrittenIsAnnounced(t *testing.T) {
	m := newFileMachine(t)
	m.fill("A")
	m.plug("A")
	before := checksum(t, m.drive("A"))
	var announced []string
	m.onWriting = func(drive string) {
		announced = append(announced, drive)
		if checksum(t, m.drive("A")) != before {
			t.Error("the disk has changed before it is announced")
		}
	}
	fitting := m.image
	m.image += ".large"
	wantFailure(t, m.leaves("A", install("new/1", "serial:A")), m.image) // It cannot be fetched yet.
	shell(t, `truncate -s 400M "$0"; sgdisk -n 1:2048:+390M "$0"`, m.image)
	wantFailure(t, m.leaves("A", install("new/1", "serial:A")), "larger than the disk")
	if len(announced) > 0 {
		t.Fatalf("the refused disk is announced: %q", announced)
	}
	m.image = fitting
	m.do(install("new/1", "serial:A"))
	if !slices.Equal(announced, []string{"/dev/disk/by-id/virtio-A"}) {
		t.Errorf("got the announcements %q", announced)
	}
}

func TestNoFileGoesToADriveThatHasTakenAnInstalledOnesName(t *testing.T) {
	m := newFileMachine(t)
	m.plug("B", "A")
	file := order("writefile", "/dev/sda")
	file.ErasedDisks = map[string]string{"/dev/sda": "/dev/disk/by-id/virtio-A"}
	wantFailure(t, m.leaves("B", file), "/dev/sda meant /dev/disk/by-id/virtio-A")
}

// followedBy returns an image on the drive A, with these actions after it in its task.
func followedBy(later ...protocol.Action) protocol.Action {
	action := install("uid/1", "serial:A")
	action.Later, action.Finishes = later, false
	return action
}

func TestAnImageIsNotWrittenIfALaterProgramWouldBeRefused(t *testing.T) {
	m := newFileMachine(t)
	m.fill("A")
	m.plug("B", "A")
	m.do(install("stranger/1", "serial:B"))
	program := order("alpine", "", "REIMAGE", "")
	wantRefused(t, m.leaves("A", followedBy(program)))
	wantRefused(t, m.leaves("A", followedBy(install("uid/1", "serial:B"), program)))

	moved := order("alpine", "")
	moved.ErasedDisks = map[string]string{"/dev/sda": "/dev/disk/by-id/virtio-C"}
	wantFailure(t, m.leaves("A", followedBy(moved)), "/dev/sda meant /dev/disk/by-id/virtio-C")

	m.do(followedBy(order("image2disk", "/dev/sda"), moved))
	m.do(followedBy(order("alpine", "")))
	m.do(followedBy(order("image2disk", "serial:B"), program))
}

func TestAnEncryptedDiskStopsOnlyAProgramThatMayBeMeantForIt(t *testing.T) {
	m := newFileMachine(t)
	shell(t, `printf 'LUKS\272\276' | dd of="$0" conv=notrunc status=none`, m.drive("B"))
	m.plug("A", "B")
	for _, name := range []string{"/dev/sdb1", "/dev/disk/by-id/virtio-B", "serial:b"} {
		wantRefused(t, m.leaves("A", followedBy(order("alpine", "", "REIMAGE", "", "SCRIPT", "format "+name))))
	}
	program := order("cexec", "/dev/sda9", "REIMAGE", "")
	wantRefused(t, m.leaves("B", program))

	a := m.start()
	defer a.close()
	if result := a.run(t.Context(), followedBy(program)); result.Failed {
		t.Fatal(result.Message)
	}
	// The program is past the guard when it looks for its partition.
	wantFailure(t, a.run(t.Context(), program), "has no partition 9")
}

func TestAWipeGoesOnWithoutADriveThatWasTakenOut(t *testing.T) {
	const absent = "/dev/disk/by-id/virtio-B"
	m := newFileMachine(t)
	m.plug("A")
	m.do(install("old/1", "serial:A"))
	if result := m.boot(t.Context(), wipe(absent, "old"), "old/1"); result.Failed || result.MissingDisk != absent {
		t.Errorf("got %+v, want a success that names the missing drive", result)
	}
	m.wantBlank("A")
}
