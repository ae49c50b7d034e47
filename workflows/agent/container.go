package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/image/supply"
	"github.com/ingot/ingot/internal/installer/container"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	hostPID      = "host"
	namedVolumes = "/var/lib/volumes"
	// rebootRequest is the file by which a container asks Tinkerbell's HookOS for a reboot.
	rebootRequest = "/worker/reboot"
	// spareMemory is what a container's files must leave to its program and the agent.
	spareMemory = 96 << 20
)

// runContainer runs the action's image. A waitdaemon only readies it, and leaves
// it to run after the wait, whatever the workflow is doing by then.
func (s *step) runContainer(ctx context.Context, wait time.Duration) error {
	mounts, err := container.ParseVolumes(s.action.Volumes, namedVolumes)
	if s.action.Pid != "" && s.action.Pid != hostPID {
		err = errors.Join(err, fmt.Errorf("pid is %q: write host, or leave it out", s.action.Pid))
	}
	if err != nil {
		return err
	}
	if err := s.mayChangeAnyDisk(ctx); err != nil {
		return err
	}
	s.loadExtraModules(ctx)
	free, err := freeMemory()
	if err != nil {
		return err
	}
	root, process, err := s.fetchContainer(ctx, max(free-spareMemory, 1<<20))
	if err != nil {
		return err
	}
	if err := s.written.offerTable(); err != nil {
		return errors.Join(err, removeRoot(root))
	}
	if len(s.action.Command) > 0 {
		process.Cmd = s.action.Command
	}
	run := func(ctx context.Context) (wantsReboot bool, err error) {
		err = container.Run(ctx, container.Spec{
			Root: root, Args: slices.Concat(process.Entrypoint, process.Cmd), Env: slices.Concat(process.Env, s.variables()),
			Dir: process.WorkingDir, User: process.User, Mounts: mounts, HostPID: s.action.Pid == hostPID,
		}, s.logLine)
		return os.Remove(rebootRequest) == nil && err == nil, errors.Join(err, removeRoot(root))
	}
	runLate := func(ctx context.Context) error {
		wantsReboot, err := run(ctx)
		if wantsReboot {
			err = errors.Join(err, s.host.Reboot())
		}
		return err
	}
	switch {
	case s.action.Waits():
		s.postponed = func(ctx context.Context) { time.AfterFunc(wait, func() { s.logLateFailure(runLate(ctx)) }) }
		return nil
	case s.action.MayReboot():
		s.postponeReboot(ctx, runLate)
		return nil
	}
	wantsReboot, err := run(ctx)
	if err != nil || !wantsReboot {
		return err
	}
	return s.grantReboot()
}

// loadExtraModules fails no action, since most programs need none of those modules.
func (s *step) loadExtraModules(ctx context.Context) {
	if err := s.host.LoadExtraModules(ctx); err != nil {
		s.log.Warn("the program may lack software RAID, the device mapper, IPMI or generic SCSI", zap.Error(err))
	}
}

// grantReboot answers a container that has left rebootRequest.
func (s *step) grantReboot() error {
	if !s.action.Finishes {
		return fmt.Errorf("it has made %s to ask for a reboot, after which the task would start again: make it the task's last action", rebootRequest)
	}
	return s.leaveBy(s.host.Reboot)
}

// fetchContainer unpacks the image into a filesystem in memory. That has a
// size, so an image that is too large gets an error and not the agent killed.
func (s *step) fetchContainer(ctx context.Context, room int64) (root string, process supply.Process, err error) {
	if root, err = os.MkdirTemp("", "container"); err != nil {
		return "", process, err
	}
	if err := unix.Mount("tmpfs", root, "tmpfs", 0, fmt.Sprintf("size=%d,nr_inodes=0,mode=755", room)); err != nil {
		return "", process, errors.Join(fmt.Errorf("mounting the container's root: %w", err), os.Remove(root))
	}
	file, err := s.unpack(ctx, func(ctx context.Context) (supply.File, error) {
		return s.client.Container(ctx, protocol.ContainerRequest{Architecture: runtime.GOARCH})
	}, root, "/")
	if errors.Is(err, unix.ENOSPC) {
		err = fmt.Errorf("the image %s does not fit into the %s of memory that the machine has free: use a smaller image, or add memory",
			s.action.WorkingImage(), humanize.IBytes(uint64(room)))
	}
	if err == nil {
		_, err = lendResolvConf(root)
	}
	if err != nil {
		return "", process, errors.Join(err, removeRoot(root))
	}
	return root, file.Process, nil
}

func removeRoot(root string) error {
	return errors.Join(os.NewSyscallError("umount", unix.Unmount(root, unix.MNT_DETACH)), os.Remove(root))
}

// freeMemory counts what the kernel can take back from its caches too.
func freeMemory() (int64, error) {
	var total, free, available int64
	text, err := os.ReadFile("/proc/meminfo")
	if err == nil {
		_, err = fmt.Sscanf(string(text), "MemTotal: %d kB\nMemFree: %d kB\nMemAvailable: %d kB", &total, &free, &available)
	}
	return available << 10, err
}

// variables returns the action's environment as a program gets it.
func (s *step) variables() (variables []string) {
	for name, value := range s.env {
		variables = append(variables, name+"="+value)
	}
	return variables
}

func (s *step) logLine(line string) { s.log.Info(line) }
