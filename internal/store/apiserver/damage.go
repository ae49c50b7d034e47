package apiserver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const etcdDir = "etcd"

// DamageError says that a file of the store is missing, cut or corrupt. The folder is left as it was.
type DamageError struct {
	// Dir is the state folder, and Path the file or folder in it that is damaged.
	Dir, Path string
	// Fault completes a sentence that begins with Path.
	Fault  error
	remedy remedy
}

// remedy is the way back that needs no copy of the folder.
type remedy int

const (
	startAnew remedy = iota
	deleteFile
	rebuildFromDatabase
)

func (e *DamageError) Error() string {
	var way string
	switch e.remedy {
	case startAnew:
		way = "move that folder aside to start with an empty one: clusters keep running, but Ingot can no longer manage them"
	case deleteFile:
		way = "delete the damaged file, which loses no object"
	case rebuildFromDatabase:
		way = fmt.Sprintf("rename %s to %s and run this command again: Ingot then makes a new store from the database, "+
			"which is whole, and lacks at most the last second before a crash",
			filepath.Join(e.Dir, etcdDir), filepath.Join(e.Dir, rebuildDir))
	}
	return fmt.Sprintf("the store is damaged, and was left as it is: %s %v. Put back the whole of %s from a copy, or %s",
		e.Path, e.Fault, e.Dir, way)
}

var errMissing = errors.New("is missing")

func damaged(path, format string, args ...any) error {
	return &DamageError{Path: path, Fault: fmt.Errorf(format, args...)}
}

// unreadable tells a file that is gone, which is damage, from one that this user may not read.
func unreadable(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &DamageError{Path: path, Fault: errMissing}
	}
	return err
}

// Exists returns nil if dir holds a store, or has held one that is now lost.
func Exists(dir string) error {
	if hadStore(dir) {
		return nil
	}
	_, err := os.Stat(filepath.Join(dir, etcdDir))
	return err
}

// hadStore looks for the files that are written only once etcd's folder is whole.
// A first start that was killed has left none of them.
func hadStore(dir string) bool {
	for _, name := range []string{filepath.Join(etcdDir, "member"), rebuildDir, identityFile, "agents.key"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return true
		}
	}
	return false
}

// checkStore reads etcd's files before etcd does, and changes none. etcd would take missing
// files for a new store, truncate or rename others, and crash or hang on the rest.
func (f *folder) checkStore() error {
	if !hadStore(f.dir) {
		return nil
	}
	return f.explain(checkMember(f.path(etcdDir)))
}

// explain adds the state folder to an error of reading the store.
func (f *folder) explain(err error) error {
	if damage, ok := errors.AsType[*DamageError](err); ok {
		damage.Dir = f.dir
	} else if err != nil {
		return fmt.Errorf("reading the store in %s: %w", f.dir, err)
	}
	return err
}

func checkMember(dir string) error {
	member := filepath.Join(dir, "member")
	for _, path := range []string{dir, member} {
		if _, err := os.Stat(path); err != nil {
			return unreadable(path, err)
		}
	}
	database := filepath.Join(member, "snap", "db")
	content, err := readDatabase(database)
	if err != nil {
		return err
	}
	start, err := checkLog(member, content.applied)
	if damage, ok := errors.AsType[*DamageError](err); ok && damage.remedy == startAnew {
		damage.remedy = rebuildFromDatabase
	}
	if err == nil && content.applied < start {
		return damaged(database, "is older than the files beside it: it has reached entry %d, "+
			"and the log is replayed from %d", content.applied, start)
	}
	return err
}

// checkLog returns the entry after which the log will be replayed.
func checkLog(member string, applied uint64) (start uint64, err error) {
	log, err := readWAL(filepath.Join(member, "wal"))
	if err != nil {
		return 0, err
	}
	// An entry is synced to the log before it is applied, so no crash puts the database ahead.
	if log.lastIndex < applied {
		return 0, damaged(log.lastFile, "is cut, or the file after it is missing: the log ends at entry %d, "+
			"and the database has reached %d", log.lastIndex, applied)
	}
	return log.findStart(filepath.Join(member, "snap"))
}
