package sockbuf

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestEnlargeGrowsBothBuffers(t *testing.T) {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	const small = 4096
	for _, err := range []error{conn.SetReadBuffer(small), conn.SetWriteBuffer(small), Enlarge(raw)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	err = raw.Control(func(fd uintptr) {
		for _, option := range []int{unix.SO_RCVBUF, unix.SO_SNDBUF} {
			// The kernel reports twice what it was given.
			if got, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, option); err != nil || got <= 2*small {
				t.Errorf("option %d: got %d, %v; want more than %d", option, got, err, 2*small)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}
