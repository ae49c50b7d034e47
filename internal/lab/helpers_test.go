package lab

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience is generous because emulated firmware is slow on a busy host.
const patience = 3 * time.Minute

// TestMain lets the test binary stand in for ingot, a web server and a TLS client.
func TestMain(m *testing.M) {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "lab":
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		err = Supervise(ctx, args[2])
		stop()
	case len(args) == 2 && args[0] == "web":
		err = http.ListenAndServe(args[1], http.FileServer(http.Dir(".")))
	case len(args) == 2 && args[0] == "fingerprint":
		err = printFingerprint(args[1])
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	must(t, err)
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start makes a lab in a folder whose path is too long for a socket address
// and would split a QEMU option.
func start(t *testing.T, spec Spec) *Lab {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my lab, file=x: "+strings.Repeat("long", 30))
	spec.Tethered = true
	l, err := Start(t.Context(), dir, self(t), spec)
	must(t, err)
	t.Cleanup(func() {
		for _, m := range spec.Machines {
			if console, err := os.ReadFile(l.ConsoleLog(m.Name)); err == nil && t.Failed() {
				t.Logf("console of %s: %q", m.Name, console)
			}
		}
		must(t, Down(dir))
		l.Close()
	})
	return l
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	text, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, text)
	}
	return string(text)
}

// background starts cmd, and returns the file that collects its output.
func background(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return log.Name()
}

// dnsmasq serves DHCP on a host, and returns its log.
func dnsmasq(t *testing.T, l *Lab, host string, args ...string) string {
	t.Helper()
	args = append(args, "--no-daemon", "--conf-file=/dev/null", "--port=0", "--leasefile-ro", "--no-ping", "--log-dhcp")
	log := background(t, l.CommandOn(t.Context(), host, "dnsmasq", args...))
	waitForText(t, log, "IP range")
	return log
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// waitForText returns the file's content once that holds want.
func waitForText(t *testing.T, path, want string) string {
	t.Helper()
	var text []byte
	defer func() {
		if t.Failed() {
			t.Logf("%s: %s", path, text)
		}
	}()
	eventually(t, fmt.Sprintf("%q appears", want), func() bool {
		text, _ = os.ReadFile(path)
		return strings.Contains(string(text), want)
	})
	return string(text)
}

func get(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return string(body)
}
