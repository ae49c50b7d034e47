package page

import (
	"cmp"
	"maps"
	"slices"
	"time"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// keepsakes is how many machines' details go with the last update, since a page can ask for none after it.
const keepsakes = 30

// update is what has changed since a viewer's last one. Times are Unix milliseconds.
type update struct {
	Revision  uint64        `json:"revision"`
	Now       int64         `json:"now"`
	Title     string        `json:"title"`
	Machines  []summary     `json:"machines,omitempty"`
	Details   []details     `json:"details,omitempty"`
	Strangers *strangerList `json:"strangers,omitempty"`
	End       *ending       `json:"end,omitempty"`
}

// summary is a machine's row in the list.
type summary struct {
	// Name is the timeline.MachineID.
	Name  string       `json:"name"`
	Phase tinkv1.Phase `json:"phase,omitempty"`
	// Hostname is empty if it is the name.
	Hostname string `json:"hostname,omitempty"`
	MAC      string `json:"mac,omitempty"`
	Address  string `json:"address,omitempty"`
	Hidden   bool   `json:"hidden,omitempty"`
	// State is idle, busy, done, or the kind of its trouble.
	State string         `json:"state"`
	Stage timeline.Stage `json:"stage,omitempty"`
	// Since is when that stage began, or else the time of the last event.
	Since int64  `json:"since,omitempty"`
	News  string `json:"news,omitempty"`
	Done  int64  `json:"done,omitempty"`
	Total int64  `json:"total,omitempty"`
}

// details is the rest of a machine.
type details struct {
	Name     string    `json:"name"`
	Trouble  *entry    `json:"trouble,omitempty"`
	Attempts []attempt `json:"attempts,omitempty"`
	Facts    []string  `json:"facts,omitempty"`
	// Log has the entries that are new to the viewer, and ends with number Logged. The first Dropped are gone.
	Log     []entry `json:"log,omitempty"`
	Logged  int     `json:"logged"`
	Dropped int     `json:"dropped"`
}

// attempt is one waterfall.
type attempt []span

// span is the time that a machine took to pass a stage. It has no End until it has.
type span struct {
	Stage  timeline.Stage `json:"stage"`
	Action string         `json:"action,omitempty"`
	Start  int64          `json:"start"`
	End    int64          `json:"end,omitempty"`
}

type entry struct {
	At     int64          `json:"at"`
	Stage  timeline.Stage `json:"stage,omitempty"`
	Kind   timeline.Kind  `json:"kind"`
	Text   string         `json:"text"`
	Advice []string       `json:"advice,omitempty"`
}

type strangerList struct {
	Header string     `json:"header"`
	Blanks []string   `json:"blanks"`
	Rows   []stranger `json:"rows"`
	// NoFile means that the rows are to start a file, and so need the header.
	NoFile bool `json:"noFile,omitempty"`
	// More means that others have asked, whose rows are gone.
	More bool `json:"more,omitempty"`
}

type stranger struct {
	entry
	MAC  string `json:"mac"`
	Arch string `json:"arch,omitempty"`
	Row  string `json:"row"`
}

type ending struct {
	// How is finished, stopped or failed.
	How string `json:"how"`
	Why string `json:"why,omitempty"`
}

// viewer is what one open page has been sent.
type viewer struct {
	revision uint64
	// watched is the machine whose details it shows. It has those of detailed, with the log up to logged.
	watched  string
	detailed uint64
	logged   int
}

// updateFor shares no memory that the Board will change.
func (b *Board) updateFor(v *viewer) update {
	b.mu.Lock()
	defer b.mu.Unlock()
	u := update{Revision: b.revision, Now: time.Now().UnixMilli(), Title: b.title, End: b.ending}
	for _, m := range b.machines {
		if m.revision > v.revision {
			u.Machines = append(u.Machines, m.summarize())
		}
	}
	if b.strangers.revision > v.revision {
		u.Strangers = b.strangers.drafts()
	}
	if m := b.machines[v.watched]; m != nil && m.revision > v.detailed {
		u.Details = append(u.Details, m.details(v.logged))
		v.detailed, v.logged = m.revision, m.logged
	}
	if b.ending != nil {
		for _, m := range last(slices.SortedFunc(maps.Values(b.machines), byInterest), keepsakes) {
			u.Details = append(u.Details, m.details(0))
		}
	}
	v.revision = b.revision
	return u
}

// byInterest puts last the run itself, before it the machines in trouble, and before those the latest heard.
func byInterest(a, b *machine) int {
	interest := func(m *machine) int {
		switch {
		case m.Hidden:
			return 0
		case m.Name == "":
			return 3
		case m.course.Trouble() != nil:
			return 2
		}
		return 1
	}
	return cmp.Or(cmp.Compare(interest(a), interest(b)), cmp.Compare(a.heard, b.heard))
}

func (m *machine) details(seen int) details {
	d := details{Facts: m.facts, Name: m.Name, Log: slices.Clone(last(m.log, m.logged-seen)), Logged: m.logged, Dropped: m.logged - len(m.log)}
	for _, spans := range m.attempts {
		d.Attempts = append(d.Attempts, slices.Clone(spans))
	}
	if trouble := m.course.Trouble(); trouble != nil {
		d.Trouble = new(entryOf(*trouble))
	}
	return d
}
