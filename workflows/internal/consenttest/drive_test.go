package consenttest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/workflows/internal/protocol"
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

// holdStranger puts another state's install on the machine's first drive. When it boots, it only answers SSH.
func (m *machine) holdStranger() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.drives[0].contents = contents{system: &system{}, hasTable: true, install: "of-another-state/1"}
}

var (
	errRefused          = errors.New("it may be a working node, and is left as it is")
	errAlreadyInstalled = errors.New("the disk holds this very install, finished")
)

// choose finds the drive that a target names, by the rules of disk.Choose.
func (t *task) choose(target disk.Target) (*drive, error) {
	var matches []*drive
	for i, d := range t.drives {
		names := []string{"auto", fmt.Sprintf("/dev/sd%c", 'a'+i), "serial:" + d.serial, d.identity()}
		if slices.Contains(names, target.String()) {
			matches = append(matches, d)
		}
	}
	if len(matches) == 0 {
		return nil, fmt.Errorf("%w %s", disk.ErrAbsent, target)
	}
	if len(matches) > 1 {
		return nil, fmt.Errorf("%s could mean any of %d disks", target, len(matches))
	}
	chosen := matches[0]
	isAmbiguous := target.Kind == disk.KernelName && len(t.drives) > 1 && chosen.system != nil
	if isAmbiguous && t.action.ErasedDisks[target.String()] != chosen.identity() {
		return nil, fmt.Errorf("%s holds data, and with several disks %s can mean another at each boot", chosen.serial, target)
	}
	return chosen, nil
}

// mayChange is the agent's guard of installed disks. Here every finished install has its id.
func (t *task) mayChange(d *drive) error {
	switch {
	case d.install == "":
		return nil
	case d.install == t.action.Install:
		return errAlreadyInstalled
	case t.action.Environment["REIMAGE"] == "true" || slices.Contains(t.knownInstalls, d.install):
		return nil
	}
	return fmt.Errorf("%s holds an install that this state does not know, so %w", d.serial, errRefused)
}

// targets returns the drives that the action may erase. A wipe also takes those with the install
// that INSTALLED_BY names, and then a kernel name counts for nothing.
func (t *task) targets() (drives []*drive, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	target, err := disk.ParseTarget(t.action.Environment["DEST_DISK"])
	if err != nil {
		return nil, err
	}
	for _, d := range t.drives {
		if t.action.Builtin() == protocol.ActionWipe && strings.HasPrefix(d.install, t.action.Environment["INSTALLED_BY"]+"/") {
			drives = append(drives, d)
		}
	}
	if len(drives) == 0 || target.NamesDrive() {
		named, err := t.choose(target)
		switch {
		case errors.Is(err, disk.ErrAbsent) && t.action.Environment["INSTALLED_BY"] != "":
			t.missingDisk = target.String()
		case err != nil:
			return nil, err
		case !slices.Contains(drives, named):
			drives = append(drives, named)
		}
	}
	for _, d := range drives {
		err = errors.Join(err, t.mayChange(d))
	}
	return drives, err
}

// erase is the only way in which a drive loses its contents.
func (t *task) erase(d *drive, way loss, replacement contents) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.site.ledger.record(entry{
		loss: way, machine: t.name, serial: d.serial, workflow: t.workflow,
		system: d.system, node: d.holdsNode(), repeated: d.system != nil && !d.hasTable,
	})
	d.contents = replacement
}
