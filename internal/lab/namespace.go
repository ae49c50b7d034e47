package lab

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// namespace is a network namespace, which lasts while its descriptor is open.
type namespace struct {
	FD    int
	Inode uint64
}

func newNamespace() (ns namespace, err error) {
	err = onSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("making a network namespace: %w", err)
		}
		ns, err = openNamespace("/proc/thread-self/ns/net")
		return err
	})
	return ns, err
}

func openNamespace(path string) (namespace, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return namespace{}, fmt.Errorf("opening %s: %w", path, err)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		_ = unix.Close(fd)
		return namespace{}, err
	}
	return namespace{FD: fd, Inode: stat.Ino}, nil
}

// path is where other processes find ns, given the one that holds it.
func (ns namespace) path(holder int) string { return fmt.Sprintf("/proc/%d/fd/%d", holder, ns.FD) }

// do calls f inside ns. The sockets and processes that f makes stay there.
func (ns namespace) do(f func() error) error {
	return onSpareThread(func() error {
		if err := unix.Setns(ns.FD, unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("entering the lab's network: %w", err)
		}
		return f()
	})
}

// dial takes only literal addresses, for which net makes the socket on the calling thread.
func (ns namespace) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, fmt.Errorf("the lab has no DNS: %w", err)
	}
	err = ns.do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, target.String())
		return err
	})
	return conn, err
}

// onSpareThread calls f on a thread that is thrown away afterwards: without
// root there is no way back into the host's network namespace.
func onSpareThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread cannot be thrown away. Holding it forces the choice of another.
			defer runtime.UnlockOSThread()
			result <- onSpareThread(f)
			return
		}
		result <- f()
	}()
	return <-result
}

// processes returns handles to the processes inside ns.
func (ns namespace) processes() []*os.Process {
	inside := func(pid string) bool {
		link, err := os.Readlink("/proc/" + pid + "/ns/net")
		return err == nil && link == fmt.Sprintf("net:[%d]", ns.Inode)
	}
	var found []*os.Process
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !inside(entry.Name()) {
			continue
		}
		// The handle is a pidfd, so looking again once it is open rules out a reused pid.
		if process, err := os.FindProcess(pid); err == nil && inside(entry.Name()) {
			found = append(found, process)
		}
	}
	return found
}
