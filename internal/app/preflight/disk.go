package preflight

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/finding"
)

// DiskSpace checks that need bytes can be written under dir, which may not exist yet.
func DiskSpace(dir string, need uint64) finding.List {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	at := finding.Place{Field: "disk space", Value: dir}
	var disk unix.Statfs_t
	existing := dir
	// The "/." makes a file in a folder's place an error.
	err := unix.Statfs(existing+"/.", &disk)
	for errors.Is(err, unix.ENOENT) && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
		err = unix.Statfs(existing+"/.", &disk)
	}
	if err == nil {
		err = unix.Access(existing, unix.W_OK)
	}
	if err != nil {
		return finding.List{at.Error(fmt.Sprintf("cannot write in %s: %v", existing, err), "use a folder that you can write in")}
	}
	// File systems with no fixed size, such as ramfs, report no blocks at all.
	if free := disk.Bavail * uint64(disk.Frsize); disk.Blocks > 0 && free < need {
		return finding.List{at.Error(
			fmt.Sprintf("has %s free, and Ingot needs %s", humanize.IBytes(free), humanize.IBytes(need)),
			fmt.Sprintf("free %s there, or use a folder on another disk", humanize.IBytes(need-free)))}
	}
	return nil
}
