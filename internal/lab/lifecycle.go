package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/ingot/ingot/internal/base/privatefile"
)

// stopGrace is how long the supervisor gets to obey each signal.
const stopGrace = commandGrace + 5*time.Second

// Start makes a lab in dir, with its machines off. The supervisor is the
// program ingot, run with the arguments "lab", "supervise" and the folder.
func Start(ctx context.Context, dir, ingot string, spec Spec) (*Lab, error) {
	spec = spec.withDefaults()
	if err := errors.Join(spec.check(), Require(spec)); err != nil {
		return nil, err
	}
	f, err := newFolder(dir)
	if err != nil {
		return nil, err
	}
	if err := f.create(spec); err != nil {
		return nil, err
	}
	l, err := launch(ctx, f, ingot, spec)
	if err != nil {
		return nil, errors.Join(err, Down(dir))
	}
	return l, nil
}

// Resume is Open, except that it starts a stopped lab again, with its disks as
// they were and its machines off.
func Resume(ctx context.Context, dir, ingot string) (*Lab, error) {
	l, err := Open(ctx, dir)
	if !errors.Is(err, ErrStopped) {
		return l, err
	}
	f, m, err := load(dir)
	if err != nil {
		return nil, err
	}
	if err := Require(m.Spec); err != nil {
		return nil, err
	}
	return launch(ctx, f, ingot, m.Spec)
}

// Add gives the running lab more machines, which are off.
func (l *Lab) Add(ctx context.Context, machines []Machine) error {
	m, err := l.dir.read()
	if err != nil {
		return err
	}
	m.Spec.Machines = append(m.Spec.Machines, machines...)
	m.Spec = m.Spec.withDefaults()
	text, err := json.MarshalIndent(m, "", "  ")
	if err := errors.Join(err, m.Spec.check()); err != nil {
		return err
	}
	if err := privatefile.Write(l.dir.manifestPath(), text); err != nil {
		return err
	}
	l.spec = m.Spec
	return l.dir.call(ctx, "Reload", struct{}{}, &struct{}{})
}

// Stop ends every process in the lab, and keeps its files. It does nothing if
// dir holds no running lab.
func Stop(dir string) error {
	f, err := newFolder(dir)
	if err != nil {
		return err
	}
	pid, err := f.supervisorPID()
	if err != nil || pid == 0 {
		return err
	}
	// The handle is a pidfd, so asking again once it is open rules out a reused pid.
	supervisor, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer func() { _ = supervisor.Release() }()
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		sent := false
		for deadline := time.Now().Add(stopGrace); time.Now().Before(deadline); time.Sleep(pollInterval) {
			if holder, err := f.supervisorPID(); err != nil || holder != pid {
				return err
			}
			if !sent {
				if err := supervisor.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
					return fmt.Errorf("stopping the lab's supervisor, process %d: %w", pid, err)
				}
				sent = true
			}
		}
	}
	return fmt.Errorf("the lab's supervisor, process %d, does not end", pid)
}

// Down stops the lab and deletes what it made. It does nothing if dir holds no lab.
func Down(dir string) error {
	f, m, err := load(dir)
	if errors.Is(err, ErrNoLab) {
		return nil
	}
	// A manifest that cannot be read is no reason to leave machines running.
	if err := errors.Join(err, Stop(dir)); err != nil {
		return err
	}
	return f.remove(m)
}

// Describe returns the Spec of the lab in dir, running or not, or ErrNoLab.
func Describe(dir string) (Spec, error) {
	_, m, err := load(dir)
	return m.Spec, err
}

func load(dir string) (folder, manifest, error) {
	f, err := newFolder(dir)
	if err != nil {
		return f, manifest{}, err
	}
	m, err := f.read()
	return f, m, err
}

func launch(ctx context.Context, f folder, ingot string, spec Spec) (*Lab, error) {
	log, err := os.Create(f.supervisorLog())
	if err != nil {
		return nil, err
	}
	defer log.Close()
	supervisor := exec.Command(ingot, "lab", "supervise", string(f))
	supervisor.Stderr = log
	supervisor.SysProcAttr = privileged()
	// A session of its own keeps it from the terminal's Ctrl-C and hang-up.
	supervisor.SysProcAttr.Setsid = true
	var tether io.Closer
	if spec.Tethered {
		if tether, err = supervisor.StdinPipe(); err != nil {
			return nil, err
		}
	}
	if err := supervisor.Start(); err != nil {
		return nil, fmt.Errorf("starting the lab's supervisor: %w", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		_ = supervisor.Wait()
		complaint, _ := os.ReadFile(f.supervisorLog())
		cancel(fmt.Errorf("the lab's supervisor ended with %s: %s", supervisor.ProcessState, strings.TrimSpace(string(complaint))))
	}()
	for {
		l, err := Open(ctx, string(f))
		if err == nil {
			l.tether = tether
			return l, nil
		}
		if errors.Is(err, ErrStopped) {
			err = sleep(ctx, pollInterval)
		}
		if err != nil {
			_ = supervisor.Process.Kill()
			return nil, err
		}
	}
}
