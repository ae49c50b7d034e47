// Package netnstest gives tests private networks: namespaces joined by veth
// pairs or a switch, in which they run functions and programs.
//
// A package that uses it declares
//
//	func TestMain(m *testing.M) { netnstest.Main(m) }
//
// The namespaces have no names and vanish with the test binary, so parallel
// binaries cannot collide and a crash leaves nothing behind.
package netnstest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

// isolatedVariable marks the copy of the test binary that Main started. Fuzz
// workers inherit it, and so share their parent's namespace.
const isolatedVariable = "INGOT_NETNSTEST_ISOLATED"

// Main runs the tests in a copy of this process that has only a loopback
// interface, so that not even a mistaken test can reach the host's network. For
// an ordinary user the copy is root in a user namespace. Main does not return.
func Main(m *testing.M) {
	run := rerunIsolated
	if isolated() {
		run = func() (int, error) { return runTests(m) }
	}
	status, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "netnstest:", err)
		status = 1
	}
	os.Exit(status)
}

func isolated() bool { return os.Getenv(isolatedVariable) != "" }

func runTests(m *testing.M) (int, error) {
	if err := raiseLoopback(); err != nil {
		return 0, err
	}
	// An ordinary user's PATH lacks ip, dnsmasq and nft.
	if err := os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin"); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

func rerunIsolated() (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("making a network namespace: %w; run the tests as root, or allow user namespaces", err)
	}
	err = cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

func raiseLoopback() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return fmt.Errorf("finding the loopback interface: %w", err)
	}
	return netlink.LinkSetUp(loopback)
}
