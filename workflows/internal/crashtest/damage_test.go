package crashtest

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCommandsRefuseAFolderThatHasLostItsStore(t *testing.T) {
	s := newSite(t, 1)
	s.serve().awaitText(saysReady).kill()
	store, aside := filepath.Join(s.stateDir, "etcd"), filepath.Join(s.dir, "aside")
	s.must(os.Rename(store, aside))

	refusal := store + " is missing"
	s.serve().exit(1, refusal, "from a copy")
	s.start("delete", "cluster", "edge", "--state-dir", s.stateDir, "--yes").exit(1, refusal, "from a copy")

	s.must(os.Rename(aside, store))
	s.serve().awaitText(saysReady)
}
