package timeline

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	// loopBoots is the number of fruitless boots that counts as a loop.
	loopBoots = 3
	// bootGap is the silence that tells one boot's DHCP requests from the next's.
	bootGap = 15 * time.Second
	// quotedLines is how much of the console a diagnosis repeats.
	quotedLines = 3
)

// point is a place on the way to Ready.
type point struct {
	stage Stage
	kind  Kind
}

// loaderRan has no event of its own: iPXE shows that it runs by asking DHCP again.
var loaderRan = point{Script, Offered}

// released is where a machine is that has left its cluster.
var released = point{Power, Reached}

// switchOn is where a machine is that has been asked to start.
var switchOn = point{Power, Offered}

// agentUp is where a machine is whose agent has called, and agentIdle one whose agent has found no Workflow.
var agentUp, agentIdle = point{Agent, Reached}, point{Agent, Idle}

// pointOf takes news for the sign of life that it is.
func pointOf(event Event) point {
	switch here := (point{event.Stage, event.Kind}); here {
	case point{Action, Progress}:
		// The agent's heartbeat.
		return point{Action, Reached}
	case point{Script, Progress}:
		// iPXE asks again and again while its HookOS is built.
		return loaderRan
	default:
		return here
	}
}

// journey is how far one machine has come.
type journey struct {
	namespace, machine string
	mac                net.HardwareAddr
	// workflow is empty for a machine that has begun to netboot unasked.
	workflow string
	begun    time.Time
	fromISO  bool
	// console has the last lines from the machine's serial port.
	console []string
	// idles is set while the machine waits in HookOS for a Workflow.
	idles bool
	// position indexes waits. since is when the machine got there.
	position int
	since    time.Time
	// evidence is the last thing that was heard, for the diagnosis to quote.
	evidence string
	// explained is set once the present stall has been reported.
	explained bool
	boots     int
	lastDHCP  time.Time
}

func newJourney(first Event) *journey {
	return &journey{namespace: first.Namespace, machine: first.Machine, mac: first.MAC, workflow: first.Workflow, begun: first.At, fromISO: first.FromISO}
}

func (j *journey) event(at time.Time, stage Stage, kind Kind, detail string) Event {
	return Event{At: at, Namespace: j.namespace, Machine: j.machine, MAC: j.mac, Stage: stage, Kind: kind, Detail: detail}
}

func (j *journey) end() { j.position = len(waits) }

// headStart tells how far a machine had netbooted before it was asked to.
func (j *journey) headStart(now time.Time) (Event, bool) {
	switch w := j.waiting(); {
	case j.idles:
		return j.event(now, Agent, Reached, "its agent has called already"), true
	case w != nil && j.workflow == "" && w.after != switchOn && j.position < positionOf(agentUp):
		return j.event(now, w.after.stage, w.after.kind, "had begun to netboot already: "+j.evidence), true
	}
	return Event{}, false
}

func positionOf(p point) int {
	return slices.IndexFunc(waits, func(w wait) bool { return w.after == p })
}

// waiting returns what the machine should do next, or nil if its journey is over.
func (j *journey) waiting() *wait {
	if j.position == len(waits) {
		return nil
	}
	if j.fromISO && j.position < positionOf(point{Kernel, Reached}) {
		return isoWait(waits[j.position].after)
	}
	return &waits[j.position]
}

// note moves the journey on. It returns a warning when the machine is in a boot loop.
func (j *journey) note(event Event) (loop Event, looping bool) {
	here := point{event.Stage, event.Kind}
	switch {
	case event.Kind == Idle:
		j.idles = j.idles || here == agentIdle
		j.end()
	case j.waiting() == nil:
	case event.Kind == Failed || here == point{Ready, Reached}:
		j.end()
	case event.Kind == Warning:
		j.evidence = event.Detail
	case event.Kind == Output || event.Kind == Progress:
		j.noteNews(event)
	case event.Stage == DHCP && j.position >= positionOf(point{Loader, Reached}):
		return j.noteLaterDHCP(event)
	case here == point{Script, Reached} && j.position >= positionOf(here):
		j.moveTo(here, event)
		return j.countBoot(event, Kernel, netbootLoop)
	case positionOf(here) > j.position || j.since.IsZero() || event.Stage == Action:
		j.moveTo(here, event)
	}
	return Event{}, false
}

func (j *journey) noteNews(event Event) {
	if here := pointOf(event); here.kind != event.Kind {
		j.moveTo(here, event)
	} else if event.Stage == Console {
		j.console = append(j.console, strings.Split(strings.TrimSpace(event.Detail), "\n")...)
		j.console = j.console[max(0, len(j.console)-quotedLines):]
	} else if event.Stage == OS || event.Stage == Ready {
		lines := strings.Split(strings.TrimSpace(event.Detail), "\n")
		j.evidence = lines[len(lines)-1]
	}
}

// noteLaterDHCP takes the requests of iPXE, and of firmware that boots again.
func (j *journey) noteLaterDHCP(event Event) (Event, bool) {
	newBoot := event.At.Sub(j.lastDHCP) > bootGap
	j.lastDHCP = event.At
	switch j.waiting().after {
	case point{Loader, Reached}:
		if event.FromIPXE {
			j.moveTo(loaderRan, event)
		}
	case point{Reboot, Reached}:
		j.evidence = "its firmware has started again, and was told to boot from the disk"
		if newBoot {
			return j.countBoot(event, Reboot, diskLoop)
		}
	}
	return Event{}, false
}

func (j *journey) moveTo(p point, event Event) {
	position := positionOf(p)
	if position < 0 {
		return
	}
	if p.stage == Reboot {
		j.boots = 0
	}
	j.position, j.since, j.evidence, j.explained = position, event.At, event.Detail, false
	if p.stage == Power {
		j.evidence = ""
	}
}

// countBoot notes one more boot that ends where the last one did. Each count
// begins after a first boot that was in order.
func (j *journey) countBoot(event Event, stage Stage, loop explanation) (Event, bool) {
	j.boots++
	stall := j.event(event.At, stage, Stalled, loop.symptom)
	stall.Advice = loop.advice
	return stall, j.boots == loopBoots
}

func (j *journey) becomesStalled(now time.Time) bool {
	w := j.waiting()
	if w == nil || j.explained || now.Sub(j.since) < w.patience {
		return false
	}
	j.explained = true
	return true
}

func (j *journey) diagnosis(now time.Time) Event {
	w := j.waiting()
	detail := fmt.Sprintf("%s (for %s)", w.symptom, now.Sub(j.since).Round(time.Second))
	if j.evidence != "" {
		detail += "; last seen: " + j.evidence
	}
	if len(j.console) > 0 {
		detail += fmt.Sprintf("; its console ends with: %.300q", strings.Join(j.console, " / "))
	}
	stall := j.event(now, w.stage, Stalled, detail)
	names := strings.NewReplacer("MACHINE", stall.MachineID(), "HWADDR", j.mac.String())
	for _, line := range w.advice {
		stall.Advice = append(stall.Advice, names.Replace(line))
	}
	return stall
}
