package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	formatVersion = 1
	// stateName is the subfolder that holds all of this package's files.
	stateName = "machines"
)

// ErrNoLab means that Start has not made a lab in a folder.
var ErrNoLab = errors.New("no lab there")

// folder is the absolute path of a lab.
type folder string

// manifest is the file that makes a folder a lab.
type manifest struct {
	FormatVersion int
	Spec          Spec
	// MadeFolder is false if the folder was there before the lab, and so must stay.
	MadeFolder bool
}

func newFolder(dir string) (folder, error) {
	path, err := filepath.Abs(dir)
	return folder(path), err
}

func (f folder) state(names ...string) string {
	return filepath.Join(append([]string{string(f), stateName}, names...)...)
}

func (f folder) manifestPath() string          { return f.state("lab.json") }
func (f folder) supervisorLock() string        { return f.state("supervisor.lock") }
func (f folder) supervisorLog() string         { return f.state("supervisor.log") }
func (f folder) consoleLog(name string) string { return f.state(name, "console.log") }

func (f folder) diskPath(m Machine, index int) string {
	if file := m.Disks[index].File; file != "" {
		return file
	}
	return f.state(m.Name, fmt.Sprintf("disk%d.raw", index))
}

// create makes the folder a lab, and replaces nothing that is in it.
func (f folder) create(spec Spec) error {
	if _, err := f.read(); err == nil {
		return fmt.Errorf("%s already holds a lab", f)
	}
	var faults []error
	for _, name := range append(slices.Clone(spec.Owned), stateName) {
		path := filepath.Join(string(f), name)
		if _, err := os.Lstat(path); err == nil {
			faults = append(faults, fmt.Errorf("%s is in the lab's way; move it, or give the lab another folder", path))
		}
	}
	if len(faults) > 0 {
		return errors.Join(faults...)
	}
	_, err := os.Lstat(string(f))
	data, err := json.MarshalIndent(manifest{formatVersion, spec, errors.Is(err, fs.ErrNotExist)}, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(f), 0o755); err != nil {
		return err
	}
	// The disks come to hold a cluster's keys, and the socket steers the machines.
	if err := os.Mkdir(f.state(), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(f.manifestPath(), data, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(f.state()))
	}
	return nil
}

func (f folder) read() (manifest, error) {
	var m manifest
	data, err := os.ReadFile(f.manifestPath())
	if errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("%s: %w", f, ErrNoLab)
	}
	if err != nil {
		return m, err
	}
	// Another version's Spec may not decode, and its version is then the better message.
	err = json.Unmarshal(data, &m)
	if m.FormatVersion != formatVersion && (err == nil || m.FormatVersion != 0) {
		return m, fmt.Errorf("%s has format version %d, and this ingot reads version %d; use the ingot that made it",
			f.manifestPath(), m.FormatVersion, formatVersion)
	}
	if err != nil {
		return m, fmt.Errorf("%s is damaged: %w", f.manifestPath(), err)
	}
	// An older lab's machines have no Arch.
	m.Spec = m.Spec.withDefaults()
	return m, nil
}

// makeDisks creates the blank disks that do not exist yet.
func (f folder) makeDisks(m Machine) error {
	if err := os.MkdirAll(f.state(m.Name), 0o700); err != nil {
		return err
	}
	for i, disk := range m.Disks {
		if disk.File != "" {
			continue
		}
		file, err := os.OpenFile(f.diskPath(m, i), os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Truncate(disk.Size), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes the manifest last, so that it can be repeated if it is cut short.
func (f folder) remove(m manifest) error {
	if err := f.forgetBMCs(m.Spec.Machines); err != nil {
		return err
	}
	var paths []string
	for _, name := range m.Spec.Owned {
		if isEntryName(name) {
			paths = append(paths, filepath.Join(string(f), name))
		}
	}
	entries, err := os.ReadDir(f.state())
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if path := f.state(entry.Name()); path != f.manifestPath() {
			paths = append(paths, path)
		}
	}
	for _, path := range append(paths, f.state()) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if left, err := os.ReadDir(string(f)); err == nil && len(left) == 0 && m.MadeFolder {
		return os.Remove(string(f))
	}
	return nil
}
