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
	queue chan Event

	mu       sync.Mutex
	suspects Suspects
	// journeys is keyed by MachineID.
	journeys map[string]*journey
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
	t := &Tracker{queue: make(chan Event, queueLength), journeys: map[string]*journey{}, passedOn: map[repeat]time.Time{}}
	t.suspects.Add(rows...)
	return t
}

// Expect records where a machine stands, and from now on holds it to each stage's patience.
// It does nothing if the machine is expected for start.Workflow already.
func (t *Tracker) Expect(start Event) {
	start = stamped(start)
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.journeys[start.MachineID()]
	if before != nil && start.Workflow != "" && before.workflow == start.Workflow {
		return
	}
	t.journeys[start.MachineID()] = newJourney(start)
	t.record(start)
	if before == nil || pointOf(start) != switchOn {
		return
	}
	// This is an event of its own, so that those who follow from the start alone blame the same stage.
	if standing, booted := before.headStart(start.At); booted {
		t.record(standing)
	}
}

// Restart is Expect for a machine that has to begin its way again for the same Workflow.
func (t *Tracker) Restart(start Event) {
	start = stamped(start)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.journeys[start.MachineID()] = newJourney(start)
	t.record(start)
}

// WorkflowOf returns the UID of the Workflow for which the machine is expected, or "".
func (t *Tracker) WorkflowOf(machine string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.journeys[machine]; j != nil {
		return j.workflow
	}
	return ""
}

// Dismiss expects no more of the machine for that Workflow. If it has gone on to another, nothing changes.
func (t *Tracker) Dismiss(machine, workflow string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.journeys[machine]; j != nil && j.workflow == workflow {
		j.workflow = ""
		j.end()
	}
}

// Forget drops all that is known of the machine.
func (t *Tracker) Forget(machine string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.journeys, machine)
}

// Record takes an event. It never blocks. A machine that begins to netboot unasked
// is held to each stage's patience until its agent has called.
func (t *Tracker) Record(event Event) {
	event = stamped(event)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.suspects.Hear(event)
	event = t.suspects.Describe(event)
	j := t.journeys[event.MachineID()]
	underWay := j != nil && j.waiting() != nil
	switch {
	case pointOf(event) == agentIdle && underWay && j.workflow != "":
		// Its Workflow is about to open, and the agent has yet to take it up.
		event.Kind = Reached
	case !underWay && (event.Netboots || pointOf(event) == agentIdle):
		unasked := newJourney(event)
		if j != nil {
			unasked.workflow = j.workflow
		}
		t.journeys[event.MachineID()] = unasked
	}
	t.record(event)
}

func stamped(event Event) Event {
	event.At = time.Now()
	if event.Namespace == homeNamespace {
		event.Namespace = ""
	}
	return event
}

func (t *Tracker) record(event Event) {
	j := t.journeys[event.MachineID()]
	if !t.isRepeat(event, j) {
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
	j := t.journeys[machine]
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
	for _, j := range t.journeys {
		if j.becomesStalled(now) {
			t.enqueue(j.diagnosis(now))
		}
	}
	if dropped := t.dropped; dropped > 0 {
		t.dropped = 0
		t.enqueue(Event{At: now, Kind: Warning, Detail: fmt.Sprintf("%d events came too fast to be shown", dropped)})
	}
}

// isRepeat takes nothing for a repeat of what was said before the machine's journey began. j may be nil.
func (t *Tracker) isRepeat(event Event, j *journey) bool {
	if event.Kind == Progress || event.Kind == Output {
		return false
	}
	key := repeat{string(event.MAC), event.MachineID(), event.Detail, event.Stage, event.Kind, event.FromIPXE}
	last, seen := t.passedOn[key]
	if seen && event.At.Sub(last) < repeatPause && (j == nil || !last.Before(j.begun)) {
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
