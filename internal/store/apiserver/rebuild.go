package apiserver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"
)

// rebuildDir is the name that a user gives to etcd's folder, to have a new one made from its database.
const rebuildDir = "etcd.rebuild"

// rebuild is the way back for a store whose log is damaged. The database has all objects, but
// for the changes of the last moment before a crash. It only reads the damaged folder, and keeps it.
func (f *folder) rebuild(log *zap.Logger) error {
	old, fresh := f.path(rebuildDir), f.path("etcd.rebuilt")
	if _, err := os.Stat(old); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := os.Stat(f.path(etcdDir)); errors.Is(err, fs.ErrNotExist) {
		content, err := readDatabase(filepath.Join(old, "member", "snap", "db"))
		if err != nil {
			return f.explain(err)
		}
		err = writeStore(fresh, content.objects, log)
		if err == nil {
			err = os.Rename(fresh, f.path(etcdDir))
		}
		if err != nil {
			return fmt.Errorf("making a new store from %s: %w", old, err)
		}
	}
	// Under its present name, it would one day bring back these objects in place of newer ones.
	return os.Rename(old, f.path("etcd.damaged-"+time.Now().UTC().Format("20060102-150405")))
}
