package sitetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Run is one run of a program. Its methods fail the test that started it.
type Run struct {
	Cmd *exec.Cmd
	// Ended is closed once Cmd.ProcessState is set.
	Ended chan struct{}

	t    testing.TB
	file string
}

// Start starts cmd, which is killed when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *Run {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	r := &Run{Cmd: cmd, Ended: make(chan struct{}), t: t, file: output.Name()}
	go func() {
		_ = cmd.Wait() // Wait reads the status.
		close(r.Ended)
	}()
	t.Cleanup(r.Kill)
	return r
}

// Signal sends a signal, unless the run has ended.
func (r *Run) Signal(signal os.Signal) {
	_ = r.Cmd.Process.Signal(signal) // It fails only for a process that has ended.
}

// Kill returns once the run has ended.
func (r *Run) Kill() {
	r.Signal(os.Kill)
	<-r.Ended
}

// HasEnded does not wait.
func (r *Run) HasEnded() bool {
	select {
	case <-r.Ended:
		return true
	default:
		return false
	}
}

// Output returns what the run has printed so far, on both streams.
func (r *Run) Output() string {
	r.t.Helper()
	text, err := os.ReadFile(r.file)
	if err != nil {
		r.t.Fatal(err)
	}
	return string(text)
}

// Await fails the test if the run ends before done is true. what completes "never saw".
func (r *Run) Await(what string, done func() bool) *Run {
	r.t.Helper()
	for deadline := time.After(Patience); !done(); {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-r.Ended:
		case <-deadline:
		}
		if !done() {
			r.t.Fatalf("never saw %s; ingot printed:\n%s", what, r.Output())
		}
	}
	return r
}

// AwaitText waits until the run has printed text.
func (r *Run) AwaitText(text string) *Run {
	r.t.Helper()
	return r.Await(text, func() bool { return strings.Contains(r.Output(), text) })
}

// Wait returns the run's exit status, which is -1 if a signal ended it.
func (r *Run) Wait() int {
	r.t.Helper()
	select {
	case <-r.Ended:
	case <-time.After(Patience):
		r.t.Fatalf("ingot did not end; it printed:\n%s", r.Output())
	}
	return r.Cmd.ProcessState.ExitCode()
}

// Exit waits for the run to end with this status, having printed these texts.
func (r *Run) Exit(status int, texts ...string) *Run {
	r.t.Helper()
	if r.Wait() != status {
		r.t.Fatalf("got %v, want status %d; ingot printed:\n%s", r.Cmd.ProcessState, status, r.Output())
	}
	for _, text := range texts {
		r.AwaitText(text)
	}
	return r
}
