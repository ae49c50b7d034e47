package image

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const progressInterval = 200 * time.Millisecond

// Cache packs images into a folder, which processes may share, and serves them.
type Cache struct {
	dir string
	// run stands in for the revision of a source that has none, which is
	// therefore fetched once in each process.
	run      string
	patience patience

	mu   sync.Mutex
	jobs map[string]*job
	// held has, for each source, the entry that it last gave and the one
	// before, which a machine may still be reading.
	held map[string][]*entry
}

// job is one preparation, which lasts as long as somebody waits for it.
type job struct {
	waiters     int
	cancel      context.CancelFunc
	done, total atomic.Int64

	finished chan struct{}
	packed   Packed
	err      error
}

// NewCache returns a Cache that keeps its files in a subfolder of cacheDir.
func NewCache(cacheDir string) *Cache {
	return &Cache{dir: filepath.Join(cacheDir, "packed"), run: rand.Text(), jobs: map[string]*job{}, held: map[string][]*entry{}}
}

// Prepare returns the packed form of the image at source, packing it unless
// the cache has it and the source is unchanged. If the source can no longer be
// opened, it returns what it last did. Concurrent calls share the work.
// progress, which may be nil, is called from the caller's goroutine.
// Only an oci:// source needs an opener.
func (c *Cache) Prepare(ctx context.Context, opener Opener, source string, progress func(done, total int64)) (Packed, error) {
	// Each caller asks the registry itself, so that none gains or suffers by another's login.
	where, err := opener.locate(ctx, source)
	if err != nil {
		if last := c.latest(where.key()); last != nil && last.inPlace() && errors.As(err, new(*net.OpError)) {
			return last.Packed, nil
		}
		return Packed{}, sourceError(source, err)
	}
	task := source + where.blob.SHA256
	j := c.join(ctx, task, where)
	defer c.leave(task, j)
	report := func(done, total int64) {
		if progress != nil && total > 0 {
			progress(done, max(done, total))
		}
	}
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			report(j.done.Load(), j.total.Load())
		case <-ctx.Done():
			return Packed{}, sourceError(source, context.Cause(ctx))
		case <-j.finished:
			if j.err != nil {
				return Packed{}, sourceError(source, j.err)
			}
			report(j.packed.Size, j.packed.Size)
			return j.packed, nil
		}
	}
}

func (c *Cache) join(ctx context.Context, task string, where location) *job {
	c.mu.Lock()
	defer c.mu.Unlock()
	j := c.jobs[task]
	if j == nil {
		j = &job{finished: make(chan struct{})}
		ctx, j.cancel = context.WithCancel(context.WithoutCancel(ctx))
		c.jobs[task] = j
		go func() {
			defer close(j.finished)
			j.packed, j.err = c.prepare(ctx, where, func(done, total int64) {
				j.done.Store(done)
				j.total.Store(total)
			})
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.jobs[task] == j {
				delete(c.jobs, task)
			}
		}()
	}
	j.waiters++
	return j
}

// leave ends the job after its last waiter, and waits for it to tidy up.
func (c *Cache) leave(task string, j *job) {
	c.mu.Lock()
	j.waiters--
	last := j.waiters == 0
	if last && c.jobs[task] == j {
		delete(c.jobs, task)
	}
	c.mu.Unlock()
	if last {
		j.cancel()
		<-j.finished
	}
}

// ServeHTTP serves the images that this Cache has prepared, each at its Name.
func (c *Cache) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
		return
	}
	e := c.find(strings.TrimPrefix(r.URL.Path, "/"))
	if e == nil {
		http.NotFound(w, r)
		return
	}
	// A file of its own lets the kernel send it without a copy.
	file, err := os.Open(e.Path)
	if err != nil {
		http.Error(w, "the image has been removed from the cache", http.StatusGone)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("ETag", `"`+e.IndexDigest+`"`)
	http.ServeContent(w, r, "", time.Time{}, file)
}

// find returns the held entry of that name, or nil.
func (c *Cache) find(name string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entries := range c.held {
		for _, e := range entries {
			if e.Name == name {
				return e
			}
		}
	}
	return nil
}
