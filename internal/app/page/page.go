// Package page serves a read-only live view of a run to a browser on the same
// computer. It is told what the terminal is told, and never reads the store.
package page

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/preflight/holders"
	"github.com/ingot/ingot/internal/base/connlimit"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// farewellTime is how long open pages get to hear how the run has ended.
const farewellTime = 2 * time.Second

// Options says what a Page shows, and where.
type Options struct {
	// Address is on loopback. Port 0 takes a free one.
	Address netip.AddrPort
	// Title names the run.
	Title string
	// HardwareCSV is the file that unlisted machines' rows must fit, and Machines are its rows. Both may be empty.
	HardwareCSV string
	Machines    []hardware.Machine
	// History is what earlier runs saw, oldest first.
	History []journal.Entry
}

// Page is the running server, with the Board that it shows.
type Page struct {
	*Board
	// URL holds the secret that keeps other users of this computer out.
	URL string

	server *http.Server
	parts  sync.WaitGroup
}

// Open serves a page until it is closed.
func Open(options Options) (*Page, error) {
	listener, err := listen(options.Address)
	if err != nil {
		return nil, err
	}
	board, token := newBoard(options.Title, hardware.ReadLayout(options.HardwareCSV)), rand.Text()
	for _, machine := range options.Machines {
		board.List(machine.Hardware())
		// A row knows nothing of the store, so the phase waits for the stored Hardware.
		board.machines[machine.Hostname].Phase = ""
		row := timeline.Row{Name: machine.Hostname, MAC: machine.MAC, Line: machine.Line}
		board.strangers.suspects.Add(row)
	}
	board.recall(options.History)
	p := &Page{
		Board: board, URL: fmt.Sprintf("http://%s/%s/", listener.Addr(), token),
		server: &http.Server{Handler: routes(board, token)},
	}
	// An install goes on without its page, which then says that it has lost the connection.
	p.parts.Go(func() { _ = connlimit.Connections().Serve(context.Background(), p.server, listener, zap.NewNop()) })
	return p, nil
}

// Close tells the open pages how the run has ended: well if outcome is nil, and
// at the user's wish if it is context.Canceled.
func (p *Page) Close(outcome error) {
	p.end(outcome)
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	if p.server.Shutdown(ctx) != nil {
		_ = p.server.Close()
	}
	p.parts.Wait()
}

func listen(address netip.AddrPort) (net.Listener, error) {
	listener, err := net.Listen("tcp", address.String())
	if err == nil {
		return listener, nil
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		err = errors.New("another program holds that port")
		found, _ := holders.Find([]holders.Port{{Protocol: "tcp", Number: address.Port()}}) // The name is only a help.
		if len(found) == 1 {
			err = fmt.Errorf("%s holds that port", found[0].Process)
		}
	}
	return nil, fmt.Errorf("the page cannot listen on %s: %w. Give another --page-address, or leave it out for a free port", address, err)
}
