package connlimit

import (
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// retryPause is the wait for a free slot, or for a free file.
const retryPause = 20 * time.Millisecond

// listener hands out only connections that have a slot.
type listener struct {
	net.Listener
	pool   *Pool
	closed atomic.Bool
}

// conn embeds the concrete type, so that files are still sent with sendfile.
type conn struct {
	*net.TCPConn
	pool *Pool
	slot *slot
}

func (c *conn) Close() error {
	defer c.pool.release(c.slot)
	return c.TCPConn.Close()
}

func (l *listener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}

// Accept fails only if the listener itself is gone.
func (l *listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if passes(err) {
			time.Sleep(retryPause)
			continue
		}
		if err != nil {
			return nil, err
		}
		tcp, isTCP := accepted.(*net.TCPConn)
		if !isTCP {
			return nil, errors.Join(errors.New("the listener is not one of TCP"), accepted.Close())
		}
		if s := l.awaitSlot(tcp); s != nil {
			endStalls(tcp, l.pool.stallPatience)
			return &conn{tcp, l.pool, s}, nil
		}
		tcp.Close()
	}
}

// passes knows the errors that come of a shortage, or of one connection. accept(2) has many.
func passes(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno != unix.EBADF && errno != unix.EINVAL && errno != unix.ENOTSOCK
}

// awaitSlot leaves later connections in the kernel's queue, which costs no file. It never
// waits for a client that is over its share, since others are behind that one.
func (l *listener) awaitSlot(tcp *net.TCPConn) *slot {
	key := clientKey{addressOf(tcp.RemoteAddr()).Addr(), addressOf(tcp.LocalAddr()).Port()}
	for !l.closed.Load() {
		s, deserved := l.pool.take(key, tcp)
		if s != nil || !deserved {
			return s
		}
		time.Sleep(retryPause)
	}
	return nil
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr) // A nil one gives the zero value.
	return tcp.AddrPort()
}

// endStalls has the kernel end a connection whose peer takes no data for patience. A write
// deadline would bound the whole download, and so cut off firmware that is only slow.
func endStalls(tcp *net.TCPConn, patience time.Duration) {
	// These calls fail only for a connection that is closed already.
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(patience.Milliseconds()))
		})
	}
}
