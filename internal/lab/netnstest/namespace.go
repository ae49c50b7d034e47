package netnstest

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/vishvananda/netns"
)

// Namespace is one host's network stack. Its methods fail the test that made it.
type Namespace struct {
	t      testing.TB
	handle netns.NsHandle
	// own marks the test process's namespace, which outlives the test.
	own bool
}

// New returns a namespace with only its loopback interface, until the test ends.
func New(t testing.TB) *Namespace {
	t.Helper()
	n := Own(t)
	var handle netns.NsHandle
	var err error
	n.Do(func() {
		if handle, err = netns.New(); err == nil {
			err = raiseLoopback()
		}
	})
	if err != nil {
		t.Fatalf("making a network namespace: %v", err)
	}
	t.Cleanup(func() { handle.Close() })
	return &Namespace{t: t, handle: handle}
}

// Own returns the private namespace in which Main runs the tests. It is for code
// that opens sockets on goroutines of its own, which Do cannot follow. Tests
// that use it must not be parallel; their links are removed when they end.
func Own(t testing.TB) *Namespace {
	t.Helper()
	if !isolated() {
		t.Fatal("netnstest needs: func TestMain(m *testing.M) { netnstest.Main(m) }")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handle, err := netns.Get()
	if err != nil {
		t.Fatalf("opening this network namespace: %v", err)
	}
	t.Cleanup(func() { handle.Close() })
	return &Namespace{t: t, handle: handle, own: true}
}

// Do calls f with the calling goroutine inside the namespace. Sockets that f
// opens stay there wherever they are used later. Goroutines that f starts are
// not inside.
func (n *Namespace) Do(f func()) {
	n.t.Helper()
	runtime.LockOSThread()
	previous, err := netns.Get()
	if err != nil {
		n.t.Fatalf("opening this network namespace: %v", err)
	}
	defer previous.Close()
	if err := netns.Set(n.handle); err != nil {
		n.t.Fatalf("entering a network namespace: %v", err)
	}
	defer func() {
		// A thread that cannot go back stays locked, and so ends with its goroutine.
		if err := netns.Set(previous); err != nil {
			n.t.Fatalf("leaving a network namespace: %v", err)
		}
		runtime.UnlockOSThread()
	}()
	f()
}

// Path returns a file that stands for the namespace, as nsenter and ip take it.
func (n *Namespace) Path() string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.handle)
}
