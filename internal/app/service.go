package app

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// checkServiceReads is for root's command through an `ingot serve` with a user of its own, as
// the package's service has. That opens the images only once a machine has netbooted.
func checkServiceReads(stateDir string, groups []*group) error {
	// Every start writes this file anew.
	var owner unix.Stat_t
	if err := unix.Stat(filepath.Join(stateDir, "kubeconfig"), &owner); err != nil || os.Geteuid() != 0 || owner.Uid == 0 {
		return err
	}
	const fault = "the `ingot serve` on %s runs as another user, who cannot read %s: copy it to a folder such as /srv, let all read it, and name the copy %s"
	for _, g := range groups {
		for _, file := range []struct{ path, namedBy string }{{g.ready.Source, "in osImageURL"}, {g.ready.Layer, "with --kubernetes-layer"}} {
			if filepath.IsAbs(file.path) && isDenied(file.path, int(owner.Uid), int(owner.Gid)) {
				return fmt.Errorf(fault, stateDir, file.path, file.namedBy)
			}
		}
	}
	return nil
}

// isDenied asks the kernel, which knows the folders above and their ACLs too. Only root can.
func isDenied(path string, uid, gid int) bool {
	groups, denied := groupIDs(uid), make(chan bool)
	go func() {
		// The ids are this thread's alone, and it ends with the goroutine.
		runtime.LockOSThread()
		if errors.Join(unix.Setgroups(groups), unix.Setfsgid(gid), unix.Setfsuid(uid)) != nil {
			denied <- false
			return
		}
		file, err := os.Open(path)
		if err == nil {
			_ = file.Close()
		}
		denied <- errors.Is(err, fs.ErrPermission)
	}()
	return <-denied
}

func groupIDs(uid int) (ids []int) {
	account, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return nil
	}
	groups, _ := account.GroupIds() // The user's own group is known without them.
	for _, group := range groups {
		if id, err := strconv.Atoi(group); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
