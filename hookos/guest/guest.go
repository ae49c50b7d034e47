// Package guest is HookOS on the machine. It brings up the console and the drivers,
// and then hands over to the agent, for which it brings up the network.
package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/hookos/internal/kmod"
	"github.com/ingot/ingot/internal/installer/bootargs"
)

// HookOS has one program, which plays three parts.
const (
	// initPath is where the kernel starts the first process.
	initPath = "/init"
	// modprobePath is the link by which the kernel asks for a module. It is not the
	// default path, or the kernel would start the program for nothing while it boots.
	modprobePath = "/modprobe"
	// agentName is what the first process calls its child, which does the work.
	agentName = "ingot-agent"
)

// Boot is a machine that is up.
type Boot struct {
	Params bootargs.Params
	// Nonce is empty for a boot from an ISO.
	Nonce string
	Host  *Host
	// Log writes to the machine's consoles.
	Log *zap.Logger
}

// Main returns at once, having changed nothing, unless this process is part of
// HookOS. There it never returns, and calls agent again whenever that ends.
func Main(agent func(context.Context, Boot) error) {
	// Being the first process proves little: a container's program is that too.
	if self, err := os.Stat(initPath); err != nil || !self.Mode().IsRegular() {
		return
	}
	if _, err := os.Stat(kmod.Dir); err != nil {
		return
	}
	switch {
	case os.Getpid() == 1:
		supervise()
	case os.Args[0] == modprobePath:
		exit(modprobe(os.Args[len(os.Args)-1]))
	case os.Args[0] == agentName && os.Getppid() == 1:
		exit(work(context.Background(), agent))
	}
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func work(ctx context.Context, agent func(context.Context, Boot) error) error {
	open := openConsoles()
	log := newLogger(open)
	var kernel unix.Utsname
	if err := unix.Uname(&kernel); err != nil {
		return err
	}
	log.Info("HookOS is starting on Linux " + unix.ByteSliceToString(kernel.Release[:]))
	params, err := readParams()
	if err != nil {
		return err
	}
	nonce, err := os.ReadFile(bootargs.NoncePath)
	if err != nil && params.Server.IsValid() {
		return fmt.Errorf("the second initrd is missing: boot HookOS through Ingot's own iPXE script: %w", err)
	}
	loader, err := kmod.NewLoader(kmod.Dir, params.Modules)
	if err != nil {
		return err
	}
	// The bus must be held before any controller's driver loads. The loop driver is for looking into old disks.
	scsi := scsiBus{"/sys"}
	if err := errors.Join(loader.Load(ctx, "scsi_mod"), scsi.hold(), loader.Load(ctx, "loop")); err != nil {
		return err
	}
	devices := newDevices(loader, scsi.release, log)
	if err := devices.watch(); err != nil {
		return err
	}
	host := &Host{devices: devices, loader: loader, params: params, log: log}
	go host.heedPowerButton()
	go host.FollowKernelLog(ctx, func(line string) { fmt.Fprintln(open.besideKernels(), line) })
	return agent(ctx, Boot{Params: params, Nonce: string(nonce), Host: host, Log: log})
}

func readParams() (bootargs.Params, error) {
	cmdline, err := os.ReadFile("/proc/cmdline")
	if err != nil {
		return bootargs.Params{}, err
	}
	return bootargs.Parse(string(cmdline))
}

// attribute returns the text of a file in sysfs, or "" if the device has none or has gone.
func attribute(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(text))
}
