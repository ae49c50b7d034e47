package nodeimage

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// newWorkDir makes the folder in which a build keeps its gigabytes. /tmp is often
// memory, so it is beside the output, or else in /var/tmp, which systems keep on a disk.
func newWorkDir(output string) (string, error) {
	parent, err := filepath.Abs(filepath.Dir(output))
	if err != nil {
		return "", err
	}
	if parent, err = filepath.EvalSymlinks(parent); err != nil {
		return "", err
	}
	// An ordinary user's recipe runs under other ids, which cannot enter a private folder.
	if !canHoldSystem(parent) || os.Geteuid() != 0 && !everyoneReaches(parent) {
		parent = cmp.Or(os.Getenv("TMPDIR"), "/var/tmp")
	}
	work, err := os.MkdirTemp(parent, ".ingot-work-")
	if err != nil {
		return "", err
	}
	// The image's files would inherit a shared folder's access list.
	err = unix.Removexattr(work, "system.posix_acl_default")
	if err != nil && !errors.Is(err, unix.ENODATA) && !errors.Is(err, unix.ENOTSUP) {
		return "", errors.Join(&os.PathError{Op: "removexattr", Path: work, Err: err}, os.Remove(work))
	}
	return work, nil
}

// canHoldSystem reports whether a system can be installed and run in dir. A network
// share or a memory stick may lack owners and links, or forbid programs.
func canHoldSystem(dir string) bool {
	var stat unix.Statfs_t
	// apt's settings name the folder, and not all who read them mind quotes and spaces.
	if strings.ContainsAny(dir, `"'\ `) || unix.Statfs(dir, &stat) != nil {
		return false
	}
	local := []int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC}
	return slices.Contains(local, stat.Type) && stat.Flags&(unix.ST_NOEXEC|unix.ST_NODEV) == 0
}

func everyoneReaches(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&0o001 == 0 {
		return false
	}
	return dir == "/" || everyoneReaches(filepath.Dir(dir))
}
