package discover

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/installer/facts"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/boots"
)

// lastAnswer is the time that the last machine gets to hear that it may leave.
const lastAnswer = time.Second

// Session is one spell of netbooting unlisted machines.
type Session struct {
	// Services lacks its Index, Agent, Host and Facts, which Run sets.
	Services boots.Config
	Duration time.Duration
	// Count, if not zero, ends it once that many machines have been found.
	Count int
	// Listening is called once machines are answered, and Found with the name that the timeline has for each.
	Listening func()
	Found     func(name string, found facts.Facts)
}

// host lets each machine boot once that the sheet does not have.
type host struct {
	*Writer
	Session
	end context.CancelCauseFunc

	leasing sync.Mutex
	// leases are by MAC. They come from the top of the free addresses, and those of the rows from the bottom.
	leases map[string]netip.Addr
}

// Netboot returns once the session is over or ctx ends, with every row that it has found written.
func (w *Writer) Netboot(ctx context.Context, session Session) error {
	ctx, cancel := context.WithTimeout(ctx, session.Duration)
	defer cancel()
	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	h := &host{Writer: w, Session: session, end: end, leases: map[string]netip.Addr{}}
	config := session.Services
	config.Index, config.Agent, config.Host, config.Facts = boots.NewIndex(), h, h, h
	services, err := boots.Listen(config)
	if err != nil {
		return err
	}
	session.Listening()
	if err := services.Serve(running); err != nil {
		return err
	}
	if cause := context.Cause(running); ctx.Err() == nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

// Address names no server, so no machine can be given a Workflow.
func (*host) Address() (netip.AddrPort, bootargs.Fingerprint) {
	return netip.AddrPort{}, bootargs.Fingerprint{}
}

// IssueNonce returns one that buys nothing.
func (*host) IssueNonce(net.HardwareAddr) string { return "" }

// Welcome lends an address only where no other server gives one.
func (h *host) Welcome(mac net.HardwareAddr, hasBooted bool) (nic.NIC, bool) {
	network := nic.NIC{MAC: mac}
	if hasBooted || h.knows(mac) {
		return network, false
	}
	if h.Services.Network.Mode != boots.Reservation {
		return network, true
	}
	h.leasing.Lock()
	defer h.leasing.Unlock()
	free := h.network.Free
	if _, hasOne := h.leases[string(mac)]; !hasOne && len(h.leases) < len(free) {
		h.leases[string(mac)] = free[len(free)-1-len(h.leases)]
	}
	network.Address = netip.PrefixFrom(h.leases[string(mac)], h.network.Row.Address.Bits())
	return network, network.Address.IsValid()
}

// Keep sends every machine back to its own disk.
func (h *host) Keep(_ context.Context, report boots.Report) (bootargs.Verdict, error) {
	name, err := h.add(report.MAC, report.Facts, hardware.Login{})
	if err != nil {
		h.end(err)
		return "", err
	}
	detail := "is " + name + " in the file now, and restarts as it was"
	if name == "" {
		detail = "is in the file already, and restarts as it was"
	}
	h.Found(report.Name, report.Facts)
	h.Services.Events.Record(timeline.Event{Machine: report.Name, MAC: report.MAC, Stage: timeline.Agent, Kind: timeline.Idle, Detail: detail})
	if listed, held := h.Counts(); h.Count > 0 && listed+held >= h.Count {
		time.AfterFunc(lastAnswer, func() { h.end(nil) })
	}
	return bootargs.Leave, nil
}
