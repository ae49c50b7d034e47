package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// ingot is the path of the program under test.
var ingot string

func TestMain(m *testing.M) {
	output, err := exec.Command("make", "-C", "..", "build").CombinedOutput()
	if err == nil {
		ingot, err = filepath.Abs("../bin/ingot")
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "make build: %v\n%s", err, output)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// Time limits that only a hang should reach, on two busy cores without KVM.
const (
	commandLimit = 3 * time.Minute
	bootLimit    = 10 * time.Minute
	clusterLimit = 30 * time.Minute
)

// process is a running program whose output a test can wait for.
type process struct {
	t     testing.TB
	cmd   *exec.Cmd
	ended chan struct{}

	mu     sync.Mutex
	output strings.Builder
}

func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p, p, time.Minute
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // exit reads the status.
		close(p.ended)
	}()
	t.Cleanup(func() {
		// A test that runs in the background passes on its deafness to Ctrl-C.
		p.stop(syscall.SIGTERM)
		if t.Failed() || testing.Verbose() {
			t.Logf("%s:\n%s", cmd, p.text())
		}
	})
	return p
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

func (p *process) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// await returns once the program has printed text.
func (p *process) await(text string, limit time.Duration) {
	p.t.Helper()
	deadline := time.After(limit)
	for ended := false; !strings.Contains(p.text(), text); {
		if ended {
			p.t.Fatalf("%s ended without printing %q", p.cmd, text)
		}
		select {
		case <-p.ended:
			ended = true
		case <-deadline:
			p.t.Fatalf("%s did not print %q within %s", p.cmd, text, limit)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// exit waits for the program to end with that status.
func (p *process) exit(status int, limit time.Duration) {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(limit):
		p.t.Fatalf("%s did not end within %s", p.cmd, limit)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("%s ended with status %d, want %d", p.cmd, got, status)
	}
}

// interrupt presses Ctrl-C, and waits for the end.
func (p *process) interrupt() { p.stop(os.Interrupt) }

func (p *process) stop(signal os.Signal) {
	_ = p.cmd.Process.Signal(signal) // It may have ended.
	select {
	case <-p.ended:
	case <-time.After(commandLimit):
		p.t.Errorf("%s ignored the signal %s", p.cmd, signal)
		_ = p.cmd.Process.Kill()
	}
}

func mustRun(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// eventually runs the command until its output holds want, and returns that output.
func eventually(t testing.TB, limit time.Duration, want string, command func() *exec.Cmd) string {
	t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(2 * time.Second) {
		cmd := command()
		output, err := cmd.CombinedOutput()
		if err == nil && strings.Contains(string(output), want) {
			return string(output)
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s did not print %q within %s; last: %v\n%s", cmd, want, limit, err, output)
		}
	}
}

func wantAll(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
