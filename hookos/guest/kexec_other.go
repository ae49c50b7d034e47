//go:build !arm64

package guest

import (
	"os"

	"golang.org/x/sys/unix"
)

func loadKernel(kernel, initrd *os.File, commandLine string) error {
	initrdFD, flags := 0, unix.KEXEC_FILE_NO_INITRAMFS
	if initrd != nil {
		initrdFD, flags = int(initrd.Fd()), 0
	}
	return os.NewSyscallError("kexec_file_load", unix.KexecFileLoad(int(kernel.Fd()), initrdFD, commandLine, flags))
}
