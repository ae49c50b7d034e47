package kmod

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// fetchingMachine carries a NIC's driver and a checksum, and has to fetch the rest. Each module holds its own name.
type fetchingMachine struct {
	*testing.T
	dir      string
	bundle   Bundle
	inserted []string
}

func newFetchingMachine(t *testing.T) *fetchingMachine {
	m := &fetchingMachine{T: t, dir: t.TempDir()}
	crc := Module{Path: "kernel/crc.ko.xz", Aliases: []string{"crypto-crc"}}
	files := IndexFiles([]Module{
		crc, {Path: "kernel/nic.ko.xz"}, {Path: "kernel/ufs/ufs.ko.xz", Aliases: []string{"pci:ufs*"}},
	})
	for name, content := range IndexFiles([]Module{
		crc, {Path: "kernel/fast_crc.ko.xz", Aliases: []string{"crypto-crc"}}, {Path: "kernel/md/md.ko.xz"},
		{Path: "kernel/md/raid5.ko.xz", Depends: []string{"md", "crc"}, Aliases: []string{"md-level-5"}},
	}) {
		files[filepath.Join(ExtrasDir, name)] = content
	}
	for _, file := range []string{"kernel/fast_crc.ko.xz", "kernel/md/md.ko.xz", "kernel/md/raid5.ko.xz", "kernel/ufs/ufs.ko.xz"} {
		m.bundle.Add(file, []byte(Name(file)))
	}
	files[crc.Path], files["kernel/nic.ko.xz"], files[PlacesFile] = []byte("crc"), []byte("nic"), m.bundle.Places
	for name, content := range files {
		path := filepath.Join(m.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

func (m *fetchingMachine) loaderFor(url string) *Loader {
	loader, err := NewLoader(m.dir, url)
	if err != nil {
		m.Fatal(err)
	}
	loader.insert = func(path string) error {
		content, err := os.ReadFile(path)
		m.inserted = append(m.inserted, string(content))
		return err
	}
	return loader
}

func (m *fetchingMachine) loaderAt(handler http.HandlerFunc) *Loader {
	server := httptest.NewTLSServer(handler)
	m.Cleanup(server.Close)
	return m.loaderFor(server.URL)
}

func (m *fetchingMachine) wantLoaded(loader *Loader, request string, want ...string) {
	m.Helper()
	m.inserted = nil
	if err := loader.Load(m.Context(), request); err != nil || !slices.Equal(m.inserted, want) {
		m.Errorf("%s: got %q, %v, want %q", request, m.inserted, err, want)
	}
}

func withRanges(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

func withoutRanges(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }
}

func TestAModuleIsFetchedWithWhatItNeedsAndOnlyOnce(t *testing.T) {
	for _, serve := range []func([]byte) http.HandlerFunc{withRanges, withoutRanges} {
		m := newFetchingMachine(t)
		loader := m.loaderAt(serve(m.bundle.Content))
		m.wantLoaded(loader, "md-level-5", "md", "crc", "raid5")
		m.wantLoaded(loader, "pci:ufs4", "ufs")
		// The kernel's helper is another process.
		m.wantLoaded(m.loaderFor(""), "raid5", "md", "crc", "raid5")
	}
}

func TestWhatHookOSCarriesNeedsNoServer(t *testing.T) {
	m := newFetchingMachine(t)
	loader := m.loaderFor("")
	m.wantLoaded(loader, "nic", "nic")
	m.wantLoaded(loader, "crypto-crc", "crc")
	for request, want := range map[string]error{"md": errNoBundle, "absent": ErrNoModule} {
		if err := loader.Load(t.Context(), request); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", request, err, want)
		}
	}
}

func TestAModuleOfAnotherBuildIsNotLoaded(t *testing.T) {
	m := newFetchingMachine(t)
	for name, test := range map[string]struct {
		server http.HandlerFunc
		want   error
	}{
		"other content":        {withRanges(bytes.ToUpper(m.bundle.Content)), errMismatch},
		"short":                {withRanges([]byte("x")), errMismatch},
		"short, and no ranges": {withoutRanges([]byte("x")), errMismatch},
		"missing":              {http.NotFound, errRefused},
	} {
		if err := m.loaderAt(test.server).Load(t.Context(), "md"); !errors.Is(err, test.want) || len(m.inserted) > 0 {
			t.Errorf("%s: got %v and loaded %q, want %v", name, err, m.inserted, test.want)
		}
	}
}

func TestAServerThatIsAwayIsAskedAgain(t *testing.T) {
	m := newFetchingMachine(t)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var requests atomic.Int32
	loader := m.loaderAt(func(w http.ResponseWriter, r *http.Request) {
		giveUp()
		if requests.Add(1) <= 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		withRanges(m.bundle.Content)(w, r)
	})
	if err := loader.Load(ctx, "md"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the end of the wait", err)
	}
	m.wantLoaded(loader, "md", "md")
}

func FuzzParsePlaces(f *testing.F) {
	f.Add("kernel/md.ko.xz 0 2 ab\nbad -1 2 ab\n")
	f.Fuzz(func(t *testing.T, text string) {
		for file, p := range parsePlaces(text) {
			if file == "" || p.offset < 0 || p.size <= 0 {
				t.Errorf("%q is at %+v", file, p)
			}
		}
	})
}
