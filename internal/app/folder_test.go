package app

import (
	"cmp"
	"os"
	"strconv"
	"syscall"
	"testing"
)

func TestTheUserBehindSudoGetsTheKubeconfig(t *testing.T) {
	uid := cmp.Or(os.Getuid(), 4321) // Only root can give a file away.
	t.Setenv("SUDO_UID", strconv.Itoa(uid))
	t.Setenv("SUDO_GID", strconv.Itoa(os.Getgid()))
	t.Chdir(t.TempDir())
	must(t, writeKubeconfig("edge", nil))
	for _, path := range []string{"edge", KubeconfigOf("edge")} {
		var stat syscall.Stat_t
		if err := syscall.Stat(path, &stat); err != nil || int(stat.Uid) != uid {
			t.Errorf("%s belongs to %d, want %d: %v", path, stat.Uid, uid, err)
		}
	}
}
