// Package privatefile writes the small files of a state folder that hold secrets.
package privatefile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write replaces a file with one that only its owner can read. A crash, a power
// cut or a full disk leaves the old content or the new.
func Write(path string, content []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
