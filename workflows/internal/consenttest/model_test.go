package consenttest

import (
	"errors"
	"slices"
	"testing"
	"time"
)

// consent is something that the user has agreed to for one machine. Each lets the machine be switched off.
type consent struct {
	machine string
	// command is the one that was given it. It is empty for the user's own Workflow, which workflow then names.
	command, workflow string
	// erases allows one erasing of what the state knows, and reimages one of whatever the drive holds.
	erases, reimages bool
}

// model is the test's own account of what may be lost. It reads nothing from the store.
type model struct {
	consents []consent
	// listed machines have been in a hardware.csv that `create` or `upgrade` was given.
	listed map[string]bool
	// refused machines have been named by a command that failed.
	refused map[string]bool
	// released are the nodes that have been switched off by consent. One may run again, but is in no cluster of the state's.
	released map[*system]bool
	// gaps are the times of which the state knows nothing, since an older copy has taken its place.
	gaps []gap
}

type gap struct{ from, to time.Time }

func newModel() *model {
	return &model{listed: map[string]bool{}, refused: map[string]bool{}, released: map[*system]bool{}}
}

// remember returns a function that takes the model back to now, as a copy of the state takes Ingot.
// Such a copy holds the plans that were under way, each with its consent.
func (m *model) remember() (goBack func()) {
	consents, gaps, then := slices.Clone(m.consents), slices.Clone(m.gaps), time.Now()
	return func() {
		m.consents = slices.Clone(consents)
		m.gaps = append(slices.Clone(gaps), gap{then, time.Now()})
	}
}

// knows tells whether the state has seen this OS installed.
func (m *model) knows(os *system) bool {
	return !slices.ContainsFunc(m.gaps, func(g gap) bool { return os.written.After(g.from) && os.written.Before(g.to) })
}

// finish ends the consents of commands whose work is done.
func (m *model) finish(commands ...string) {
	m.consents = slices.DeleteFunc(m.consents, func(c consent) bool { return slices.Contains(commands, c.command) })
}

func (m *model) has(machine string, wanted func(consent) bool) bool {
	return slices.ContainsFunc(m.consents, func(c consent) bool { return c.machine == machine && wanted(c) })
}

// judge returns an error for a loss that no consent covers.
func (m *model) judge(e entry) error {
	if e.erases() {
		return m.judgeErasing(e)
	}
	if !e.node {
		return nil
	}
	// A Workflow has to wait until the state's cluster has let go of its machine.
	isHeld := m.knows(e.system) && !m.released[e.system]
	if !m.has(e.machine, func(c consent) bool { return c.workflow == "" || !isHeld }) {
		return errors.New("a live node has lost its power without consent")
	}
	m.released[e.system] = true
	return nil
}

func (m *model) judgeErasing(e entry) error {
	if e.repeated && e.loss == installed {
		return nil
	}
	covers := func(c consent) bool {
		switch {
		case c.machine != e.machine || !c.erases:
			return false
		case c.workflow != "" && c.workflow != e.workflow:
			return false
		}
		return !e.node || c.reimages || m.knows(e.system)
	}
	// The narrowest consent is used up first.
	i := slices.IndexFunc(m.consents, func(c consent) bool { return covers(c) && c.workflow != "" })
	if i < 0 {
		i = slices.IndexFunc(m.consents, covers)
	}
	switch {
	case i >= 0 && m.consents[i].workflow != "":
		m.consents = slices.Delete(m.consents, i, i+1)
	case i >= 0:
		m.consents[i].erases = false
	case e.node:
		return errors.New("a node's drive has been erased without consent")
	case !m.listed[e.machine] || e.loss == wiped && e.system != nil:
		return errors.New("a drive has been erased without consent")
	}
	return nil
}

func TestTheModelAllowsOnlyWhatAConsentCovers(t *testing.T) {
	lost := gap{time.Unix(10, 0), time.Unix(20, 0)}
	known, unknown := &system{written: time.Unix(5, 0)}, &system{written: time.Unix(15, 0)}
	lose := func(way loss, os *system) entry {
		return entry{loss: way, machine: "box1", workflow: "ordered", system: os, node: true}
	}
	yes := consent{machine: "box1", command: "upgrade", erases: true}
	reimage := consent{machine: "box1", command: "create", erases: true, reimages: true}
	workflow := consent{machine: "box1", workflow: "own", erases: true}
	for name, test := range map[string]struct {
		given   consent
		allowed []entry
		barred  entry
	}{
		"another machine's yes": {consent{machine: "box2", command: "upgrade", erases: true}, nil, lose(cut, known)},
		"a yes to leaving":      {consent{machine: "box1", command: "delete"}, []entry{lose(cut, known)}, lose(wiped, known)},
		"a yes, twice":          {yes, []entry{lose(installed, known)}, lose(installed, known)},
		"a yes, in an old copy": {yes, nil, lose(installed, unknown)},
		"a reimage, twice":      {reimage, []entry{lose(installed, unknown)}, lose(installed, unknown)},
		"a Workflow, on a node": {workflow, nil, lose(cut, known)},
		"another Workflow":      {workflow, nil, lose(installed, known)},
		"no row":                {consent{}, nil, entry{loss: installed, machine: "box1"}},
	} {
		m := newModel()
		m.consents, m.gaps = []consent{test.given}, []gap{lost}
		for _, e := range test.allowed {
			if err := m.judge(e); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if m.judge(test.barred) == nil {
			t.Errorf("%s: the model allows %+v", name, test.barred)
		}
	}
}
