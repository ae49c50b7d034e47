package debian

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestRequireNamesEverythingMissing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "firmware.fd")
	err := Require(
		Program{Name: "sh", Package: "dash"},
		Program{Name: "absent-copy", Package: "tools"},
		Program{Name: "absent-format", Package: "tools"},
		Program{Name: "absent-copy", Package: "tools"},
		Program{Name: file, Package: "firmware"},
	)
	want := "this machine lacks absent-copy, absent-format, " + file + "; install with: sudo apt-get install firmware tools"
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestRequireLooksInSbin(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if err := Require(Program{Name: "ldconfig", Package: "libc-bin"}); err != nil {
		t.Error(err)
	}
}

func TestMmdebstrapNamesNoMirror(t *testing.T) {
	args := Stable().Mmdebstrap(t.Context(), "root.tar", "--variant=apt").Args
	got, want := args[len(args)-3:], []string{"--variant=apt", Suite, "root.tar"}
	if !slices.Equal(got, want) {
		t.Errorf("arguments end with %q, want %q", got, want)
	}
}
