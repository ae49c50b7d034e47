package netnstest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is generous because test machines are busy.
const patience = 30 * time.Second

// Command is exec.Command inside the namespace. The process's id is the
// program's own, and it is killed if the test binary dies.
func (n *Namespace) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--net=" + n.Path(), "--", program}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Run runs a program that must succeed, and returns all that it printed.
func (n *Namespace) Run(program string, args ...string) string {
	n.t.Helper()
	output, err := n.Command(program, args...).CombinedOutput()
	if err != nil {
		n.t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// Process is a program that runs beside the test.
type Process struct {
	t       testing.TB
	name    string
	process *os.Process
	log     string
	ended   chan struct{}
}

// Start starts a program, which is killed when the test ends. A failed test logs
// what it printed.
func (n *Namespace) Start(program string, args ...string) *Process {
	n.t.Helper()
	log, err := os.Create(filepath.Join(n.t.TempDir(), "output"))
	if err != nil {
		n.t.Fatal(err)
	}
	defer log.Close()
	cmd := n.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		n.t.Fatalf("starting %s: %v", program, err)
	}
	p := &Process{t: n.t, name: program, process: cmd.Process, log: log.Name(), ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Being killed is its normal end.
		close(p.ended)
	}()
	n.t.Cleanup(func() {
		p.Stop()
		if n.t.Failed() {
			n.t.Logf("%s printed:\n%s", program, p.Output())
		}
	})
	return p
}

// Dnsmasq starts a dnsmasq that reads none of the host's files and serves no
// DNS, and returns once its sockets are open.
func (n *Namespace) Dnsmasq(args ...string) *Process {
	n.t.Helper()
	// With --no-daemon it also keeps its user, which a user namespace requires.
	p := n.Start("dnsmasq", append([]string{
		"--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--port=0",
		"--leasefile-ro", "--log-dhcp", "--log-facility=-",
	}, args...)...)
	p.Await("started, version")
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.process.Pid }

// Output returns what the process has printed so far, on both streams.
func (p *Process) Output() string {
	p.t.Helper()
	output, err := os.ReadFile(p.log)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(output)
}

// Running reports whether the process has not yet ended.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Await waits until the process has printed text.
func (p *Process) Await(text string) {
	p.t.Helper()
	printed := func() bool { return strings.Contains(p.Output(), text) }
	eventually(func() bool { return !p.Running() || printed() })
	if !printed() {
		p.t.Fatalf("%s did not print %q", p.name, text)
	}
}

// Stop kills the process and waits for its end.
func (p *Process) Stop() {
	_ = p.process.Kill() // It may have ended already.
	<-p.ended
}

func eventually(done func() bool) bool {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Await waits until done returns true. what completes "timed out waiting for".
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !eventually(done) {
		t.Fatalf("timed out waiting for %s", what)
	}
}
