package timeline

import "time"

// Course works out from one machine's events alone what the Tracker knows of its
// journey, over any number of attempts.
type Course struct {
	journey journey
	trouble *Event
	ready   bool
}

// Note takes the machine's next event. It tells whether the machine moved, and
// whether that began another attempt.
func (c *Course) Note(event Event) (moved, anew bool) {
	if here := pointOf(event); here == (point{Ready, Reached}) || here == released {
		*c = Course{ready: here != released}
		c.End()
		return true, false
	}
	if event.Kind == Idle {
		c.trouble = nil
		c.End()
		return true, false
	}
	if anew = c.beginsAnew(event); anew {
		c.journey, c.ready = *newJourney(event), false
	} else if c.journey.since.IsZero() {
		c.End()
	}
	before := c.journey
	c.journey.note(event)
	moved = c.journey.position != before.position || !c.journey.since.Equal(before.since)
	switch {
	case event.Kind == Failed, event.Kind == Stalled, event.Kind == Warning && c.yieldsTo(event):
		c.trouble = &event
	case moved && !c.loops():
		c.trouble = nil
	}
	return moved, anew
}

// yieldsTo tells whether a warning takes the place of the machine's trouble. Between two attempts
// a warning about its start is news of the next one, such as a Workflow that has to wait.
func (c *Course) yieldsTo(warning Event) bool {
	return c.trouble == nil || c.trouble.Kind == Warning || c.Stage() == "" && warning.Stage == Power
}

func (c *Course) beginsAnew(event Event) bool {
	position := positionOf(pointOf(event))
	switch {
	case position < 0:
		return false
	case c.ready && position >= positionOf(point{Reboot, Reached}):
		// What a user's Workflow has installed may call after its end.
		return false
	case c.Stage() == "":
		// An installed machine asks DHCP at each start.
		return event.Stage != DHCP || event.Netboots
	}
	netboots := event.Stage == Power || event.Stage == Loader || event.Stage == Script
	return netboots && position < c.journey.position && c.journey.position >= positionOf(point{Script, Reached})
}

// loops tells whether the machine's moves are only those of a loop that has been reported.
func (c *Course) loops() bool {
	return c.trouble != nil && c.trouble.Detail == netbootLoop.symptom && c.journey.position < positionOf(agentUp)
}

// Stage is the one that the machine has yet to pass. It is empty outside an attempt.
func (c *Course) Stage() Stage {
	if w := c.journey.waiting(); w != nil && !c.journey.since.IsZero() {
		return w.stage
	}
	return ""
}

// Diagnosis tells where the machine stands and what may hold it up, however long it has been there.
// There is none outside an attempt.
func (c *Course) Diagnosis(now time.Time) (Event, bool) {
	if c.Stage() == "" {
		return Event{}, false
	}
	return c.journey.diagnosis(now), true
}

// Ready tells whether the last attempt ended well: with a node, or with the success of a user's Workflow.
func (c *Course) Ready() bool { return c.ready }

// Trouble is the warning, stall or failure that the machine has not got past, or nil.
func (c *Course) Trouble() *Event { return c.trouble }

// End ends the attempt, as when nobody watched the machine after its last event.
func (c *Course) End() { c.journey.end() }
