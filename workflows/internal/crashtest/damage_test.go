package crashtest

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCommandsRefuseAFolderThatHasLostItsStore(t *testing.T) {
	s := newSite(t, 1)
	s.serve().AwaitText(saysReady).Kill()
	store, aside := filepath.Join(s.stateDir, "etcd"), filepath.Join(s.dir, "aside")
	s.must(os.Rename(store, aside))

	refusal := store + " is missing"
	s.serve().Exit(1, refusal, "from a copy")
	s.start("delete", "cluster", "edge", "--state-dir", s.stateDir, "--yes").Exit(1, refusal, "from a copy")

	s.must(os.Rename(aside, store))
	s.serve().AwaitText(saysReady)
}
