package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/disk"
)

// errAlreadyInstalled ends a task that the admin machine has forgotten was done:
// it missed the news, or its state is an old copy.
var errAlreadyInstalled = errors.New("the disk holds this very install, finished")

// refusal is the guard's answer for a disk that nobody has agreed to erase.
type refusal struct {
	path     string
	occupant disk.Occupant
	// doubt is why the occupant is not known.
	doubt error
}

func (r *refusal) Error() string {
	const fix = `so it is left as it is. To erase it, pass --reimage=MACHINE, or set REIMAGE: "true" in the task's environment`
	if r.doubt != nil {
		return fmt.Sprintf("cannot tell whether %s holds a working node (%v), %s", r.path, r.doubt, fix)
	}
	return fmt.Sprintf("%s holds %s that this state folder does not know, %s", r.path, r.occupant, fix)
}

// mayChange returns nil unless the whole disk at path holds an install or a node that has
// to be left alone. Every action that changes a disk asks first.
func (s *step) mayChange(path string) error {
	reimage, err := s.flag("REIMAGE")
	if err != nil || s.hasWritten(path) || slices.Contains(s.freeDisks, path) {
		return err
	}
	occupant, doubt := disk.Examine(path)
	isKnown := func(install string) bool { return install != s.action.Install && occupant.Install.Is(install) }
	switch {
	case occupant.Unfinished.Is(s.workflow()), slices.ContainsFunc(s.knownInstalls, isKnown):
	case occupant.Install.Is(s.action.Install):
		return errAlreadyInstalled
	case reimage:
		return nil
	case doubt != nil, occupant.Matters():
		return &refusal{path, occupant, doubt}
	}
	s.freeDisks = append(s.freeDisks, path)
	return nil
}

// workflow returns the UID of the action's Workflow.
func (s *step) workflow() string {
	uid, _, _ := strings.Cut(s.action.Install, "/")
	return uid
}

func (s *step) hasWritten(path string) bool {
	isIt := func(d disk.Disk) bool { return d.Path == path }
	return s.written != nil && (isIt(s.written.disk) || slices.ContainsFunc(s.written.earlier, isIt))
}

// mayChangeAnyDisk is mayChange for an action of which Ingot cannot know what it does.
func (s *step) mayChangeAnyDisk(ctx context.Context) error {
	if err := s.host.SettleDevices(ctx); err != nil {
		return err
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(s.action.ErasedDisks)) {
		erased := s.action.ErasedDisks[name]
		if other, found := disk.Usurper(name, erased); found {
			faults = append(faults, fmt.Errorf("%s meant %s when it was erased, and now means %s, to which this action might write: "+
				"give the disk a lasting name, such as that one, in the template and the Hardware", name, erased, other))
		}
	}
	for _, d := range disk.Writable() {
		err := s.mayChange(d.Path)
		// A BMC's virtual drive often cannot be read, and must not stop every program.
		if refused, is := errors.AsType[*refusal](err); !is || refused.doubt == nil || !d.Removable() {
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}
