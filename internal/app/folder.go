package app

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ingot/ingot/internal/base/privatefile"
	"github.com/ingot/ingot/internal/store/state"
)

// OwnStateDir is where a cluster's state is kept, unless the user names a folder.
func OwnStateDir(name string) string { return filepath.Join(name, "state") }

// Locate fills in the folder that the user has left out.
func Locate(given state.Location, name string) state.Location {
	if given.Remote() {
		return state.Location{StateDir: name, Kubeconfig: given.Kubeconfig}
	}
	return state.Location{StateDir: cmp.Or(given.StateDir, OwnStateDir(name))}
}

// KubeconfigOf returns the file with which the user reaches the cluster.
func KubeconfigOf(name string) string { return filepath.Join(name, name+"-eks-a-cluster.kubeconfig") }

// managerNote is the file that names the kubeconfig through which a cluster was made.
func managerNote(name string) string { return filepath.Join(name, "made-through") }

// CheckFolder catches a --kubeconfig that is left out, or added, by mistake. The other
// store would know nothing of the cluster, and would start its nodes to install them again.
func CheckFolder(given state.Location, name string) error {
	if _, err := os.Stat(OwnStateDir(name)); err == nil && given.Remote() {
		return fmt.Errorf("the state of %s is in %s: leave out --kubeconfig, which is for a management cluster that runs Ingot; "+
			"or, for another cluster of that name, run this in another folder", name, OwnStateDir(name))
	}
	if note, err := os.ReadFile(managerNote(name)); err == nil && !given.Remote() {
		return fmt.Errorf("%s was made through a management cluster: pass --kubeconfig %s; or, if it is gone from there, delete %s",
			name, strings.TrimSpace(string(note)), managerNote(name))
	}
	return nil
}

// makeFolder makes the cluster's own folder, and gives it to the user behind sudo, who then needs no root to look inside.
func makeFolder(at state.Location, name string) error {
	folders := []string{name}
	if at.StateDir == OwnStateDir(name) {
		folders = append(folders, at.StateDir)
	}
	if err := os.MkdirAll(folders[len(folders)-1], 0o700); err != nil {
		return err
	}
	GiveToSudoUser(folders...)
	if !at.Remote() {
		return nil
	}
	return os.WriteFile(managerNote(name), []byte(at.Kubeconfig+"\n"), 0o600)
}

func writeKubeconfig(name string, text []byte) error {
	path := KubeconfigOf(name)
	if err := errors.Join(os.MkdirAll(name, 0o700), privatefile.Write(path, text)); err != nil {
		return fmt.Errorf("writing the kubeconfig: %w", err)
	}
	GiveToSudoUser(name, path)
	return nil
}

// GiveToSudoUser is for the files without which the user behind sudo could not
// run the next command that Ingot prints.
func GiveToSudoUser(paths ...string) {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if errors.Join(uidErr, gidErr) != nil {
		return
	}
	for _, path := range paths {
		_ = os.Lchown(path, uid, gid) // Some filesystems have no owners, and the cluster is none the worse for it.
	}
}
