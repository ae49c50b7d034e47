// Package sockbuf gives a datagram socket room for a rack's requests at once.
package sockbuf

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const size = 4 << 20

// Enlarge grows both buffers of a socket. Without CAP_NET_ADMIN, the kernel
// caps them at net.core.rmem_max and wmem_max.
func Enlarge(socket syscall.RawConn) error {
	var err error
	controlErr := socket.Control(func(fd uintptr) {
		for _, option := range []struct{ forced, capped int }{
			{unix.SO_RCVBUFFORCE, unix.SO_RCVBUF},
			{unix.SO_SNDBUFFORCE, unix.SO_SNDBUF},
		} {
			if unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, option.forced, size) != nil {
				err = errors.Join(err, unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, option.capped, size))
			}
		}
	})
	return errors.Join(controlErr, err)
}
