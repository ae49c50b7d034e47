package apiserver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ingot/ingot/internal/base/privatefile"
)

// OldFormatDir is the copy of a folder as it was before its migration.
const OldFormatDir = "format-1"

// NeedsMigration tells whether the objects in dir may be of an older format. What cannot be read is left to Start to report.
func NeedsMigration(dir string) bool {
	f := &folder{dir: dir}
	return f.readIdentity() == nil && (f.identity.FormatVersion < formatVersion || f.identity.Migrating)
}

// FinishMigration notes that the objects have the folder's format now.
func (s *Server) FinishMigration() error {
	s.folder.identity.Migrating = false
	return s.folder.writeIdentity()
}

// beginMigration copies a folder of the older format, and from then on keeps an older Ingot out of it.
func (f *folder) beginMigration() error {
	if f.identity.FormatVersion == formatVersion {
		return nil
	}
	partial, whole := f.path(OldFormatDir+".partial"), f.path(OldFormatDir)
	err := errors.Join(os.RemoveAll(partial), os.RemoveAll(whole))
	if err == nil {
		err = f.copyTo(partial)
	}
	if err == nil {
		err = os.Rename(partial, whole)
	}
	if err != nil {
		return fmt.Errorf("keeping a copy of the state folder before its format changes: %w", err)
	}
	f.identity.FormatVersion, f.identity.Migrating = formatVersion, true
	return f.writeIdentity()
}

func (f *folder) copyTo(dest string) error {
	return fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case f.path(name) == dest:
			return fs.SkipDir
		case entry.IsDir():
			return os.Mkdir(filepath.Join(dest, name), 0o700)
		case !entry.Type().IsRegular():
			return nil
		}
		content, err := os.ReadFile(f.path(name))
		if err != nil {
			return err
		}
		return privatefile.Write(filepath.Join(dest, name), content)
	})
}
