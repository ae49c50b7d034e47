package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// leaveState makes the folder of a run whose install failed.
func leaveState(t *testing.T, dir string) {
	t.Helper()
	writer := journal.NewWriter(dir, zap.NewNop())
	writer.Record(timeline.Event{At: time.Now(), Machine: "edge-01", Stage: timeline.Agent, Kind: timeline.Output, Detail: "kernel: I/O error\x1b[2J"})
	writer.Record(timeline.Event{At: time.Now(), Machine: "edge-01", Stage: timeline.Action, Kind: timeline.Failed, Detail: "no disk /dev/sdb"})
	err := errors.Join(writer.Close(),
		os.WriteFile(filepath.Join(dir, stack.LogFile), []byte("controllers' chatter"), 0o600),
		os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte("a-secret-token"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
}

func TestStatusAndLogsFindTheState(t *testing.T) {
	t.Chdir(t.TempDir())
	check := func(commandLine string, wantStatus int, want string) string {
		t.Helper()
		status, stdout, stderr := ingot(t, strings.Fields(commandLine)...)
		if text := stdout + stderr; status != wantStatus || !strings.Contains(text, want) || strings.Contains(text, "\x1b") {
			t.Errorf("%s: got status %d and %q, want status %d and %q", commandLine, status, text, wantStatus, want)
		}
		return stdout
	}
	check("status", exitFailed, "there is no state under this folder")
	leaveState(t, "edge/state")
	check("status", 0, "edge-01  action   failed: no disk /dev/sdb")
	check("logs EDGE-01", 0, "kernel: I/O error")
	check("logs edge-1", exitFailed, "did you mean edge-01?")
	var entries []journal.Entry
	if err := json.Unmarshal([]byte(check("status -o json", 0, `"failed"`)), &entries); err != nil || len(entries) != 1 {
		t.Errorf("got %v and error %v, want one entry", entries, err)
	}

	leaveState(t, defaultServeState)
	check("status", exitFailed, "several state folders here (ingot-state, edge/state)")
	check("status --state-dir edge/state", 0, "no disk")
	check("status --state-dir edge", exitFailed, "edge is not a state folder")

	check("generate support-bundle --state-dir edge/state -o out.tar.gz", 0, "out.tar.gz")
	check("generate support-bundle --state-dir edge/state -o out.tar.gz", exitFailed, "exists")
	packed, err := exec.Command("tar", "-xzOf", "out.tar.gz").Output()
	if text := string(packed); err != nil || !strings.Contains(text, "no disk") || !strings.Contains(text, "chatter") || strings.Contains(text, "a-secret-token") {
		t.Errorf("the bundle holds %q (error %v); want the timeline and the log, and no secret", text, err)
	}
}
