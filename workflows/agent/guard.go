package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/installer/disk"
)

// errAlreadyInstalled ends a task that the admin machine has forgotten was done:
// it missed the news, or its state is an old copy.
var errAlreadyInstalled = errors.New("the disk holds this very install, finished")

// refusal is the guard's answer for a disk that nobody has agreed to erase.
type refusal struct {
	path     string
	occupant disk.Occupant
	// doubt is why the occupant is not known.
	doubt        error
	holdsVolumes bool
}

func (r *refusal) Error() string {
	const fix = `so it is left as it is. To erase it, pass --reimage=MACHINE, or set REIMAGE: "true" in the task's environment`
	if r.holdsVolumes {
		return fmt.Sprintf("%s holds a node's local volumes, %s", r.path, fix)
	}
	if r.doubt != nil {
		return fmt.Sprintf("cannot tell whether %s holds a working node (%v), %s", r.path, r.doubt, fix)
	}
	return fmt.Sprintf("%s holds %s that this state folder does not know, %s", r.path, r.occupant, fix)
}

// mayChange returns nil unless the whole disk at path holds an install or a node that has
// to be left alone. Every action that changes a disk asks first.
func (s *step) mayChange(path string) error {
	reimage := s.action.Flag("REIMAGE")
	if s.hasWritten(path) || slices.Contains(s.freeDisks, path) {
		return nil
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
		return &refusal{path: path, occupant: occupant, doubt: doubt}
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
	return s.written != nil && slices.ContainsFunc(slices.Concat(s.written.earlier, s.written.disks()), isIt)
}

// checkMeaning refuses a kernel name that has moved to another drive since an install went by it.
func (s *step) checkMeaning(name string) error {
	erased, isKnown := s.action.ErasedDisks[name]
	if other, found := disk.Usurper(name, erased); isKnown && found {
		return fmt.Errorf("%s meant %s when it was erased, and now means %s, to which this action might write: "+
			"give the disk a lasting name, such as that one, in the template and the Hardware", name, erased, other)
	}
	return nil
}

// mayChangeAnyDisk is mayChange for an action of which Ingot cannot know what it does.
func (s *step) mayChangeAnyDisk(ctx context.Context) error {
	if err := s.host.SettleDevices(ctx); err != nil {
		return err
	}
	followsImage := s.imagedFor != "" && s.imagedFor == s.action.Install
	return s.mayReach(disk.Writable(), slices.Sorted(maps.Keys(s.action.ErasedDisks)), followsImage)
}

// mayReach judges the disks that a program can reach, and the kernel names by which it may go.
func (s *step) mayReach(disks []disk.Disk, names []string, followsImage bool) error {
	var faults []error
	for _, name := range names {
		faults = append(faults, s.checkMeaning(name))
	}
	for _, d := range disks {
		err := s.mayChange(d.Path)
		refused, is := errors.AsType[*refusal](err)
		isOpaque := is && refused.doubt != nil
		// A program that follows an image is there for that image, and a BMC's virtual drive often cannot be read.
		isUnrelated := (followsImage || d.Removable()) && !slices.ContainsFunc(s.action.Texts(), d.IsNamedIn)
		if !isOpaque || !isUnrelated {
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}

// mayRunLater asks the guard for the programs that follow an image on chosen. At their
// own turn, a refusal would leave the machine with neither its old OS nor the new one.
func (s *step) mayRunLater(chosen []disk.Disk) error {
	erased := slices.Clone(chosen)
	// An image gives the name by which it goes a new meaning.
	renewed := disk.Names(s.env["DEST_DISK"])
	for _, action := range s.action.Later {
		later := &step{actions: s.actions, action: action, env: action.Environment}
		var err error
		if action.Erases() {
			erased, err = later.mayEraseToo(erased)
		} else {
			err = later.mayRunAfter(erased, renewed)
		}
		if err != nil {
			return fmt.Errorf("nothing is written, since the later action %q would be stopped: %w", action.Name, err)
		}
		if action.WritesImage() {
			renewed = append(renewed, disk.Names(later.env["DEST_DISK"])...)
		}
	}
	return nil
}

// mayEraseToo adds the action's disk to those that are erased before it.
func (s *step) mayEraseToo(erased []disk.Disk) ([]disk.Disk, error) {
	targets, err := disk.ParseTargets(s.env["DEST_DISK"])
	if err != nil {
		return nil, fmt.Errorf("DEST_DISK: %w", err)
	}
	var matches []disk.Disk
	for _, target := range targets {
		matches = append(matches, disk.Matching(target)...)
	}
	for _, d := range without(matches, erased) {
		if err := s.mayChange(d.Path); err != nil {
			return nil, err
		}
		erased = append(erased, d)
	}
	return erased, nil
}

// mayRunAfter is mayChangeAnyDisk as it will be once these disks are erased, and these names have their new meaning.
func (s *step) mayRunAfter(erased []disk.Disk, renewed []string) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.action.ErasedDisks)), func(name string) bool {
		// The record of a name goes with the install on its drive.
		isItsDrive := func(d disk.Disk) bool { return d.Is(s.action.ErasedDisks[name]) }
		return slices.Contains(renewed, name) || slices.ContainsFunc(erased, isItsDrive)
	})
	return s.mayReach(without(disk.Writable(), erased), names, true)
}

func without(disks, others []disk.Disk) []disk.Disk {
	return slices.DeleteFunc(disks, func(d disk.Disk) bool {
		return slices.ContainsFunc(others, func(other disk.Disk) bool { return other.Path == d.Path })
	})
}
