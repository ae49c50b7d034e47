//go:build e2e

package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab/layouttest"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// task runs actions on loop devices. Its image has a root on partition 1, and one of Bottlerocket's on 2.
type task struct {
	*testing.T
	*actions
}

func newTask(t *testing.T) task {
	source := filepath.Join(t.TempDir(), "image")
	layouttest.Run(t, "", "sh", "-euc", `mkdir -p "$0.d/etc"; touch "$0.d/etc/os-release"; truncate -s 20M "$0"
		sgdisk -n 1:2048:+8M -n 2:0:+8M -t 2:5526016a-1a97-4ea4-b39a-b7c8c6ca4502 "$0"
		for offset in 1048576 9437184; do mke2fs -qF -t ext4 -d "$0.d" -E offset=$offset "$0" 8M; done`, source)
	return taskWith(t, source)
}

func taskWith(t *testing.T, source string) task {
	return task{t, actionsOn(t, &loadingHost{}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(protocol.Image{URL: source})
	}))}
}

func (k task) newDisk() string {
	file := filepath.Join(k.TempDir(), "disk")
	layouttest.Run(k, "", "truncate", "--size", "32M", file)
	device := attach(k.T, file)
	k.Cleanup(k.close)
	return device
}

func (k task) try(action protocol.Action) protocol.Result { return k.run(k.Context(), action) }

func (k task) do(action protocol.Action) {
	k.Helper()
	if result := k.try(action); result.Failed {
		k.Fatal(result.Message)
	}
}

func (k task) want(device string, wantTable bool, wantID string) {
	k.Helper()
	table, _ := exec.Command("blkid", "--probe", "-o", "value", "-s", "PTTYPE", device).Output() // It fails if there is none.
	// Only the install that a disk holds is answered as done already.
	nextBoot := &step{actions: &actions{}, action: protocol.Action{Install: "uid/1"}}
	err := nextBoot.mayChange(device)
	if (len(table) > 0) != wantTable || errors.Is(err, errAlreadyInstalled) != (wantID != "") {
		k.Errorf("%s has the table %q, and the next boot finds %v; want %t and the id %q", device, table, err, wantTable, wantID)
	}
}

func TestADiskCannotBootBeforeItIsConfigured(t *testing.T) {
	k := newTask(t)
	device := k.newDisk()
	k.do(order("image2disk", device))
	k.do(order("writefile", device+"p1"))
	wantFailure(t, k.try(last(order("writefile", device+"p1", "FS_TYPE", "xfs"))), "cannot be mounted")
	wantFailure(t, k.try(last(order("cexec", device+"p1", "FS_TYPE", "xfs"))), "cannot be mounted")
	k.want(device, false, "")
	k.do(last(order("writefile", device+"p1")))
	k.want(device, true, "uid/1")
}

func TestASecondImageGivesTheFirstItsTable(t *testing.T) {
	k := newTask(t)
	first, second := k.newDisk(), k.newDisk()
	k.do(order("image2disk", first))
	k.do(order("image2disk", second))
	k.want(first, true, "")
	k.want(second, false, "")
	k.do(last(order("writefile", first+"p1")))
	k.want(first, true, "uid/1")
	k.want(second, true, "uid/1")
}

func TestAnExplicitChoiceOfDeferringHolds(t *testing.T) {
	k := newTask(t)
	first, second := k.newDisk(), k.newDisk()
	k.do(order("image2disk", first, "DEFER_PARTITION_TABLE", "true"))
	for _, action := range []protocol.Action{order("image2disk", second), order("reboot", ""), last(order("writefile", first+"p1"))} {
		wantFailure(t, k.try(action), first+" has no partition table yet", "commit-partitions")
	}
	k.want(first, false, "")
	k.do(order("commit-partitions", ""))
	k.do(order("image2disk", second, "DEFER_PARTITION_TABLE", "false"))
	k.want(first, true, "")
	k.want(second, true, "")
}

func TestAProgramGetsTheTableAndAFinalRebootWaitsForTheResult(t *testing.T) {
	k := newTask(t)
	device := k.newDisk()
	k.do(order("image2disk", device))
	program := last(order("cexec", device+"p1"))
	program.Name = "reboot"

	moved := program
	moved.ErasedDisks = map[string]string{device: "/dev/disk/by-id/ata-S1"}
	wantFailure(t, k.try(moved), device+" meant /dev/disk/by-id/ata-S1", "lasting name")
	moved.Image = "alpine"
	wantFailure(t, k.try(moved), device+" meant /dev/disk/by-id/ata-S1")
	k.want(device, false, "")

	// The image has no program, so one that is started fails.
	wantFailure(t, k.try(last(order("cexec", device+"p1"))), "true")
	k.want(device, true, "")
	k.do(program)
	k.want(device, true, "uid/1")
	if k.postponed == nil {
		t.Error("the program will never run")
	}
}

func TestBottlerocketsRootIsNeverMounted(t *testing.T) {
	k := newTask(t)
	device := k.newDisk()
	for _, before := range []string{"image2disk", "commit-partitions"} {
		k.do(order(before, device))
		for _, image := range []string{"writefile", "kexec"} {
			result := k.try(order(image, device+"p2"))
			wantFailure(t, result, "dm-verity", "name partition 1")
			if strings.Contains(result.Message, "name partition 2") {
				t.Errorf("it was looked into: %s", result.Message)
			}
		}
	}
}

func TestAWipeLeavesOnlyZerosOnItsDisk(t *testing.T) {
	k := newTask(t)
	wiped, kept := k.newDisk(), k.newDisk()
	k.do(order("image2disk", wiped))
	k.do(order("image2disk", kept))
	k.do(last(order("wipe-disk", wiped, "INSTALLED_BY", "another")))
	if content, err := os.ReadFile(wiped); err != nil || !bytes.Equal(content, make([]byte, 32<<20)) {
		t.Errorf("the disk is not blank: %v", err)
	}
	k.want(kept, true, "")
}
