package nodeimage

import (
	"os"
	"path/filepath"
	"testing"
)

func TestABuildWorksBesideItsOutputWhereItCan(t *testing.T) {
	// The test's own folder may be in memory.
	folder := func(parent, name string, mode os.FileMode) string {
		dir, err := os.MkdirTemp(parent, name)
		must(t, err)
		t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
		must(t, os.Chmod(dir, mode))
		return dir
	}
	onDisk, inMemory := folder("/var/tmp", "output", 0o755), folder("/dev/shm", "output", 0o755)
	belowPrivate := folder(folder(onDisk, "private", 0o700), "open", 0o755)
	if everyoneReaches(belowPrivate) || !everyoneReaches(onDisk) {
		t.Errorf("everyone should reach %s, and not %s", onDisk, belowPrivate)
	}
	besideOnDisk := onDisk
	if !canHoldSystem("/var/tmp") {
		// So it is in a container, whose root is an overlay.
		besideOnDisk = "/var/tmp"
	}
	for _, test := range []struct{ output, tmpdir, want string }{
		{onDisk, "", besideOnDisk},
		{inMemory, "", "/var/tmp"},
		{inMemory, onDisk, onDisk},
		{folder(onDisk, "my images", 0o755), "", "/var/tmp"},
	} {
		t.Setenv("TMPDIR", test.tmpdir)
		work, err := newWorkDir(filepath.Join(test.output, "node.img"))
		must(t, err)
		must(t, os.Remove(work))
		if got := filepath.Dir(work); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
