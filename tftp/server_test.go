package tftp

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

const loopback = "127.0.0.1:0"

func TestNames(t *testing.T) {
	for name, want := range map[string]string{
		"a.efi": "a.efi", "/a.efi": "a.efi", `\boot\a.efi`: "boot/a.efi", "a.efi\xff": "a.efi",
		"": "", ".": "", "/": "", "..": "", "../a": "", `..\a`: "", "a/../../b": "", "/../a": "", "a//b": "", "a/": "",
	} {
		if got, allowed := cleanName(name); got != want || allowed != (want != "") {
			t.Errorf("%q: got %q, %t; want %q", name, got, allowed, want)
		}
	}
}

func FuzzCleanName(f *testing.F) {
	f.Add(`\a/..\b` + "\xff")
	f.Fuzz(func(t *testing.T, name string) {
		if got, allowed := cleanName(name); allowed && (!filepath.IsLocal(got) || strings.Contains(got, `\`)) {
			t.Errorf("%q is allowed as %q", name, got)
		}
	})
}

func TestOptions(t *testing.T) {
	data := content(3000)
	server := start(t, holding(map[string][]byte{"f": data}), loopback)
	for asked, want := range map[string]map[string]string{
		"tsize 0":                          {"tsize": "3000"},
		"blksize 1432 tsize 0":             {"blksize": "1432", "tsize": "3000"},
		"blksize 65464":                    {"blksize": "1468"},
		"blksize 1000 windowsize 4":        {"blksize": "1000"},
		"blksize many tsize 0 timeout 255": {"tsize": "3000"},
	} {
		c := server.read("f", strings.Fields(asked)...)
		if got := c.options(); !maps.Equal(got, want) {
			t.Fatalf("%s: got %v, want %v", asked, got, want)
		}
		c.ack(0)
		blockSize, _ := strconv.Atoi(want["blksize"])
		if !bytes.Equal(c.download(max(blockSize, 512)), data) {
			t.Errorf("%s: the file arrived changed", asked)
		}
		server.expect(Sent)
	}
}

func TestSizeProbeIsNoFailure(t *testing.T) {
	server := start(t, holding(map[string][]byte{"f": content(3000)}), loopback)
	for _, code := range []byte{8, 0} {
		c := server.read("f", "tsize", "0")
		c.options()
		c.abort(code)
		server.expect(Probed)
	}
	c := server.read("f")
	c.receive(opData)
	c.abort(0)
	server.expect(Broken)
}

func TestLostPacketsAreSentAgain(t *testing.T) {
	data := content(700)
	server := start(t, holding(map[string][]byte{"f": data}), loopback)
	c := server.read("f", "tsize", "0")
	for block := range 3 {
		c.receive([]byte{opOptions, opData, opData}[block])
		if first := c.last; !bytes.Equal(c.receiveAny(), first) {
			t.Fatalf("block %d was not repeated: got %.20q", block, c.last)
		}
		// The second answers the repeat, and must not move the transfer on.
		c.ack(block)
		c.ack(block)
	}
	if !bytes.Equal(c.last[4:], data[512:]) {
		t.Errorf("the last block is %.20q, want the file's end", c.last)
	}
	server.expect(Sent)
}

func TestSilentClients(t *testing.T) {
	for name, test := range map[string]struct {
		acks int
		want Outcome
	}{"halfway": {1, Broken}, "at the last block": {3, Sent}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t, holding(map[string][]byte{"f": content(2000)}), loopback)
			c := server.read("f")
			for block := range test.acks {
				c.receive(opData)
				c.ack(block + 1)
			}
			server.expect(test.want)
		})
	}
}

func TestRefusalTellsNothingOfTheHost(t *testing.T) {
	server := start(t, holding(map[string][]byte{"../f": {1}}), loopback)
	for _, name := range []string{"absent", "../f"} {
		if got := string(server.read(name).receive(opError)); got != "\x00\x01no such file\x00" {
			t.Errorf("%s: got %q, want error 1 and no path", name, got)
		}
		server.expect(Refused)
	}
}

// shrunk claims more than it holds.
type shrunk struct{ io.ReadSeeker }

func (s shrunk) Seek(offset int64, whence int) (int64, error) {
	position, err := s.ReadSeeker.Seek(offset, whence)
	return 2 * position, err
}

func TestFileThatEndsEarlyIsNotPassedOffAsWhole(t *testing.T) {
	server := start(t, &Server{Open: func(Request) (io.ReadSeekCloser, error) {
		return openFile{shrunk{bytes.NewReader(content(600))}}, nil
	}}, loopback)
	c := server.read("f")
	c.receive(opData)
	c.ack(1)
	c.receive(opError)
	server.expect(Broken)
}

func TestTransfersAreBounded(t *testing.T) {
	limited := holding(map[string][]byte{"f": content(600)})
	limited.MaxTransfers = 1
	server := start(t, limited, loopback)
	first := server.read("f")
	first.receive(opData)
	server.read("f").receive(opError)
	server.expect(Busy)
	first.abort(0)
	server.expect(Broken)
	server.read("f").download(512)
	server.expect(Sent)
}

func TestServeEndsWhenItsSocketDies(t *testing.T) {
	conn := netnstest.Own(t).ListenUDP(loopback)
	ended := make(chan error)
	go func() { ended <- holding(nil).Serve(t.Context(), conn) }()
	running{t: t, address: conn.LocalAddr().(*net.UDPAddr).AddrPort()}.read("f").receive(opError)
	conn.Close()
	if err := <-ended; !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v, want the closed socket's error", err)
	}
}

func TestRequestThatCameBeforeServeGetsLargeBlocks(t *testing.T) {
	conn := netnstest.Own(t).ListenUDP(loopback)
	c := running{t: t, address: conn.LocalAddr().(*net.UDPAddr).AddrPort()}.read("f", "blksize", "1468")
	// Other tests check what Serve returns.
	go func() { _ = holding(map[string][]byte{"f": {1}}).Serve(t.Context(), conn) }()
	if got := c.options()["blksize"]; got != "1468" {
		t.Errorf("got blksize %s, want 1468", got)
	}
	c.abort(8)
}

func FuzzServe(f *testing.F) {
	f.Add(requestFor(opRead, "f", "netascii", "blksize", "512", "tsize", "0"))
	f.Add(requestFor(opRead, "f", "octet", "tsize", "0", "blksize", strings.Repeat("0", 485)+"512"))
	f.Add(requestFor(opRead, "", "", "tsize", "0", "blksize", strings.Repeat("0", 493)+"512"))
	f.Add(requestFor(opWrite, "f", "octet"))
	f.Add([]byte{0, opRead, 'f'})
	f.Add([]byte{0, opError, 0, 0})
	f.Add([]byte{})
	data := content(100)
	server := holding(map[string][]byte{"f": data})
	open := server.Open
	server.Open = func(r Request) (io.ReadSeekCloser, error) {
		if !fs.ValidPath(r.Name) {
			panic("asked to open " + r.Name)
		}
		return open(r)
	}
	// Transfers that the fuzzer leaves hanging must not crowd out the check.
	server.MaxTransfers = 1 << 20
	address := start(f, server, loopback).address
	f.Fuzz(func(t *testing.T, packet []byte) {
		newClient(t, address).send(packet[:min(len(packet), 1472)])
		if got := (running{t: t, address: address}).read("f").download(512); !bytes.Equal(got, data) {
			t.Errorf("after %q, the file arrives changed", packet)
		}
	})
}
