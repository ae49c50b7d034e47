// Package tftp serves files to netboot firmware. It takes no writes, and each
// transfer has a port of its own.
package tftp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	pin "github.com/pin/tftp/v3"

	"github.com/ingot/ingot/internal/sockbuf"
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

// tell returns the error whose text the client gets.
func tell(outcome Outcome) error {
	switch outcome {
	case Refused:
		return errors.New("no such file")
	case Busy:
		return errors.New("too many transfers; try again")
	case Broken:
		return errors.New("the transfer failed")
	default:
		return nil
	}
}

func (s *Server) handle(ctx context.Context, slots chan struct{}, name string, to io.ReaderFrom) Event {
	client := to.(pin.OutgoingTransfer).RemoteAddr()
	request := Request{Client: client.AddrPort().Addr().Unmap()}
	var allowed bool
	if request.Name, allowed = cleanName(name); !allowed {
		return Event{request, Refused, fs.ErrInvalid}
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	default:
		return Event{request, Busy, nil}
	}
	file, err := s.Open(request)
	if err != nil {
		return Event{request, Refused, err}
	}
	defer file.Close()
	outcome, err := send(ctx, file, to)
	return Event{request, outcome, err}
}

// cleanName takes the spellings of real ROMs: backslashes, a leading slash, and
// a stray end-of-options byte.
func cleanName(name string) (string, bool) {
	name = strings.TrimSuffix(name, "\xff")
	name = strings.TrimLeft(strings.ReplaceAll(name, `\`, "/"), "/")
	if name == "." || !fs.ValidPath(name) {
		return "", false
	}
	return name, true
}

func send(ctx context.Context, file io.ReadSeeker, to io.ReaderFrom) (outcome Outcome, err error) {
	// The library overruns its buffer when it echoes options that fill a request.
	defer func() {
		if cause := recover(); cause != nil {
			outcome, err = Broken, fmt.Errorf("cannot answer the request: %v", cause)
		}
	}()
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return Broken, err
	}
	to.(pin.OutgoingTransfer).SetSize(size)
	source := &source{ctx: ctx, content: bufio.NewReaderSize(file, readAhead), left: size}
	_, err = to.ReadFrom(source)
	silent := errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case err == nil:
		return Sent, nil
	case silent && source.left == 0 && size > maxBlock:
		// Some clients acknowledge every block but the last.
		return Sent, nil
	case !silent && !source.started:
		return Probed, nil
	default:
		return Broken, err
	}
}

// source ends a transfer with an error when ctx ends or the file has shrunk.
// The library would pass a short file off as whole.
type source struct {
	ctx     context.Context
	content io.Reader
	left    int64
	started bool
}

func (s *source) Read(p []byte) (int, error) {
	s.started = true
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.content.Read(p)
	s.left -= int64(n)
	if s.left > 0 && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return n, errors.New("the file ends early")
	}
	return n, err
}
