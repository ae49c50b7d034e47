package guest

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// PowerOff flushes the disks and switches the machine off. It returns only if it fails.
func (h *Host) PowerOff() error {
	unix.Sync()
	return fmt.Errorf("switching off: %w", unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF))
}
