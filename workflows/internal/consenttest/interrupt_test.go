package consenttest

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// status returns what `ingot status` shows for a machine.
func (s *site) status(m *machine) journal.Entry {
	s.Helper()
	var entries []journal.Entry
	s.must(json.Unmarshal([]byte(s.ingot("status", "--state-dir", stateDir, "-o", "json").Exit(0).Output()), &entries))
	for _, entry := range entries {
		if entry.Machine == m.name {
			return entry
		}
	}
	return journal.Entry{}
}

func TestCtrlCWhileTheStoreIsSlowReleasesNoNode(t *testing.T) {
	s := newSite(t, 2)
	node := s.machines[0]
	s.writeCluster(1)
	server, beforeJoining := s.serve(), s.machines[1].holdAt(atFirstBoot)
	creation := s.create().Await("the worker's first boot", beforeJoining.reached)
	creation.Await("a Ready control plane", func() bool {
		status := s.status(node)
		return status.Stage == timeline.Ready && status.Kind == timeline.Reached
	})
	before := s.status(node)

	// The command reads the store about twice a second, so it is in a read when Ctrl-C comes.
	server.Signal(syscall.SIGSTOP)
	time.Sleep(3 * time.Second)
	earlier := creation.Output()
	creation.Signal(os.Interrupt)
	time.Sleep(time.Second)
	server.Signal(syscall.SIGCONT)

	if later := strings.TrimPrefix(creation.Exit(1).Output(), earlier); strings.Contains(later, node.name) {
		t.Errorf("nothing has happened to %s, and yet the command says:\n%s", node.name, later)
	}
	if after := s.status(node); after.Stage != before.Stage || after.Detail != before.Detail {
		t.Errorf("the status of %s is %q, want %q", node.name, after.Detail, before.Detail)
	}
	s.wantLosses("installed box0-a", "installed box1-a")
	s.wantNodes(node)
}
