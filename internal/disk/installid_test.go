package disk

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func tableAt(t *testing.T, path string) []Partition {
	t.Helper()
	table, err := TableOf(path)
	must(t, err)
	return table.Partitions
}

func wantID(t *testing.T, path, want string) {
	t.Helper()
	if got, err := ReadInstallID(path); got != want || err != nil {
		t.Errorf("the disk has the id %q, %v; want %q", got, err, want)
	}
}

func TestAnIDReplacesTheOneThatAnImageBrought(t *testing.T) {
	t.Parallel()
	blank := partitioned(t)
	path := sparseFile(t, 8*mib, Extent{0, blank}, Extent{128 << 10, []byte(installIDPrefix + "brought")})
	wantID(t, path, "brought")
	for _, id := range []string{"the first and longer/1", "second/1"} {
		must(t, WriteInstallID(path, tableAt(t, path), id))
		wantID(t, path, id)
	}
	if verdict := run(t, "sgdisk", "--verify", path); !strings.Contains(verdict, "No problems found") {
		t.Error(verdict)
	}
	must(t, ClearInstallID(path, tableAt(t, path)))
	if !bytes.Equal(content(t, path), blank) {
		t.Error("the disk is not as it was before it had an id")
	}
}

func TestOnlyADiskWithATableHoldsAnInstall(t *testing.T) {
	t.Parallel()
	path := sparseFile(t, 8*mib, Extent{0, partitioned(t)})
	must(t, WriteInstallID(path, tableAt(t, path), "id"))
	marked := Extent{0, content(t, path)}
	wantID(t, sparseFile(t, 8*mib, marked, Extent{512, []byte("damaged")}), "id")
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
			path := sparseFile(t, 8*mib, Extent{0, partitioned(t, test.sgdisk...)}, test.data)
			before := content(t, path)
			must(t, ClearInstallID(path, tableAt(t, path)))
			if err := WriteInstallID(path, tableAt(t, path), "id"); !errors.Is(err, ErrNoRoomForID) || !bytes.Equal(content(t, path), before) {
				t.Errorf("got %v, want no room and no change", err)
			}
			wantID(t, path, "")
		})
	}
}
