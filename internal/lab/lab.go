// Package lab supplies blank-disk QEMU machines on a private network.
//
// The network lives in namespaces that have no link to the host's, so nothing
// in the lab can answer DHCP on a real LAN. A supervisor process holds the
// namespaces and the machines, and outlives whoever started it. A Lab is a
// handle on that process.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/image/debian"
)

// Lab is a handle on a running lab.
type Lab struct {
	dir    folder
	spec   Spec
	tether io.Closer

	// The handle keeps the namespaces open itself. Entering them by the
	// supervisor's pid could, after its death, lead onto the host's network.
	mu    sync.Mutex
	hosts map[string]namespace
	// user is nil if the lab has no user namespace of its own.
	user *namespace
}

// Open returns a handle on the lab in dir, or ErrNoLab or ErrStopped.
func Open(ctx context.Context, dir string) (*Lab, error) {
	f, m, err := load(dir)
	if err != nil {
		return nil, err
	}
	var supervisor description
	if err := f.call(ctx, "Describe", struct{}{}, &supervisor); err != nil {
		return nil, err
	}
	l := &Lab{dir: f, spec: m.Spec, hosts: map[string]namespace{}}
	if err := l.holdNamespaces(supervisor); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Lab) holdNamespaces(supervisor description) error {
	userPath := fmt.Sprintf("/proc/%d/ns/user", supervisor.PID)
	theirs, theirErr := os.Readlink(userPath)
	ours, ourErr := os.Readlink("/proc/self/ns/user")
	if theirErr == nil && ourErr == nil && theirs != ours {
		user, err := openNamespace(userPath)
		if err != nil {
			return err
		}
		l.user = &user
	}
	for name, theirs := range supervisor.Hosts {
		ours, err := openNamespace(theirs.path(supervisor.PID))
		if err != nil {
			return err
		}
		l.hosts[name] = ours
		if ours.Inode != theirs.Inode {
			return fmt.Errorf("%s: %w", l.dir, ErrStopped)
		}
	}
	return nil
}

// Close releases the handle. The lab runs on unless it is Tethered.
func (l *Lab) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, host := range l.hosts {
		_ = unix.Close(host.FD)
	}
	if l.user != nil {
		_ = unix.Close(l.user.FD)
	}
	if l.tether != nil {
		_ = l.tether.Close()
	}
	l.hosts, l.user, l.tether = nil, nil, nil
}

// Dir returns the absolute path of the lab's folder.
func (l *Lab) Dir() string { return string(l.dir) }

// Spec returns the lab's description, with the defaults filled in.
func (l *Lab) Spec() Spec { return l.spec }

// ConsoleLog returns the file that collects a machine's serial output, across power cycles.
func (l *Lab) ConsoleLog(machine string) string { return l.dir.consoleLog(machine) }

// DiskPath returns the raw image of a machine's disk, or "" if it has no such disk.
func (l *Lab) DiskPath(machine string, index int) string {
	for _, m := range l.spec.Machines {
		if m.Name == machine && index < len(m.Disks) {
			return l.dir.diskPath(m, index)
		}
	}
	return ""
}

// PowerOn starts a machine unless it is on.
func (l *Lab) PowerOn(ctx context.Context, machine string) error {
	return l.dir.call(ctx, "Power", powerRequest{machine, turnOn}, new(bool))
}

// Netboot is PowerOn with the network first for this one boot, as if chosen in
// the boot menu. Only a machine with a BMC has such a menu.
func (l *Lab) Netboot(ctx context.Context, machine string) error {
	return l.dir.call(ctx, "Power", powerRequest{machine, turnOnFromNetwork}, new(bool))
}

// PowerOff cuts a machine's power, with no warning to its OS.
func (l *Lab) PowerOff(ctx context.Context, machine string) error {
	return l.dir.call(ctx, "Power", powerRequest{machine, turnOff}, new(bool))
}

// IsOn reports whether a machine is running.
func (l *Lab) IsOn(ctx context.Context, machine string) (on bool, err error) {
	err = l.dir.call(ctx, "Power", powerRequest{machine, leaveAsIs}, &on)
	return on, err
}

// Command is CommandOn for the admin host.
func (l *Lab) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	return l.CommandOn(ctx, admin, program, args...)
}

// CommandOn returns a command that runs program on one of the lab's hosts, as
// root there, in the lab's folder. Its process becomes the program itself. It
// gets SIGTERM when ctx ends or the lab stops. Start it before calling Close.
func (l *Lab) CommandOn(ctx context.Context, host, program string, args ...string) *exec.Cmd {
	l.mu.Lock()
	defer l.mu.Unlock()
	cmd := exec.CommandContext(ctx, nsenterProgram)
	cmd.Dir = l.Dir()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = commandGrace
	network, ok := l.hosts[host]
	if !ok {
		cmd.Err = fmt.Errorf("the lab has no host %q, or its handle is closed", host)
		return cmd
	}
	path, err := debian.Find(program)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		cmd.Err = err
		return cmd
	}
	if l.user != nil {
		cmd.Args = append(cmd.Args, "--user="+l.user.path(os.Getpid()), "--preserve-credentials")
	}
	cmd.Args = append(append(cmd.Args, "--net="+network.path(os.Getpid()), "--", path), args...)
	return cmd
}

// Forward returns an address on the host's loopback whose TCP connections lead
// to target, for as long as the lab runs. Port 0 stands for the port of that address.
func (l *Lab) Forward(ctx context.Context, target netip.AddrPort) (local netip.AddrPort, err error) {
	err = l.dir.call(ctx, "Forward", target, &local)
	return local, err
}

// WaitHTTP returns once url answers the admin host with status 200.
func (l *Lab) WaitHTTP(ctx context.Context, url string) error {
	last := errors.New("no answer")
	for {
		var status int
		err := l.dir.call(ctx, "Get", url, &status)
		switch {
		case err == nil && status == http.StatusOK:
			return nil
		case err == nil:
			last = fmt.Errorf("status %d", status)
		case errors.As(err, new(rpc.ServerError)):
			last = err
		case ctx.Err() == nil:
			return err
		}
		if err := sleep(ctx, 2*pollInterval); err != nil {
			return fmt.Errorf("waiting for %s: %w (last: %w)", url, err, last)
		}
	}
}
