package image

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

func counting(downloads *atomic.Int64, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			downloads.Add(1)
		}
		handler(w, r)
	}
}

func prepared(t *testing.T, c *Cache, source string) Packed {
	t.Helper()
	packed, err := c.Prepare(t.Context(), nil, source, nil)
	must(t, err)
	return packed
}

func wantServed(t *testing.T, c *Cache, packed Packed, want []byte) {
	t.Helper()
	server := httptest.NewServer(dropAfter(100_000, c.ServeHTTP))
	defer server.Close()
	dest := save(t, nil)
	must(t, install(t, server.URL+"/"+packed.Name, dest, WriteOptions{IndexDigest: packed.IndexDigest}))
	if !bytes.Equal(load(t, dest), want) || packed.Size != int64(len(want)) {
		t.Errorf("%+v is not the image", packed)
	}
}

// exit does to a Cache's locks what the end of its process would.
func exit(c *Cache) {
	for _, entries := range c.held {
		for _, e := range entries {
			e.lock.Close()
		}
	}
}

func wantFiles(t *testing.T, c *Cache, entries ...Packed) {
	t.Helper()
	want := []string{filepath.Join(c.dir, "lock")}
	for _, packed := range entries {
		want = append(want, packed.Path)
	}
	slices.Sort(want)
	if got, _ := filepath.Glob(filepath.Join(c.dir, "*")); !slices.Equal(got, want) {
		t.Errorf("the cache holds %v, want %v", got, want)
	}
}

func TestAHundredCallersCauseOneDownload(t *testing.T) {
	t.Parallel()
	var downloads atomic.Int64
	source, dir := serve(t, counting(&downloads, content(encode(t, gptImage(t), "zstd")))), t.TempDir()
	// Each stands for a process.
	caches := []*Cache{NewCache(dir), NewCache(dir), NewCache(dir)}
	results := make([]Packed, 100)
	var callers sync.WaitGroup
	for i := range results {
		callers.Go(func() {
			var err error
			if results[i], err = caches[i%3].Prepare(t.Context(), nil, source, nil); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	results = append(results, prepared(t, NewCache(dir), source))
	if results = slices.Compact(results); downloads.Load() != 1 || len(results) != 1 {
		t.Fatalf("got %d downloads and %v, want one of each", downloads.Load(), results)
	}
	for _, c := range caches {
		wantServed(t, c, results[0], gptImage(t))
	}
	for _, path := range []string{"/", "/lock", "/../packed/" + results[0].Name} {
		response := httptest.NewRecorder()
		if caches[0].ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil)); response.Code != http.StatusNotFound {
			t.Errorf("%s: got %d, want 404", path, response.Code)
		}
	}
}

func TestAHundredWritersCauseOneDownload(t *testing.T) {
	t.Parallel()
	var downloads atomic.Int64
	image, old := mbrImage(slices.Concat(noise(1, blockSize), make([]byte, 2*blockSize-512))), noise(2, 4*blockSize)
	source, c := serve(t, counting(&downloads, content(encode(t, image, "gzip")))), NewCache(t.TempDir())
	server := httptest.NewServer(c)
	defer server.Close()
	var writers errgroup.Group
	var disks []string
	for range 100 {
		disks = append(disks, save(t, old))
	}
	for _, dest := range disks {
		writers.Go(func() error {
			packed, err := c.Prepare(t.Context(), nil, source, nil)
			if err != nil {
				return err
			}
			return install(t, server.URL+"/"+packed.Name, dest, WriteOptions{IndexDigest: packed.IndexDigest})
		})
	}
	must(t, writers.Wait())
	if downloads.Load() != 1 {
		t.Errorf("got %d downloads, want 1", downloads.Load())
	}
	for _, dest := range disks {
		if !bytes.HasPrefix(load(t, dest), image) {
			t.Fatalf("%s does not hold the image", dest)
		}
	}
}

func TestOneCallerGivingUpSparesTheOthers(t *testing.T) {
	t.Parallel()
	image := mbrImage(noise(1, 512))
	asked, gaveUp := make(chan struct{}, 10), make(chan struct{})
	source := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-gaveUp
		content(image)(w, r)
	})
	c := NewCache(t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(gaveUp)
		if _, err := c.Prepare(ctx, nil, source, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want it cancelled", err)
		}
	}()
	<-asked
	where, err := locate(source)
	must(t, err)
	second := c.join(t.Context(), source, where)
	defer c.leave(source, second)
	cancel()
	<-second.finished
	must(t, second.err)
	wantServed(t, c, second.packed, image)
}

func TestAChangedSourceIsPackedAgain(t *testing.T) {
	t.Parallel()
	old, changed := mbrImage(noise(1, 512)), mbrImage(noise(2, 512))
	c, path := NewCache(t.TempDir()), save(t, old)
	first := prepared(t, c, path)
	info, err := os.Stat(path)
	must(t, err)
	// As `cp -p` would leave it: the same file, size and modification time.
	must(t, errors.Join(os.WriteFile(path, changed, 0o600), os.Chtimes(path, info.ModTime(), info.ModTime())))
	wantServed(t, c, prepared(t, c, path), changed)
	wantServed(t, c, first, old)

	for _, handler := range []func([]byte) http.HandlerFunc{content, unsized} {
		dir := t.TempDir()
		source := serve(t, inTurn(handler(old), handler(old), handler(changed)))
		earlier, later := NewCache(dir), NewCache(dir)
		wantServed(t, earlier, prepared(t, earlier, source), old)
		exit(earlier)
		packed := prepared(t, later, source)
		wantServed(t, later, packed, changed)
		wantFiles(t, later, packed)
	}
}

func TestAPreparedImageOutlivesItsURL(t *testing.T) {
	t.Parallel()
	image := mbrImage(noise(1, 512))
	// A signed URL refuses HEAD, and expires before somebody presses the power button.
	source := serve(t, inTurn(status(403), content(image), status(403)))
	dir := t.TempDir()
	c := NewCache(dir)
	prepared(t, c, source)
	wantServed(t, c, prepared(t, c, source), image)
	_, err := NewCache(dir).Prepare(t.Context(), nil, source, nil)
	wantError(t, err, "403")
}

func TestADamagedOrRemovedEntryIsReplaced(t *testing.T) {
	t.Parallel()
	dir, source := t.TempDir(), save(t, gptImage(t))
	packed := prepared(t, NewCache(dir), source)
	for _, damage := range []func(){
		func() { scribble(t, packed.Path, 20) },
		func() { scribble(t, packed.Path, 200_000) },
		func() { must(t, os.Truncate(packed.Path, 200_000)) },
	} {
		damage()
		c := NewCache(dir)
		wantServed(t, c, prepared(t, c, source), gptImage(t))
	}
	c := NewCache(dir)
	prepared(t, c, source)
	must(t, os.RemoveAll(dir))
	wantServed(t, c, prepared(t, c, source), gptImage(t))
}

func TestPackingRecoversFromAKill(t *testing.T) {
	t.Parallel()
	if source := os.Getenv("INGOT_TEST_SOURCE"); source != "" {
		prepared(t, NewCache(os.Getenv("INGOT_TEST_CACHE")), source)
		return
	}
	whole, halfway := content(gptImage(t)), make(chan struct{})
	source := serve(t, inTurn(whole, func(w http.ResponseWriter, r *http.Request) {
		whole(&dropping{w, 11 * mib, func() { close(halfway); <-r.Context().Done() }}, r)
	}, whole))
	dir := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "INGOT_TEST_SOURCE="+source, "INGOT_TEST_CACHE="+dir)
	must(t, child.Start())
	ended := make(chan error)
	go func() { ended <- child.Wait() }()
	select {
	case <-halfway:
		must(t, child.Process.Kill())
		<-ended
	case err := <-ended:
		t.Fatalf("the process ended by itself: %v", err)
	}
	c := NewCache(dir)
	// A later kill would have left this.
	must(t, os.WriteFile(filepath.Join(c.dir, ".half"+partialSuffix), nil, 0o600))
	packed := prepared(t, c, source)
	wantServed(t, c, packed, gptImage(t))
	wantFiles(t, c, packed)
}

func TestOnlyOldUnusedEntriesAreRemoved(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var entries []Packed
	running := NewCache(dir)
	defer exit(running)
	inUse := prepared(t, running, save(t, mbrImage(noise(0, 512))))
	for range spareEntries + 3 {
		c := NewCache(dir)
		entries = append(entries, prepared(t, c, save(t, mbrImage(noise(1, 512)))))
		exit(c)
	}
	wantFiles(t, running, append(entries[2:], inUse)...)
}

func TestAFailedPackLeavesTheOutputAlone(t *testing.T) {
	t.Parallel()
	zipped, output := encode(t, gptImage(t), "zstd"), save(t, []byte("earlier"))
	_, err := Pack(t.Context(), nil, save(t, zipped[:len(zipped)-1]), output, nil)
	wantError(t, err, "truncated")
	wantUntouched(t, output, []byte("earlier"))
	if files, _ := os.ReadDir(filepath.Dir(output)); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}
