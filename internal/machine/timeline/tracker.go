package timeline

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

const (
	// queueLength holds the events of a rack that boots at once. Past it they
	// are dropped, since a slow terminal must not hold up DHCP.
	queueLength = 8192
	// repeatPause is how long an event is not passed on again. Firmware repeats
	// itself every few seconds.
	repeatPause = 30 * time.Second
	// gatherPause lets a storm's events pile up. Waking the writers, and whoever
	// reads them, for each one costs more than answering the packet.
	gatherPause = 20 * time.Millisecond
	// maxRemembered bounds the memory for that, which strangers' MACs also fill.
	maxRemembered = 50_000
)

// Row is a machine that the user listed.
type Row struct {
	Name string
	MAC  net.HardwareAddr
	// Line is its line in hardware.csv.
	Line int
}

// Tracker is the Recorder that all services share. It drops repeats, explains
// stalls, and passes the result on.
type Tracker struct {
	rows  []Row
	queue chan Event

	mu       sync.Mutex
	expected map[string]*journey
	passedOn map[repeat]time.Time
	dropped  int
}

type repeat struct {
	mac, machine, detail string
	stage                Stage
	kind                 Kind
	fromIPXE             bool
}

// NewTracker returns a Tracker that compares unlisted MACs with rows.
func NewTracker(rows []Row) *Tracker {
	return &Tracker{
		rows: rows, queue: make(chan Event, queueLength),
		expected: map[string]*journey{}, passedOn: map[repeat]time.Time{},
	}
}

// Expect records where a machine stands, and from now on holds it to each
// stage's patience.
func (t *Tracker) Expect(start Event) {
	t.ExpectQuietly(start)
	t.Record(start)
}

// ExpectQuietly is Expect for a start that is no news.
func (t *Tracker) ExpectQuietly(start Event) {
	j := &journey{machine: start.Machine, mac: start.MAC}
	start.At = time.Now()
	j.note(start)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expected[start.Machine] = j
}

// Expects tells whether Expect was called for the machine.
func (t *Tracker) Expects(machine string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.expected[machine] != nil
}

// Forget holds the machine to no patience any more.
func (t *Tracker) Forget(machine string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.expected, machine)
}

// Record takes an event. It never blocks.
func (t *Tracker) Record(event Event) {
	event.At = time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if event.Machine == "" && event.MAC != nil && !event.Relayed {
		event = describeStranger(event, t.rows)
	}
	j := t.expected[event.Machine]
	// This Tracker explains the stalls of its own machines.
	if doubled := event.Relayed && event.Kind == Stalled && j != nil; !doubled && !t.isRepeat(event) {
		t.enqueue(event)
	}
	if j != nil {
		if loop, looping := j.note(event); looping {
			t.enqueue(loop)
		}
	}
}

// Diagnosis tells where an expected machine stands and what may hold it up,
// however long it has been there.
func (t *Tracker) Diagnosis(machine string) (Event, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	j := t.expected[machine]
	if j == nil || j.waiting() == nil {
		return Event{}, false
	}
	return j.diagnosis(time.Now()), true
}

// Run passes events to sinks, from one goroutine, until ctx ends and none is left.
func (t *Tracker) Run(ctx context.Context, sinks ...Recorder) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for ctx.Err() == nil || len(t.queue) > 0 {
		select {
		case event := <-t.queue:
			for _, sink := range sinks {
				sink.Record(event)
			}
			if len(t.queue) == 0 {
				gather(ctx)
			}
		case <-ticker.C:
			t.lookForStalls()
		case <-ctx.Done():
		}
	}
}

func gather(ctx context.Context) {
	select {
	case <-time.After(gatherPause):
	case <-ctx.Done():
	}
}

func (t *Tracker) lookForStalls() {
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.expected {
		if j.becomesStalled(now) {
			t.enqueue(j.diagnosis(now))
		}
	}
	if dropped := t.dropped; dropped > 0 {
		t.dropped = 0
		t.enqueue(Event{At: now, Kind: Warning, Detail: fmt.Sprintf("%d events came too fast to be shown", dropped)})
	}
}

func (t *Tracker) isRepeat(event Event) bool {
	if event.Kind == Progress || event.Kind == Output {
		return false
	}
	key := repeat{string(event.MAC), event.Machine, event.Detail, event.Stage, event.Kind, event.FromIPXE}
	if last, seen := t.passedOn[key]; seen && event.At.Sub(last) < repeatPause {
		return true
	}
	if len(t.passedOn) == maxRemembered {
		clear(t.passedOn)
	}
	t.passedOn[key] = event.At
	return false
}

func (t *Tracker) enqueue(event Event) {
	select {
	case t.queue <- event:
	default:
		t.dropped++
	}
}
