package page

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	maxAttempts = 4
	maxSpans    = 64
	// briefRunes is more than a row of the list can show.
	briefRunes = 200
	// entryBytes is about what an entry of the log takes besides its text.
	entryBytes = 128
	// quickestBoot tells the start of an OS from the moment between a user's Workflow's reboot and the news of its success.
	quickestBoot = 10 * time.Second
)

// machine is all that the page knows of one.
type machine struct {
	summary
	revision uint64
	// facts describe what HookOS has found out about it.
	facts []string
	// heard is the time of its last event.
	heard    int64
	course   timeline.Course
	attempts []attempt
	log      []entry
	logBytes int
	// logged counts the entries, with those that have been dropped.
	logged int
}

func (m *machine) note(event timeline.Event) {
	now := event.At.UnixMilli()
	moved, anew := m.course.Note(event)
	if anew {
		m.closeSpan(m.heard)
		m.attempts = append(last(m.attempts, maxAttempts-1), nil)
	}
	if moved {
		m.draw(event)
	}
	if moved || m.isNews(event) {
		m.News, m.Done, m.Total = brief(event.Detail), event.Done, event.Total
	}
	// Heartbeats and counts of bytes are only news while they are the latest.
	if event.Kind != timeline.Progress || event.Stage == timeline.Ready {
		m.log = append(m.log, entryOf(event))
		m.logBytes += m.log[len(m.log)-1].size()
		m.logged++
	}
	m.MAC, m.heard = cmp.Or(m.MAC, event.MAC.String()), now
}

// isNews tells whether an event that does not move the machine belongs in its row. A routine
// request does so only while it hides nothing, such as how the last attempt has ended.
func (m *machine) isNews(event timeline.Event) bool {
	if event.Kind == timeline.Progress || event.Stage == timeline.Power || event.Machine == "" {
		return true
	}
	isIdle := m.course.Stage() == "" && !m.course.Ready()
	return event.Kind != timeline.Output && (isIdle || m.News == "")
}

// draw brings the waterfall up to a move. An action has a bar of its own.
func (m *machine) draw(event timeline.Event) {
	stage, action, now := m.course.Stage(), "", event.At.UnixMilli()
	if event.Begins || event.Stage == timeline.Action && event.Kind == timeline.Progress {
		action = brief(event.Detail)
	}
	switch open := m.openSpan(); {
	case m.course.Ready() && open != nil && open.Stage == timeline.OS && now-open.Start < quickestBoot.Milliseconds():
		current := &m.attempts[len(m.attempts)-1]
		*current = (*current)[:len(*current)-1]
	case stage == "":
		m.closeSpan(now)
	case open != nil && open.Stage == stage && open.Action == "":
		open.Action = action
	case open != nil && open.Stage == stage && !event.Begins && cmp.Or(action, open.Action) == open.Action:
	default:
		m.closeSpan(now)
		current := &m.attempts[len(m.attempts)-1]
		*current = append(last(*current, maxSpans-1), span{Stage: stage, Action: action, Start: now})
	}
}

// lastSpan returns nil before the first.
func (m *machine) lastSpan() *span {
	for _, spans := range last(m.attempts, 1) {
		if len(spans) > 0 {
			return &spans[len(spans)-1]
		}
	}
	return nil
}

func (m *machine) openSpan() *span {
	if s := m.lastSpan(); s != nil && s.End == 0 {
		return s
	}
	return nil
}

func (m *machine) closeSpan(at int64) {
	if open := m.openSpan(); open != nil {
		open.End = max(at, open.Start)
	}
}

// leave ends an earlier run's account of the machine.
func (m *machine) leave() {
	m.course.End()
	m.closeSpan(m.heard)
	m.Done, m.Total = 0, 0
}

// trimLog always keeps the newest entry.
func (m *machine) trimLog(limit int) {
	for m.logBytes > limit && len(m.log) > 1 {
		m.logBytes -= m.log[0].size()
		m.log[0] = entry{}
		m.log = m.log[1:]
	}
}

func (m *machine) summarize() summary {
	s := m.summary
	s.State, s.Stage, s.Since = "idle", m.course.Stage(), m.heard
	if open := m.openSpan(); open != nil {
		s.State, s.Since = "busy", open.Start
	} else if m.course.Ready() {
		s.State = "done"
	}
	if trouble := m.course.Trouble(); trouble != nil && m.Name != "" {
		s.State, s.News, s.Done, s.Total = trouble.Kind.String(), brief(trouble.Detail), 0, 0
		if stopped := m.lastSpan(); stopped != nil && trouble.Kind != timeline.Warning {
			s.Stage = stopped.Stage
		}
	}
	return s
}

func entryOf(event timeline.Event) entry {
	event.Detail = timeline.WithoutEscapes(event.Detail)
	e := entry{At: event.At.UnixMilli(), Stage: event.Stage, Kind: event.Kind, Text: timeline.Detail(event)}
	for _, advice := range event.Advice {
		e.Advice = append(e.Advice, plain(advice))
	}
	return e
}

func (e entry) size() int { return entryBytes + len(e.Text) + len(strings.Join(e.Advice, "")) }

func brief(text string) string {
	line, _, _ := strings.Cut(plain(text), "\n")
	return fmt.Sprintf("%.*s", briefRunes, line)
}

func plain(text string) string { return timeline.Printable(timeline.WithoutEscapes(text)) }

// last returns up to n items from the end.
func last[S ~[]E, E any](items S, n int) S { return items[max(0, len(items)-n):] }
