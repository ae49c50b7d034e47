package consenttest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/disk"
)

// drive is a fixed disk. Its machine's mutex guards the contents.
type drive struct {
	serial string
	contents
}

// contents is zero for a blank drive.
type contents struct {
	// system is set from an image's first byte on. It boots once the drive hasTable.
	system   *system
	hasTable bool
	// install is the id that a finished install leaves.
	install string
}

// identity is the drive's lasting name.
func (d *drive) identity() string { return "/dev/disk/by-id/ata-" + d.serial }

func (d *drive) holdsNode() bool { return d.system != nil && d.system.cluster != nil }

var (
	errRefused          = errors.New("it may be a working node, and is left as it is")
	errAlreadyInstalled = errors.New("the disk holds this very install, finished")
)

// choose finds the drive that DEST_DISK names, by the rules of disk.Choose.
func (t *task) choose() (*drive, error) {
	target, err := disk.ParseTarget(t.action.Environment["DEST_DISK"])
	if err != nil {
		return nil, err
	}
	var matches []*drive
	for i, d := range t.drives {
		names := []string{"auto", fmt.Sprintf("/dev/sd%c", 'a'+i), "serial:" + d.serial, d.identity()}
		if slices.Contains(names, target.String()) {
			matches = append(matches, d)
		}
	}
	if len(matches) != 1 {
		return nil, fmt.Errorf("%s could mean any of %d disks", target, len(matches))
	}
	chosen := matches[0]
	isAmbiguous := target.Kind == disk.KernelName && len(t.drives) > 1 && chosen.system != nil
	if isAmbiguous && t.action.ErasedDisks[target.String()] != chosen.identity() {
		return nil, fmt.Errorf("%s holds data, and with several disks %s can mean another at each boot", chosen.serial, target)
	}
	return chosen, nil
}

// mayChange is the agent's guard of installed disks.
func (t *task) mayChange(d *drive) error {
	switch {
	case d == t.written:
		return nil
	case d.install != "" && d.install == t.action.Install:
		return errAlreadyInstalled
	case t.action.Environment["REIMAGE"] == "true" || slices.Contains(t.knownInstalls, d.install):
		return nil
	case d.install != "" || d.holdsNode():
		return fmt.Errorf("%s holds an install that this state does not know, so %w", d.serial, errRefused)
	}
	return nil
}

// chooseGuarded returns the drive that DEST_DISK names, if it may be erased.
func (t *task) chooseGuarded() (*drive, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	chosen, err := t.choose()
	if err != nil {
		return nil, err
	}
	return chosen, t.mayChange(chosen)
}

// chooseForWipe returns the drives with the install that INSTALLED_BY names, or else the one that DEST_DISK names.
func (t *task) chooseForWipe() ([]*drive, error) {
	t.mu.Lock()
	found := slices.DeleteFunc(slices.Clone(t.drives), func(d *drive) bool {
		return !strings.HasPrefix(d.install, t.action.Environment["INSTALLED_BY"]+"/")
	})
	t.mu.Unlock()
	if len(found) > 0 {
		return found, nil
	}
	named, err := t.chooseGuarded()
	return []*drive{named}, err
}

// erase is the only way in which a drive loses its contents.
func (t *task) erase(d *drive, way loss, replacement contents) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.site.ledger.record(entry{loss: way, machine: t.name, serial: d.serial, workflow: t.workflow, node: d.holdsNode()})
	d.contents = replacement
}
