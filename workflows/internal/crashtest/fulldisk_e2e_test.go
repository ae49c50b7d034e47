//go:build e2e

package crashtest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/workflows/internal/sitetest"
)

// fill leaves so many bytes free under dir, and returns how to make room again.
func (s *site) fill(dir string, free int64) (makeRoom func()) {
	filler, err := os.Create(filepath.Join(dir, "filler"))
	s.must(err)
	defer filler.Close()
	// Ingot may take some room between the two calls.
	for err = unix.ENOSPC; errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EINTR); {
		var disk unix.Statfs_t
		s.must(unix.Statfs(dir, &disk))
		err = unix.Fallocate(int(filler.Fd()), 0, 0, int64(disk.Bavail)*disk.Bsize-free)
	}
	s.must(err)
	return func() { s.must(os.Remove(filler.Name())) }
}

func TestAFullDiskIsExplainedAndLosesNoStep(t *testing.T) {
	s, disk := newSite(t, 6), t.TempDir()
	s.must(unix.Mount("tmpfs", disk, "tmpfs", 0, "size=300m"))
	t.Cleanup(func() { s.must(unix.Unmount(disk, unix.MNT_DETACH)) })
	s.stateDir = filepath.Join(disk, "state")
	wantAdvice := func(r *sitetest.Run) {
		t.Helper()
		r.Exit(1, "the disk that holds "+s.stateDir+" is full", "Make room there and run the same command again")
		if text := r.Output(); strings.Contains(text, "goroutine ") || strings.Contains(text, "write error") {
			t.Errorf("ingot printed more than the user needs:\n%s", text)
		}
	}

	makeRoom := s.fill(disk, 0)
	s.serve().Exit(1, s.stateDir, "has 0 B free", "or use a folder on another disk")
	makeRoom()

	// The disk fills after the check, while the folder is made.
	server := s.serve().Await("the folder", func() bool {
		_, err := os.Stat(filepath.Join(s.stateDir, "apiserver.lock"))
		return err == nil
	})
	makeRoom = s.fill(disk, 0)
	wantAdvice(server)
	makeRoom()

	server = s.serve().AwaitText(saysReady)
	load := s.startLoad()
	for _, free := range []int64{0, 12 << 10} {
		load.awaitActions(server, 20)
		makeRoom = s.fill(disk, free)
		// The store works on until it has used up the room that it took ahead.
		wantAdvice(server)
		s.serve().Exit(1, s.stateDir, "or use a folder on another disk")
		// This command opens the store without a check ahead.
		s.start("power", "status", "node-0", "--state-dir", s.stateDir).Exit(1, "ingot: ")
		makeRoom()
		server = s.serve().AwaitText(saysReady)
	}
	load.finish()
}
