package connlimit_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/connlimit"
)

const (
	// hang is what only a hang should use up.
	hang     = time.Minute
	fileSize = 64 << 20
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hang); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw", what)
		}
	}
}

// site serves a large file at /file, answers /wait once it is told to, and all else at once.
type site struct {
	*testing.T
	address string
	waiting atomic.Int32
	proceed chan struct{}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

func serve(t *testing.T, pool *connlimit.Pool, listener net.Listener) *site {
	s := &site{T: t, address: listener.Addr().String(), proceed: make(chan struct{})}
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	must(t, os.Truncate(file, fileSize))
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	routes.HandleFunc("/file", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
	routes.HandleFunc("/wait", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		s.waiting.Add(1)
		select {
		case <-s.proceed:
		case <-r.Context().Done():
			w.WriteHeader(http.StatusGone)
		}
	})
	ended := make(chan error)
	go func() { ended <- pool.Serve(t.Context(), &http.Server{Handler: routes}, listener, zap.NewNop()) }()
	t.Cleanup(func() { must(t, <-ended) })
	return s
}

// send connects from the loopback address that has this number.
func (s *site) send(host int, text string) net.Conn {
	s.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IP{127, 1, byte(host >> 8), byte(host)}}}
	conn, err := dialer.Dial("tcp", s.address)
	must(s.T, err)
	s.Cleanup(func() { conn.Close() })
	must(s.T, conn.SetDeadline(time.Now().Add(hang)))
	_, _ = io.WriteString(conn, text) // The server may have turned it away.
	return conn
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: test\r\n\r\n" }

const announcement = "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n"

func (s *site) expectAnswer(conn net.Conn) (body io.Reader) {
	s.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(s.T, err)
	s.Cleanup(func() {
		conn.Close() // Closing the body would first read all of it.
		response.Body.Close()
	})
	if response.StatusCode != http.StatusOK {
		s.Fatalf("got %s, want 200", response.Status)
	}
	return response.Body
}

func TestAFloodLeavesRoomForOthers(t *testing.T) {
	for name, test := range map[string]struct {
		text string
		// A client is served in spite of its own flood, unless all its connections are being answered.
		servedToo bool
	}{
		"silence":            {"", true},
		"half a header":      {"GET / HT", true},
		"body never sent":    {announcement, true},
		"download not read":  {get("/file"), false},
		"answers that await": {get("/wait"), false},
	} {
		t.Run(name, func(t *testing.T) {
			pool := connlimit.NewPool(64).WithPatience(time.Hour)
			s := serve(t, pool, listen(t))
			for range 200 {
				s.send(1, test.text)
			}
			s.expectAnswer(s.send(2, get("/")))
			if used := pool.Used(); used > 64/2+1 {
				t.Errorf("got %d slots in use, want up to half of 64, and one", used)
			}
			if test.servedToo {
				s.expectAnswer(s.send(1, get("/")))
			}
		})
	}
}

func TestIdleConnectionsOfManyClientsGiveWay(t *testing.T) {
	s := serve(t, connlimit.NewPool(16).WithPatience(time.Hour), listen(t))
	busy := s.send(1, "POST /wait HTTP/1.1\r\nHost: test\r\nContent-Length: 2\r\n\r\n{}")
	await(t, "the request", func() bool { return s.waiting.Load() == 1 })
	for host := range 24 {
		s.send(100+host, "")
	}
	s.expectAnswer(s.send(2, get("/")))
	close(s.proceed)
	s.expectAnswer(busy)
}

func TestARackIsAnsweredAtOnce(t *testing.T) {
	const machines = 1000
	for name, hostOf := range map[string]func(int) int{
		"own addresses":     func(machine int) int { return 1 + machine },
		"behind one router": func(int) int { return 1 },
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, connlimit.NewPool(2*machines), listen(t))
			var conns []net.Conn
			for machine := range machines {
				conns = append(conns, s.send(hostOf(machine), get("/wait")))
			}
			await(t, "all requests", func() bool { return s.waiting.Load() == machines })
			close(s.proceed)
			for _, conn := range conns {
				s.expectAnswer(conn)
			}
		})
	}
}

func TestMachinesWaitForAFreeSlot(t *testing.T) {
	pool := connlimit.NewPool(1)
	s := serve(t, pool, listen(t))
	first := s.send(1, get("/wait"))
	await(t, "the request", func() bool { return s.waiting.Load() == 1 })
	second := s.send(2, get("/wait"))
	time.Sleep(100 * time.Millisecond)
	if got := s.waiting.Load(); got != 1 {
		t.Errorf("got %d requests under way, want 1", got)
	}
	close(s.proceed)
	s.expectAnswer(first)
	s.expectAnswer(second)
}

func TestDeadlines(t *testing.T) {
	const patience = 2 * time.Second
	t.Run("stalled clients are closed", func(t *testing.T) {
		t.Parallel()
		pool := connlimit.NewPool(64).WithPatience(patience)
		s := serve(t, pool, listen(t))
		for _, text := range []string{"", "GET / HT", announcement, get("/file")} {
			s.send(1, text)
		}
		s.expectAnswer(s.send(1, get("/")))
		await(t, "every connection closed", func() bool { return pool.Used() == 0 })
	})
	t.Run("a slow download and a slow answer are not", func(t *testing.T) {
		t.Parallel()
		s := serve(t, connlimit.NewPool(64).WithPatience(patience), listen(t))
		waiting := s.send(1, get("/wait"))
		body := s.expectAnswer(s.send(1, get("/file")))
		var read int64
		for begun := time.Now(); time.Since(begun) < 2*patience; time.Sleep(20 * time.Millisecond) {
			n, err := io.CopyN(io.Discard, body, 128<<10)
			must(t, err)
			read += n
		}
		rest, err := io.Copy(io.Discard, body)
		if err != nil || read+rest != fileSize {
			t.Errorf("got %d bytes and %v, want %d", read+rest, err, fileSize)
		}
		close(s.proceed)
		s.expectAnswer(waiting)
	})
}

// failing returns each of its errors once.
type failing struct {
	net.Listener
	errs []error
}

func (f *failing) Accept() (net.Conn, error) {
	if len(f.errs) == 0 {
		return f.Listener.Accept()
	}
	err := f.errs[0]
	f.errs = f.errs[1:]
	return nil, fmt.Errorf("accept: %w", err)
}

func TestOnlyTheListenersEndEndsServing(t *testing.T) {
	shortages := []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM, syscall.EPROTO}
	s := serve(t, connlimit.NewPool(64), &failing{listen(t), shortages})
	s.expectAnswer(s.send(1, get("/")))

	closed := listen(t)
	must(t, closed.Close())
	if connlimit.NewPool(64).Serve(t.Context(), &http.Server{}, closed, zap.NewNop()) == nil {
		t.Error("a closed listener gave no error")
	}
}

func TestHoldLeavesRoomForOthers(t *testing.T) {
	pool := connlimit.NewPool(100)
	holdAll := func(address string) (releases []func()) {
		for {
			release, ok := pool.Hold(netip.MustParseAddr(address))
			if !ok {
				return releases
			}
			releases = append(releases, release)
		}
	}
	first, second := holdAll("192.0.2.1"), holdAll("192.0.2.2")
	if len(first) != 50 || len(second) != 16 {
		t.Errorf("got %d and %d slots, want 50 and 16", len(first), len(second))
	}
	for _, release := range append(first, second...) {
		release()
	}
	if got := pool.Used(); got != 0 {
		t.Errorf("got %d slots in use, want 0", got)
	}
}
