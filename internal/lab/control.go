package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/rpc"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	serviceName = "Supervisor"
	socketName  = "control.sock"
)

// ErrStopped means that a folder holds a lab whose supervisor is not running.
var ErrStopped = errors.New("the lab is not running")

type powerChange int

const (
	leaveAsIs powerChange = iota
	turnOn
	turnOff
	turnOnFromNetwork
)

// The messages are aliases because net/rpc takes only exported or unnamed types.
type (
	description = struct {
		PID   int
		Hosts map[string]namespace
	}
	powerRequest = struct {
		Machine string
		Change  powerChange
	}
)

// withSocketPath gives use a path to the control socket that fits in the 108
// bytes of a socket address, however long the folder's own path is.
func (f folder) withSocketPath(use func(path string) error) error {
	state, err := os.Open(f.state())
	if err != nil {
		return err
	}
	defer state.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", state.Fd(), socketName))
}

func (f folder) listen() (listener *net.UnixListener, err error) {
	if err := os.RemoveAll(f.state(socketName)); err != nil {
		return nil, err
	}
	err = f.withSocketPath(func(path string) error {
		if listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path}); err == nil {
			// By then the path means something else.
			listener.SetUnlinkOnClose(false)
		}
		return err
	})
	return listener, err
}

// call runs one of supervisor's methods.
func (f folder) call(ctx context.Context, method string, request, reply any) error {
	var client *rpc.Client
	err := f.withSocketPath(func(path string) (err error) {
		client, err = rpc.Dial("unix", path)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("%s: %w", f, ErrStopped)
	}
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	if err := client.Call(serviceName+"."+method, request, reply); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// lock marks this process as the folder's supervisor until it exits. It is a
// record lock, for which the kernel names the holder: a pid file would go stale.
func (f folder) lock() error {
	fd, err := unix.Open(f.supervisorLock(), unix.O_CREAT|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err == nil {
		err = unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	if errors.Is(err, unix.EAGAIN) {
		return fmt.Errorf("the lab in %s already has a supervisor", f)
	}
	return err
}

// supervisorPID returns 0 if there is no supervisor.
func (f folder) supervisorPID() (int, error) {
	file, err := os.Open(f.supervisorLock())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil || lock.Type == unix.F_UNLCK {
		return 0, err
	}
	if lock.Pid <= 0 {
		return 0, fmt.Errorf("the lab in %s runs in another container or on another host; stop it from there", f)
	}
	return int(lock.Pid), nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
