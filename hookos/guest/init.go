package guest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"
)

// restartPause leaves the reason for a failure on the console for long enough to read.
const restartPause = 30 * time.Second

// supervise is the first process. The kernel panics if that ends, so the work is
// left to a child, which may crash or be killed for its memory.
func supervise() {
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	err := prepareRoot()
	consoles := openConsoles()
	log := newLogger(consoles)
	if err != nil {
		log.Error("could not prepare the root filesystem", zap.Error(err))
	}
	for {
		child := &exec.Cmd{Path: initPath, Args: []string{agentName}, Stdout: consoles, Stderr: consoles}
		err := child.Run()
		log.Error(fmt.Sprintf("the agent has stopped, and starts again in %s", restartPause), zap.Error(err))
		time.Sleep(restartPause)
	}
}

func prepareRoot() error {
	return errors.Join(
		mount("devtmpfs", "/dev", unix.MS_NOSUID),
		mount("proc", "/proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC),
		mount("sysfs", "/sys", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC),
		// The programs that actions run expect these of a /dev.
		mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC),
		mount("tmpfs", "/dev/shm", unix.MS_NOSUID|unix.MS_NODEV),
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("fd/0", "/dev/stdin"),
		os.Symlink("fd/1", "/dev/stdout"),
		os.Symlink("fd/2", "/dev/stderr"),
		// The root is in memory and writable, so these need no filesystem of their own.
		os.MkdirAll("/etc", 0o755),
		os.MkdirAll("/tmp", 0o755),
		os.Symlink(initPath, modprobePath),
		os.WriteFile("/proc/sys/kernel/modprobe", []byte(modprobePath), 0),
	)
}

func mount(kind, dir string, flags uintptr) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kind, dir, kind, flags, ""); err != nil {
		return fmt.Errorf("mounting %s: %w", dir, err)
	}
	return nil
}
