// Package connlimit keeps one client from using up what all clients of this process need.
//
// Every listener takes its connections from a Pool that fits the limit on open files. A
// client is always given a fair share. It gets more only while half of the Pool is free,
// so a rack behind one address is served, and a flood leaves room for everyone else.
package connlimit

import (
	"container/list"
	"io"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// fairShare is more than a machine or a browser needs of one port.
	fairShare = 16
	// grace is how long a connection may wait for a request before a full Pool closes it for another client's.
	grace = time.Second

	// These bound memory where the limit on open files is high.
	maxConnections = 16384
	maxTransfers   = 4096
)

// Connections is the Pool of all TCP listeners. A connection may hold a file besides its
// socket, so they take up to five eighths of the process's files.
var Connections = sync.OnceValue(func() *Pool { return NewPool(min(fileLimit()*5/16, maxConnections)) })

// Transfers is the Pool of TFTP's sockets, which take up to a quarter of the process's files.
// They are apart because they cannot be closed to make room.
var Transfers = sync.OnceValue(func() *Pool { return NewPool(min(fileLimit()/4, maxTransfers)) })

// fileLimit reads the soft limit, which Go's runtime has raised to the hard one.
func fileLimit() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // It fails only for a bad argument.
	return int(min(limit.Cur, 1<<20))
}

// Pool has a fixed number of slots, and shares them among clients.
type Pool struct {
	size int
	// requestPatience is for a request to arrive, and stallPatience for a client to take any more of an answer.
	requestPatience, stallPatience time.Duration

	mu      sync.Mutex
	used    int
	clients map[clientKey]*client
	// idle has the slots whose connections wait for a request, oldest first.
	idle list.List
}

// clientKey tells ports apart, so that a flood from this host on one leaves Ingot its own store on another.
type clientKey struct {
	address netip.Addr
	port    uint16
}

type client struct {
	used int
	idle list.List
}

// slot is one connection or transfer. Its Pool's lock guards it.
type slot struct {
	key    clientKey
	client *client
	// conn is nil for a transfer.
	conn io.Closer
	// requests counts the answers under way. HTTP/2 may have several.
	requests         int
	idleSince        time.Time
	inPool, inClient *list.Element
	freed            bool
}

// NewPool returns a Pool of size slots.
func NewPool(size int) *Pool {
	return &Pool{
		size: size, requestPatience: 30 * time.Second, stallPatience: time.Minute,
		clients: map[clientKey]*client{},
	}
}

// Hold takes a slot for work that is no TCP connection, if address may have one now.
func (p *Pool) Hold(address netip.Addr) (release func(), ok bool) {
	s, _ := p.take(clientKey{address: address}, nil)
	if s == nil {
		return nil, false
	}
	return func() { p.release(s) }, true
}

// take returns a slot, for which it may close an idle connection. Without one, it
// tells whether the client is within its share, and so is worth waiting for.
func (p *Pool) take(key clientKey, conn io.Closer) (s *slot, deserved bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.clients[key]
	if c == nil {
		c = &client{}
	}
	switch {
	case c.used >= fairShare && p.used >= p.size/2:
		if c.idle.Len() == 0 {
			return nil, false
		}
		p.evict(oldest(&c.idle))
	case p.used >= p.size:
		if p.idle.Len() == 0 || time.Since(oldest(&p.idle).idleSince) < grace {
			return nil, true
		}
		p.evict(oldest(&p.idle))
	}
	p.clients[key] = c
	p.used++
	c.used++
	s = &slot{key: key, client: c, conn: conn}
	p.sort(s)
	return s, true
}

func oldest(slots *list.List) *slot { return slots.Front().Value.(*slot) }

func (p *Pool) evict(s *slot) {
	p.free(s)
	_ = s.conn.Close() // Its server sees the end, and cleans up.
}

func (p *Pool) release(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free(s)
}

func (p *Pool) free(s *slot) {
	if s.freed {
		return
	}
	s.freed = true
	p.sort(s)
	p.used--
	s.client.used--
	if s.client.used == 0 {
		delete(p.clients, s.key)
	}
}

// countRequest notes that an answer has begun (1) or ended (-1).
func (p *Pool) countRequest(s *slot, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.requests += change
	p.sort(s)
}

// sort puts s at the end of the idle lists, or takes it off them.
func (p *Pool) sort(s *slot) {
	if s.inPool != nil {
		p.idle.Remove(s.inPool)
		s.client.idle.Remove(s.inClient)
		s.inPool, s.inClient = nil, nil
	}
	if s.conn != nil && s.requests == 0 && !s.freed {
		s.idleSince = time.Now()
		s.inPool, s.inClient = p.idle.PushBack(s), s.client.idle.PushBack(s)
	}
}
