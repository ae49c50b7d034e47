package tftp

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

const (
	opRead = iota + 1
	opWrite
	opData
	opAck
	opError
	opOptions

	patience = 30 * time.Second
)

func content(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return data
}

type openFile struct{ io.ReadSeeker }

func (openFile) Close() error { return nil }

func holding(files map[string][]byte) *Server {
	return &Server{Open: func(r Request) (io.ReadSeekCloser, error) {
		if data, found := files[r.Name]; found {
			return openFile{bytes.NewReader(data)}, nil
		}
		return nil, &fs.PathError{Op: "open", Path: "/private/" + r.Name, Err: fs.ErrNotExist}
	}}
}

type running struct {
	t       testing.TB
	address netip.AddrPort
	events  chan Event
}

// start serves at address, in the tests' own namespace, until the test ends.
func start(t testing.TB, server *Server, address string) running {
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address)))
	if err != nil {
		t.Fatal(err)
	}
	r := running{t, conn.LocalAddr().(*net.UDPAddr).AddrPort(), make(chan Event, 100)}
	server.Observe = func(event Event) {
		select {
		case r.events <- event:
		default:
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- server.Serve(ctx, conn) }()
	t.Cleanup(func() {
		stop()
		if err := <-ended; err != nil {
			t.Errorf("Serve returned %v at its context's end", err)
		}
	})
	return r
}

func (r running) expect(want Outcome) {
	r.t.Helper()
	select {
	case got := <-r.events:
		if got.Outcome != want {
			r.t.Errorf("%q ended as %s (%v), want %s", got.Name, got.Outcome, got.Err, want)
		}
	case <-time.After(patience):
		r.t.Fatalf("no request ended, want %s", want)
	}
}

// client does by hand what stock clients cannot be made to do.
type client struct {
	t    testing.TB
	conn *net.UDPConn
	peer netip.AddrPort
	last []byte
}

func newClient(t testing.TB, server netip.AddrPort) *client {
	return &client{t: t, conn: netnstest.Own(t).ListenUDP("0.0.0.0:0"), peer: server}
}

func requestFor(op byte, words ...string) []byte {
	return append([]byte{0, op}, strings.Join(words, "\x00")+"\x00"...)
}

func (r running) read(name string, options ...string) *client {
	c := newClient(r.t, r.address)
	c.send(requestFor(opRead, append([]string{name, "octet"}, options...)...))
	return c
}

func (c *client) send(packet []byte) {
	c.t.Helper()
	if _, err := c.conn.WriteToUDPAddrPort(packet, c.peer); err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) ack(block int) {
	c.t.Helper()
	c.send(binary.BigEndian.AppendUint16([]byte{0, opAck}, uint16(block)))
}

func (c *client) abort(code byte) { c.send([]byte{0, opError, 0, code, 0}) }

// receiveAny returns the next packet, even if it repeats the last.
func (c *client) receiveAny() []byte {
	c.t.Helper()
	if err := c.conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		c.t.Fatal(err)
	}
	buffer := make([]byte, 2000)
	n, from, err := c.conn.ReadFromUDPAddrPort(buffer)
	if err != nil {
		c.t.Fatal(err)
	}
	c.peer, c.last = from, buffer[:n]
	return c.last
}

// receive returns what follows the opcode of the next new packet.
func (c *client) receive(op byte) []byte {
	c.t.Helper()
	for previous := c.last; bytes.Equal(previous, c.last); {
		c.receiveAny()
	}
	if c.last[1] != op {
		c.t.Fatalf("got %.60q, want opcode %d", c.last, op)
	}
	return c.last[2:]
}

func (c *client) options() map[string]string {
	c.t.Helper()
	words, options := strings.Split(string(c.receive(opOptions)), "\x00"), map[string]string{}
	for i := 0; i+1 < len(words); i += 2 {
		options[words[i]] = words[i+1]
	}
	return options
}

func (c *client) download(blockSize int) (data []byte) {
	c.t.Helper()
	for block := 1; ; block++ {
		body := c.receive(opData)
		if got := binary.BigEndian.Uint16(body); got != uint16(block) {
			c.t.Fatalf("got block %d, want %d", got, uint16(block))
		}
		data = append(data, body[2:]...)
		if c.ack(block); len(body)-2 < blockSize {
			return data
		}
	}
}
