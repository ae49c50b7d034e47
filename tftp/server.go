// Package tftp serves files to netboot firmware. It takes no writes, and each
// transfer has a port of its own.
package tftp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	pin "github.com/pin/tftp/v3"

	"github.com/ingot/ingot/internal/base/sockbuf"
)

const (
	// maxBlock fills an Ethernet frame. ROMs may not put fragments together.
	maxBlock = 1468
	// udpOverhead and blockHeader are the rest of that frame's 1500 bytes.
	udpOverhead = 28
	blockHeader = 4
	// minDatagram is what every IPv4 host takes.
	minDatagram = 576

	defaultMaxTransfers = 4096
	readAhead           = 16 << 10

	// A block is sent again after resendAfter, and then ever more slowly, for
	// about ten seconds in all.
	resendAfter = 500 * time.Millisecond
	slowDown    = 100 * time.Millisecond
	resends     = 10
)

// Outcome is how a request ended.
type Outcome int

const (
	// Sent means that the client got the whole file.
	Sent Outcome = iota
	// Probed means that the client stopped once it knew the file's size. UEFI
	// firmware does so before every download.
	Probed
	// Refused means that the name was not allowed, or that Open failed.
	Refused
	// Busy means that there were too many transfers.
	Busy
	// Broken means that the transfer ended halfway.
	Broken
)

var outcomeNames = [...]string{"sent", "probed", "refused", "busy", "broken"}

func (o Outcome) String() string { return outcomeNames[o] }

// Request asks for a file.
type Request struct {
	// Name satisfies [fs.ValidPath], so it cannot lead out of a folder.
	Name   string
	Client netip.Addr
}

// Event reports one request. Its Name is empty if it was not allowed.
type Event struct {
	Request
	Outcome Outcome
	// Err is the cause of Refused and Broken.
	Err error
}

// Server answers read requests. Its functions are called from many goroutines.
type Server struct {
	// Open returns a file's content. Whatever its error, the client is told
	// only that there is no such file.
	Open func(Request) (io.ReadSeekCloser, error)
	// Observe, if set, is called at the end of each read request.
	Observe func(Event)
	// MaxTransfers bounds the transfers at any one time. Zero means 4096.
	MaxTransfers int
	// Admit, if set, can turn a client away as Busy before that. release is called when its transfer ends.
	Admit func(client netip.Addr) (release func(), ok bool)
}

// Serve answers on conn, and closes it. It returns nil when ctx ends, or an
// error if conn is closed before that.
func (s *Server) Serve(ctx context.Context, conn *net.UDPConn) error {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err == nil {
		err = sockbuf.Enlarge(raw)
	}
	if err != nil {
		return fmt.Errorf("prepare the TFTP socket: %w", err)
	}
	limit := s.MaxTransfers
	if limit <= 0 {
		limit = defaultMaxTransfers
	}
	slots := make(chan struct{}, limit)
	server := pin.NewServer(func(name string, to io.ReaderFrom) error {
		event := s.handle(ctx, slots, name, to)
		if s.Observe != nil {
			s.Observe(event)
		}
		return tell(event.Outcome)
	}, nil)
	// The library's own reckoning forgets the block's header, and gives only 512
	// bytes to a request that came before it began to read.
	server.SetBlockSizeNegotiation(false)
	server.SetBlockSize(blockSizeAt(conn.LocalAddr().(*net.UDPAddr).IP))
	server.SetTimeout(resendAfter)
	server.SetRetries(resends)
	server.SetBackoff(func(attempt int) time.Duration { return time.Duration(attempt) * slowDown })
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	go func() {
		// The library would go on reading from a closed socket. A write that is
		// never done waits for just that.
		_ = raw.Write(func(uintptr) bool { return false })
		// Shutdown lingers for silent clients, but makes Serve return at once.
		server.Shutdown()
	}()
	if err := server.Serve(conn); ctx.Err() == nil {
		return fmt.Errorf("serve TFTP on %s: %w", conn.LocalAddr(), cmp.Or(err, net.ErrClosed))
	}
	return nil
}

// blockSizeAt returns the largest block that leaves the interface with address
// whole.
func blockSizeAt(address net.IP) int {
	interfaces, _ := net.Interfaces()
	for _, candidate := range interfaces {
		addrs, _ := candidate.Addrs()
		for _, addr := range addrs {
			if subnet, ok := addr.(*net.IPNet); ok && subnet.IP.Equal(address) {
				return min(maxBlock, max(candidate.MTU, minDatagram)-udpOverhead-blockHeader)
			}
		}
	}
	return maxBlock
}
