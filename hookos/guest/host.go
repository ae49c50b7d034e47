package guest

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/u-root/u-root/pkg/rtc"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/hookos/internal/kmod"
	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/installer/disk"
)

// Host is what the agent may ask of HookOS.
type Host struct {
	devices *devices
	loader  *kmod.Loader
	params  bootargs.Params
	log     *zap.Logger
	// isConnected is set once Connect has succeeded, and port is what that returned.
	isConnected bool
	port        net.HardwareAddr
}

// SetClock sets the system clock, and the hardware clock that the installed OS
// will start from.
func (h *Host) SetClock(now time.Time) error {
	skew := time.Since(now).Round(time.Second)
	value := unix.NsecToTimeval(now.UnixNano())
	if err := unix.Settimeofday(&value); err != nil {
		return fmt.Errorf("setting the system clock to %s: %w", now, err)
	}
	if skew.Abs() > time.Minute {
		h.log.Info("corrected the clock", zap.Stringer("was", now.Add(skew).UTC().Round(time.Second)))
	}
	clock, err := rtc.OpenRTC()
	if err != nil {
		return fmt.Errorf("opening the hardware clock: %w", err)
	}
	defer clock.Close()
	if err := clock.Set(now.UTC().Round(time.Second)); err != nil {
		return fmt.Errorf("setting the hardware clock: %w", err)
	}
	return nil
}

// SettleDevices returns once drivers are loaded and disks have stopped appearing.
func (h *Host) SettleDevices(ctx context.Context) error {
	if err := h.devices.settle(ctx); err != nil {
		return err
	}
	if err := disk.LinkNames(); err != nil {
		h.log.Warn("a container may not find a disk under /dev/disk", zap.Error(err))
	}
	return nil
}

// Reboot flushes the disks and restarts the machine. It returns only if it fails.
func (h *Host) Reboot() error {
	unix.Sync()
	return fmt.Errorf("rebooting: %w", unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART))
}

// LoadKernel readies a kernel for Kexec. initrd may be nil.
func (h *Host) LoadKernel(kernel, initrd *os.File, commandLine string) error {
	return loadKernel(kernel, initrd, commandLine)
}

// Kexec flushes the disks and starts the loaded kernel. It returns only if it fails.
func (h *Host) Kexec() error {
	unix.Sync()
	return fmt.Errorf("starting the loaded kernel: %w", unix.Reboot(unix.LINUX_REBOOT_CMD_KEXEC))
}
