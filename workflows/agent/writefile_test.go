package agent

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

func wantFailure(t *testing.T, result protocol.Result, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !result.Failed || !strings.Contains(result.Message, want) {
			t.Errorf("got %+v, want a failure with %q", result, want)
		}
	}
}

// These actions have neither a host nor a server, so they fail before they need one.
func TestAllFaultsInAnActionsVariablesAreNamedAtOnce(t *testing.T) {
	type env = map[string]string
	for _, test := range []struct {
		action protocol.Action
		want   []string
	}{
		{
			protocol.Action{Image: "writefile", Environment: env{"DEST_PATH": "etc/x", "MODE": "0999", "CONTENTS": "a", "HEGEL_URLS": "b", "STATIC_NETPLAN": "maybe"}},
			[]string{"DEST_DISK is not set", "DIRMODE is not set", `MODE is "0999"`, "absolute path", "CONTENTS and HEGEL_URLS are both", `STATIC_NETPLAN is "maybe"`},
		},
		{protocol.Action{Image: "archive2disk"}, []string{"ARCHIVE_URL is not set", "TARFILE_CHECKSUM is not set"}},
		{protocol.Action{Image: "cexec"}, []string{"CMD_LINE is not set", "HookOS has no shell"}},
		{protocol.Action{Image: "waitdaemon", Environment: env{"WAIT_SECONDS": "-1", "PULL_IMAGE": "y"}}, []string{"IMAGE is not set", "WAIT_SECONDS is", "PULL_IMAGE is"}},
		{protocol.Action{Image: "tool", Volumes: []string{"a:b"}, Pid: "container:x"}, []string{`volume "a:b"`, "write host"}},
	} {
		wantFailure(t, (&actions{log: zap.NewNop(), console: zap.NewNop()}).run(t.Context(), test.action), test.want...)
	}
}

func TestAFileGetsItsModeUnlessItHasOne(t *testing.T) {
	root := t.TempDir()
	if err := os.Symlink("/real", filepath.Join(root, "link")); err != nil {
		t.Fatal(err)
	}
	order := fileOrder{Path: "/link/new/file", UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), Mode: 0o666, DirMode: 0o1770}
	for _, contents := range []string{"the first", "second"} {
		if err := order.write(root, []byte(contents)); err != nil {
			t.Fatal(err)
		}
		order.Mode = 0o600
	}
	for name, want := range map[string]string{"real": "dtrwxrwx---", "real/new": "dtrwxrwx---", "real/new/file": "-rw-rw-rw-"} {
		if info, err := os.Stat(filepath.Join(root, name)); err != nil || info.Mode().String() != want {
			t.Errorf("%s: got %v, %v, want %s", name, info, err, want)
		}
	}
	if got, err := os.ReadFile(filepath.Join(root, "real/new/file")); string(got) != "second" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestACommandLineIsCutOnlyWithoutAnInterpreter(t *testing.T) {
	for interpreter, want := range map[string][][]string{"": {{"a", "'b", "c'"}, {"d"}}, "/bin/sh -c": {{"/bin/sh", "-c", "a 'b c'; d;"}}} {
		if got := commandsOf(interpreter, "a 'b c'; d;"); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %q", interpreter, got)
		}
	}
}
