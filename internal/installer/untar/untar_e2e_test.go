//go:build e2e

package untar

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOwnersDevicesAndCapabilitiesComeBack(t *testing.T) {
	const attribute, netRaw = "security.capability", "\x01\x00\x00\x02\x00\x20\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	source, root := t.TempDir(), t.TempDir()
	shell(t, source, "touch ping; chown 12:34 ping; chmod 6755 ping; mknod null c 1 3; ln -s ping link; chown -h 56:78 link")
	must(t, unix.Setxattr(filepath.Join(source, "ping"), attribute, []byte(netRaw), 0))
	must(t, Unpack(strings.NewReader(shell(t, source, "tar --xattrs --xattrs-include='*' -c .")), root, "/"))
	const script = describe + "; stat -c %t:%T null"
	if got, want := shell(t, root, script), shell(t, source, script); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	got := make([]byte, len(netRaw))
	if _, err := unix.Getxattr(filepath.Join(root, "ping"), attribute, got); err != nil || string(got) != netRaw {
		t.Errorf("got the capabilities %q, %v", got, err)
	}
}
