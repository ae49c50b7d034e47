package agent

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// pendingDisk returns a file that has an image and not yet its table.
func pendingDisk(t *testing.T) *writtenDisk {
	t.Helper()
	source, path := filepath.Join(t.TempDir(), "image"), filepath.Join(t.TempDir(), "disk")
	if output, err := exec.Command("sh", "-c", `truncate -s 4M "$0" && sgdisk -n 1:2048:+1M "$0"`, source).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	pending, err := image.Write(t.Context(), source, path, image.WriteOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pending.Close() })
	return &writtenDisk{disk: disk.Disk{Path: path}, pending: pending}
}

func committed(t *testing.T, written *writtenDisk, action protocol.Action) *step {
	t.Helper()
	s := &step{actions: &actions{log: zap.NewNop(), console: zap.NewNop(), written: written}, action: action}
	if err := s.commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryDiskOfATaskGetsItsID(t *testing.T) {
	t.Parallel()
	first, second := committed(t, pendingDisk(t), protocol.Action{Install: "id/1"}).written, pendingDisk(t)
	second.earlier = first.complete()
	sameBoot := committed(t, second, protocol.Action{Install: "id/1", Finishes: true})
	nextBoot := &step{actions: &actions{}, action: sameBoot.action}
	for _, d := range []disk.Disk{first.disk, second.disk} {
		if now, later := sameBoot.mayChange(d.Path), nextBoot.mayChange(d.Path); now != nil || !errors.Is(later, errAlreadyInstalled) {
			t.Errorf("got %v in this boot and %v in the next, want it open and then finished", now, later)
		}
	}
}

func TestAContainerMayAskForARebootOnlyAtTheEnd(t *testing.T) {
	s := &step{actions: &actions{host: struct{ Host }{}}}
	if err := s.grantReboot(); err == nil || !strings.Contains(err.Error(), "make it the task's last action") || s.leave != nil {
		t.Errorf("in mid-task: got %v, and the machine leaves: %t", err, s.leave != nil)
	}
	s.action.Finishes = true
	if err := s.grantReboot(); err != nil || s.leave == nil {
		t.Errorf("at the end: got %v, and the machine leaves: %t", err, s.leave != nil)
	}
}
