// Package depot fetches archives and action images on the admin machine, keeps
// them, and serves them to machines.
package depot

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/image/supply"
)

// shelfLife is how long a file that nobody asks for stays.
const shelfLife = 30 * 24 * time.Hour

// contentName matches what rand.Text returns.
var contentName = regexp.MustCompile(`^[A-Z2-7]{26,}$`)

// Depot keeps its files in a folder, which processes may share.
type Depot struct {
	dir, baseURL string
	registries   registry.Config
	log          *zap.Logger
	// run stands in for the revision of a source that has none, which is
	// therefore fetched once in each process.
	run string

	mu sync.Mutex
	// checked has the files that this process found sound, by their names in dir.
	checked map[string]supply.File
}

// New returns a Depot under cacheDir, whose handler machines reach at baseURL.
func New(cacheDir, baseURL string, registries registry.Config, log *zap.Logger) *Depot {
	return &Depot{
		dir: filepath.Join(cacheDir, "supplies"), baseURL: baseURL, registries: registries, log: log,
		run: rand.Text(), checked: map[string]supply.File{},
	}
}

// record is what was last fetched from a source.
type record struct {
	Revision string `json:"revision"`
	Name     string `json:"name"`
	// Previous is the name of the revision before, which a machine may still be reading.
	Previous  string         `json:"previous"`
	Checksums []string       `json:"checksums"`
	Process   supply.Process `json:"process"`
}

// fetcher writes a source's content, unless that still has the revision in
// last. It brings last up to date.
type fetcher func(last *record, content io.Writer) error

// get fetches the source of that name if it has changed. With orKept, the last
// copy serves when the fetch fails.
func (d *Depot) get(ctx context.Context, source string, orKept bool, fetch fetcher) (supply.File, error) {
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return supply.File{}, err
	}
	stem := filepath.Join(d.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(source))))
	lock := flock.New(stem + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return supply.File{}, err
	}
	defer lock.Close()

	last, kept := d.recall(stem)
	fresh, err := d.refresh(stem, last, fetch)
	switch {
	case ctx.Err() != nil:
		return supply.File{}, ctx.Err()
	case err == nil:
		return d.offer(fresh)
	case last.Name == "" || !orKept:
		return supply.File{}, err
	}
	d.log.Warn("using the copy in the cache", zap.Error(err))
	return kept, nil
}

// recall returns zeros unless the cache has a sound copy.
func (d *Depot) recall(stem string) (record, supply.File) {
	var last record
	if text, err := os.ReadFile(stem + ".json"); err == nil && json.Unmarshal(text, &last) == nil {
		if file, err := d.offer(last); err == nil {
			return last, file
		}
	}
	return record{}, supply.File{}
}

func (d *Depot) refresh(stem string, last record, fetch fetcher) (record, error) {
	content, err := os.OpenFile(stem+".partial", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return record{}, err
	}
	defer os.Remove(content.Name())
	fresh := last
	if err := errors.Join(fetch(&fresh, content), content.Close()); err != nil || fresh.Revision == last.Revision {
		return last, err
	}
	file, err := measure(content.Name())
	if err != nil {
		return record{}, err
	}
	// The name is all that a reader must know, so it cannot be guessed.
	fresh.Name, fresh.Previous, fresh.Checksums = rand.Text(), last.Name, file.Checksums
	text, err := json.Marshal(fresh)
	if err != nil {
		return record{}, err
	}
	if err := errors.Join(os.Rename(content.Name(), filepath.Join(d.dir, fresh.Name)), os.WriteFile(stem+".json", text, 0o600)); err != nil {
		return record{}, err
	}
	d.remember(fresh, file)
	d.prune(last.Previous)
	return fresh, nil
}

// offer makes a kept file ready to be served, if it is there and sound.
func (d *Depot) offer(r record) (supply.File, error) {
	place := filepath.Join(d.dir, r.Name)
	// The time is that of the last use.
	if err := os.Chtimes(place, time.Time{}, time.Now()); err != nil {
		return supply.File{}, err
	}
	if file, found := d.find(r.Name); found {
		return file, nil
	}
	file, err := measure(place)
	if err != nil || !slices.Equal(file.Checksums, r.Checksums) {
		return supply.File{}, errors.Join(fmt.Errorf("%s is damaged", place), err)
	}
	return d.remember(r, file), nil
}

func (d *Depot) remember(r record, file supply.File) supply.File {
	file.URL, file.Process = d.baseURL+r.Name, r.Process
	d.mu.Lock()
	defer d.mu.Unlock()
	d.checked[r.Name] = file
	return file
}

func (d *Depot) find(name string) (supply.File, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	file, found := d.checked[name]
	return file, found
}

// Path returns where a file that d has given out lies on this machine.
func (d *Depot) Path(file supply.File) string { return filepath.Join(d.dir, path.Base(file.URL)) }

// prune removes one file, and all that have outlived their shelf life. What cannot be removed costs only space.
func (d *Depot) prune(outdated string) {
	listing, _ := os.ReadDir(d.dir)
	for _, item := range listing {
		info, err := item.Info()
		if err == nil && contentName.MatchString(item.Name()) && (item.Name() == outdated || time.Since(info.ModTime()) > shelfLife) {
			os.Remove(filepath.Join(d.dir, item.Name()))
		}
	}
}

func measure(place string) (file supply.File, err error) {
	content, err := os.Open(place)
	if err != nil {
		return file, err
	}
	defer content.Close()
	short, long := sha256.New(), sha512.New()
	for {
		chunk := sha256.New()
		n, err := io.Copy(io.MultiWriter(chunk, short, long), io.LimitReader(content, supply.ChunkSize))
		if err != nil || n == 0 {
			file.Checksums = []string{fmt.Sprintf("sha256:%x", short.Sum(nil)), fmt.Sprintf("sha512:%x", long.Sum(nil))}
			return file, err
		}
		file.Size += n
		file.Chunks = append(file.Chunks, chunk.Sum(nil))
	}
}

// ServeHTTP serves the files that any Depot with this folder has given out.
func (d *Depot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := path.Base(r.URL.Path)
	if !contentName.MatchString(name) {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeFile(w, r, filepath.Join(d.dir, name))
}
