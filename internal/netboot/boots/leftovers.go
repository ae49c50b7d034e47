package boots

import (
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// GRUB counts its TCP ports up from the same one at every boot. It leaves some connections open, and ends the others with a
// window of zero, which keeps them in this host's kernel for minutes. After a quick restart it cannot connect from those
// ports, and gives the netboot up. So its connections are ended with a reset, of which the kernel keeps nothing.
const (
	firstGRUBPort, lastGRUBPort = 21550, 21599
	// idlePatience is long, because a reset drops what a slow client has yet to take of its last answer.
	idlePatience = 2 * time.Minute

	// These are values for SetLinger.
	closeByReset, closeInOrder = 0, -1
)

type tcpConn interface {
	net.Conn
	SetLinger(seconds int) error
}

// leftovers holds the connections that may be GRUB's. A call on one fails only if it has ended meanwhile.
type leftovers struct {
	mu   sync.Mutex
	open map[netip.AddrPort]tcpConn
}

// track is an http.Server's ConnState.
func (l *leftovers) track(accepted net.Conn, state http.ConnState) {
	conn, isTCP := accepted.(tcpConn)
	from, _ := netip.ParseAddrPort(accepted.RemoteAddr().String()) // That of a TCP connection is well formed.
	if !isTCP || from.Port() < firstGRUBPort || from.Port() > lastGRUBPort {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch state {
	case http.StateNew:
		if l.open == nil {
			l.open = map[netip.AddrPort]tcpConn{}
		}
		l.open[from] = conn
	case http.StateActive:
		// Another client may have such a port by chance, and ask for its connection to end with the answer.
		_ = conn.SetLinger(closeInOrder)
	case http.StateIdle:
		_ = conn.SetLinger(closeByReset)
	default:
		if l.open[from] == conn {
			delete(l.open, from)
		}
	}
}

// reset ends those of a machine that has started anew.
func (l *leftovers) reset(machine netip.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for port := uint16(firstGRUBPort); port <= lastGRUBPort; port++ {
		if conn := l.open[netip.AddrPortFrom(machine, port)]; conn != nil {
			_ = conn.SetLinger(closeByReset)
			_ = conn.Close()
		}
	}
}
