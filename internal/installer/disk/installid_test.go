package disk

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func wantID(t *testing.T, path, want string) {
	t.Helper()
	got, err := ReadInstallID(path)
	if err != nil || got.IsZero() != (want == "") || want != "" && !got.Is(want) {
		t.Errorf("the disk has the id %q, %v; want that of %q", got, err, want)
	}
}

func TestAnIDReplacesTheOneThatAnImageBrought(t *testing.T) {
	t.Parallel()
	path := sparseFile(t, 8*mib, Extent{0, partitioned(t)}, Extent{128 << 10, []byte(installIDPrefix + "brought/1")})
	wantID(t, path, "brought/1")
	for _, id := range []string{"the first and longer/1", "second/1", ""} {
		must(t, WriteInstallID(path, id))
		wantID(t, path, id)
		if verdict := run(t, "sgdisk", "--verify", path); !strings.Contains(verdict, "No problems found") {
			t.Error(verdict)
		}
	}
}

func TestAnIDIsOfOneTaskOfOneWorkflow(t *testing.T) {
	for other, want := range map[string]bool{"uid/1": true, "uid": true, "uid/2": false, "ui": false, "other/1": false, "": false} {
		if got := installID("uid/1").Is(other); got != want {
			t.Errorf("uid/1 is %q: got %t, want %t", other, got, want)
		}
	}
}

func TestWindowsKeepsTheGUIDThatItBootsBy(t *testing.T) {
	t.Parallel()
	image := partitioned(t, "-t", "1:0700")
	path := sparseFile(t, 8*mib, Extent{0, image})
	must(t, WriteInstallID(path, "id/1"))
	marked := Extent{0, content(t, path)}
	if !bytes.Equal(marked.Data[:1024], image[:1024]) {
		t.Error("the table has changed")
	}
	wantID(t, sparseFile(t, 8*mib, marked, Extent{512, []byte("damaged")}), "id/1")
	wantID(t, sparseFile(t, 8*mib, marked, Extent{0, make([]byte, 1024)}), "")
	wantID(t, sparseFile(t, 100), "")
}

func TestAnIDNeverOverwritesTheImage(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		sgdisk []string
		data   Extent
	}{
		"a partition right after the table": {sgdisk: []string{"-a", "1", "-n", "2:34:2047"}, data: Extent{64 << 10, []byte(installIDPrefix + "in a file")}},
		"a loader in the gap":               {data: Extent{mib - 1, []byte{1}}},
		"the GPT's entries in the gap":      {sgdisk: []string{"-j", "2016"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := sparseFile(t, 8*mib, Extent{0, partitioned(t, append(test.sgdisk, "-t", "1:0700")...)}, test.data)
			before := content(t, path)
			if err := WriteInstallID(path, "id/1"); !errors.Is(err, ErrNoRoomForID) || !bytes.Equal(content(t, path), before) {
				t.Errorf("got %v, want no room and no change", err)
			}
			wantID(t, path, "")
		})
	}
}
