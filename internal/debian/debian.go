// Package debian holds what HookOS and node images share about their source:
// the Debian release, the way to fetch it, and the firmware that servers need.
package debian

import (
	"context"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Suite is the Debian release that Ingot builds from, whatever the host runs.
const Suite = "trixie"

// cleanupGrace is how long a cancelled mmdebstrap gets to undo its mounts.
const cleanupGrace = 30 * time.Second

// Components returns the parts of the archive that Ingot takes packages from.
func Components() []string {
	return []string{"main", "non-free-firmware"}
}

// FirmwarePackages returns the packages that hold firmware for wired NICs and
// storage controllers.
func FirmwarePackages() []string {
	return []string{
		"firmware-bnx2",
		"firmware-bnx2x",
		"firmware-cavium",
		"firmware-intel-misc", // ice, e100
		"firmware-linux-free",
		"firmware-misc-nonfree", // tg3, cxgb4
		"firmware-myricom",
		"firmware-netronome",
		"firmware-netxen",
		"firmware-qlogic",
		"firmware-realtek",
	}
}

// Mmdebstrap returns the command that bootstraps Suite for amd64 into target, a
// folder or a tar file, from mmdebstrap's default mirror.
//
// Unless options name a mode, mmdebstrap picks one: a chroot for root, a user
// namespace for anyone else. In the second case its hooks run under subordinate
// ids, and reach only files that every user can reach.
func Mmdebstrap(ctx context.Context, target string, options ...string) *exec.Cmd {
	args := append([]string{
		"--architectures=amd64",
		"--components=" + strings.Join(Components(), ","),
	}, options...)
	cmd := exec.CommandContext(ctx, "mmdebstrap", append(args, Suite, target)...)
	// mmdebstrap leaves it to the terminal to signal its workers, so cancelling
	// has to address them all.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = cleanupGrace
	return cmd
}
