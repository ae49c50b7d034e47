// Package systemdisk looks after the mirror that a node has its root on: it tells the cluster whether that is whole, and takes a new disk in.
package systemdisk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// array is an md device's folder in sysfs.
type array string

// rootArray returns the one that holds the filesystem at root.
func rootArray(root string) (array, error) {
	var stat unix.Stat_t
	if err := unix.Stat(root, &stat); err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(root, fmt.Sprintf("sys/dev/block/%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev))))
	if err != nil || array(dir).read("level") != "raid1" {
		return "", errors.New("the root filesystem is not on a mirror")
	}
	return array(dir), nil
}

// read returns "" for an attribute that has gone, as a member's may at any time.
func (a array) read(attribute string) string {
	text, _ := os.ReadFile(filepath.Join(string(a), "md", attribute))
	return strings.TrimSpace(string(text))
}

func (a array) device() string { return "/dev/" + filepath.Base(string(a)) }

func (a array) isWhole() bool { return a.read("degraded") == "0" }

func (a array) isRebuilding() bool { return a.read("sync_action") == "recover" }

// goodDisks returns the whole disks whose members have all the data.
func (a array) goodDisks() (paths []string) {
	members, _ := filepath.Glob(filepath.Join(string(a), "md/dev-*")) // It fails only for a bad pattern.
	for _, member := range members {
		states := strings.Split(a.read(filepath.Base(member)+"/state"), ",")
		partition, err := filepath.EvalSymlinks(filepath.Join(member, "block"))
		if err == nil && slices.Contains(states, "in_sync") && !slices.Contains(states, "faulty") {
			paths = append(paths, "/dev/"+filepath.Base(filepath.Dir(partition)))
		}
	}
	return paths
}
