// Package ui shows machines' timelines to the user: live on a terminal, and as
// plain lines in a pipe.
package ui

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// pipePause is the time between two lines of progress where they cannot
	// replace each other.
	pipePause = 10 * time.Second
	eraseLine = "\r\x1b[K"
)

// Progress prints events as they come, stamped with the time since the command began.
type Progress struct {
	out   io.Writer
	start time.Time
	// terminal is nil unless out is one.
	terminal *os.File
	stop     chan struct{}
	ticking  sync.WaitGroup

	mu sync.Mutex
	// live is the terminal's last line, which is redrawn.
	live      string
	transfers map[string]*transfer
	// mirror may be nil.
	mirror timeline.Recorder
}

// transfer is one machine's long step.
type transfer struct {
	first   timeline.Event
	printed timeline.Event
	// held is a wait's reason that came too soon for a pipe. Unlike a count of bytes, it does not come again.
	held *timeline.Event
}

// NewProgress returns a Progress that writes to out until it is closed.
func NewProgress(out io.Writer, start time.Time) *Progress {
	p := &Progress{out: out, start: start, stop: make(chan struct{}), transfers: map[string]*transfer{}}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.terminal = file
	}
	p.ticking.Go(p.tick)
	return p
}

// Mirror passes on all that Say and Record get from now on.
func (p *Progress) Mirror(to timeline.Recorder) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mirror = to
}

// Say prints a line that concerns no one machine.
func (p *Progress) Say(format string, args ...any) {
	event := timeline.Event{At: time.Now(), Detail: fmt.Sprintf(format, args...)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passOn(event)
	p.print(event.At, timeline.Printable(event.Detail))
}

func (p *Progress) passOn(event timeline.Event) {
	if p.mirror != nil {
		p.mirror.Record(event)
	}
}

// Record prints an event, if it is of use to the user.
func (p *Progress) Record(event timeline.Event) {
	if event.At.IsZero() {
		event.At = time.Now()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passOn(event)
	switch {
	case event.Kind == timeline.Output, event.Kind == timeline.Offered && event.Stage != timeline.Power:
	case event.Kind == timeline.Progress:
		p.advance(event)
	default:
		p.live = ""
		if t := p.transfers[event.MachineID()]; t != nil {
			t.held = nil
		}
		p.print(event.At, timeline.Describe(event))
	}
}

func (p *Progress) advance(event timeline.Event) {
	machine := event.MachineID()
	t := p.transfers[machine]
	if t == nil || t.first.Detail != event.Detail || t.first.Done == 0 || t.first.Done > event.Done {
		t = &transfer{first: event}
		if last := p.transfers[machine]; last != nil {
			t.printed = last.printed
		}
		p.transfers[machine] = t
	}
	line := timeline.Describe(event) + remaining(t.first, event)
	if p.terminal != nil {
		p.live = line
		p.redraw()
		return
	}
	isNews := event.Done != t.printed.Done || event.Stage != timeline.Action && event.Detail != t.printed.Detail
	t.held = nil
	switch {
	case isNews && event.At.Sub(t.printed.At) >= pipePause:
		t.printed = event
		p.print(event.At, line)
	case isNews && event.Done == 0 && event.Stage != timeline.Action:
		t.held = &event
	}
}

// printHeld prints the reasons whose pause is over.
func (p *Progress) printHeld(now time.Time) {
	for _, t := range p.transfers {
		if t.held != nil && now.Sub(t.printed.At) >= pipePause {
			t.printed, t.held = *t.held, nil
			t.printed.At = now
			p.print(now, timeline.Describe(t.printed))
		}
	}
}

// remaining estimates the rest of a transfer from its speed so far.
func remaining(first, now timeline.Event) string {
	if now.Total <= now.Done || now.Done <= first.Done {
		return ""
	}
	perByte := float64(now.At.Sub(first.At)) / float64(now.Done-first.Done)
	return fmt.Sprintf(", %s left", time.Duration(perByte*float64(now.Total-now.Done)).Round(time.Second))
}

// Close takes the live line off the terminal.
func (p *Progress) Close() {
	close(p.stop)
	p.ticking.Wait()
	if p.terminal != nil {
		fmt.Fprint(p.out, eraseLine)
	}
}

func (p *Progress) tick() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-p.stop:
			return
		case now := <-ticker.C:
			p.mu.Lock()
			p.printHeld(now)
			p.redraw()
			p.mu.Unlock()
		}
	}
}

func (p *Progress) print(at time.Time, text string) {
	if p.terminal != nil {
		fmt.Fprint(p.out, eraseLine)
	}
	fmt.Fprintln(p.out, p.stamp(at), text)
	p.redraw()
}

func (p *Progress) redraw() {
	if p.terminal == nil {
		return
	}
	line := p.stamp(time.Now()) + " " + p.live
	// A line that wraps could not be erased.
	if width, _, err := term.GetSize(int(p.terminal.Fd())); err == nil && width > 1 {
		line = fmt.Sprintf("%.*s", width-1, line)
	}
	fmt.Fprint(p.out, eraseLine, line)
}

func (p *Progress) stamp(at time.Time) string {
	seconds := int(at.Sub(p.start).Seconds())
	return fmt.Sprintf("[%02d:%02d]", seconds/60, seconds%60)
}
