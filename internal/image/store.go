package image

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

const (
	entrySuffix = ".ingot"
	// spareEntries is how many images that no process uses stay in the cache.
	spareEntries = 3
)

// entry is a checked file of the cache. Its shared lock keeps prune, in this
// process or another, from removing it.
type entry struct {
	Packed
	lock *os.File
}

// key identifies a location without giving away its credentials.
func (l location) key() string {
	name := cmp.Or(l.reference, l.path)
	if l.url != nil {
		u := *l.url
		u.User = nil
		name = u.String()
	}
	return shortHash(name)
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:10])
}

func (c *Cache) entryName(where location, rev revision) string {
	key := "oci" // a layer is the same under any name
	if where.reference == "" {
		key = where.key()
	}
	return key + "-" + shortHash(fmt.Sprintln(formatVersion, rev.size, cmp.Or(rev.tag, c.run))) + entrySuffix
}

func (c *Cache) prepare(ctx context.Context, where location, progress func(done, total int64)) (Packed, error) {
	key := where.key()
	// A signed URL may refuse HEAD; the GET below then tells the revision.
	peeked, peekErr := where.peek(ctx, c.patience)
	cached := func() (Packed, error) {
		if peekErr != nil {
			return Packed{}, peekErr
		}
		return c.hold(ctx, key, c.entryName(where, peeked))
	}
	if packed, err := cached(); err == nil {
		return packed, nil
	}

	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return Packed{}, err
	}
	// One lock for the folder also bounds the memory that packing takes.
	lock := flock.New(filepath.Join(c.dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return Packed{}, fmt.Errorf("lock the cache %s: %w", c.dir, err)
	}
	defer lock.Close()
	// Whoever had the lock may have packed it.
	if packed, err := cached(); err == nil {
		return packed, nil
	}

	from, err := where.open(ctx, c.patience)
	if err != nil {
		// A signed URL can expire, or a server go away, before a machine is powered on.
		if last := c.latest(key); last != nil && last.inPlace() {
			return last.Packed, nil
		}
		return Packed{}, err
	}
	name := c.entryName(where, from.revision)
	if packed, err := c.hold(ctx, key, name); err == nil {
		return packed, from.Close()
	}
	r, err := newReader(ctx, from, readOptions{scratchDir: c.dir})
	if err != nil {
		return Packed{}, err
	}
	defer r.close()
	c.prune(key)
	if _, err := r.pack(ctx, filepath.Join(c.dir, name), progress); err != nil {
		return Packed{}, err
	}
	if from.file != nil {
		if info, err := from.file.Stat(); err != nil || fileRevision(info) != from.revision {
			return Packed{}, errors.Join(errors.New("it changed while it was being packed: try again once it is complete"), os.Remove(filepath.Join(c.dir, name)))
		}
	}
	return c.hold(ctx, key, name)
}

// latest returns the entry that this Cache last gave for a source, or nil.
func (c *Cache) latest(key string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := c.held[key]; len(held) > 0 {
		return held[0]
	}
	return nil
}

// hold makes an entry ready to be served, if it is there and sound.
func (c *Cache) hold(ctx context.Context, key, name string) (Packed, error) {
	e := c.latest(key)
	if e == nil || e.Name != name || !e.inPlace() {
		var err error
		if e, err = openEntry(ctx, filepath.Join(c.dir, name)); err != nil {
			return Packed{}, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	held := []*entry{e}
	for _, other := range c.held[key] {
		if other.Name != name && len(held) < 2 {
			held = append(held, other)
		} else if other != e {
			other.lock.Close()
		}
	}
	c.held[key] = held
	return e.Packed, nil
}

// inPlace is false once somebody has emptied the cache.
func (e *entry) inPlace() bool {
	opened, openedErr := e.lock.Stat()
	named, namedErr := os.Stat(e.Path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}

func openEntry(ctx context.Context, path string) (_ *entry, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	if err := unix.Flock(int(file.Fd()), unix.LOCK_SH); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	// A damaged entry would fail on every machine until somebody removed it.
	content := bufio.NewReader(&servedReader{ctx: ctx, from: file})
	x, err := readIndex(content)
	if err != nil {
		return nil, err
	}
	stored := make([]byte, maxStoredSize)
	for _, c := range x.chunks {
		if _, err := io.ReadFull(content, stored[:c.Stored]); err != nil {
			return nil, err
		}
		if err := x.checkChunk(c, stored[:c.Stored]); err != nil {
			return nil, err
		}
	}
	// The time is that of the last use. This also fails if prune came before our lock.
	if err := os.Chtimes(path, time.Time{}, time.Now()); err != nil {
		return nil, err
	}
	return &entry{x.describe(path), file}, nil
}

// prune makes room for a new revision of the source key. It removes what killed
// processes left and, of the entries that nobody holds, that source's and all
// but the most recently used. The caller has the folder's lock. What cannot be
// removed costs only space, so nothing here is an error.
func (c *Cache) prune(key string) {
	listing, _ := os.ReadDir(c.dir)
	var entries []fs.FileInfo
	for _, item := range listing {
		if strings.HasSuffix(item.Name(), partialSuffix) {
			os.Remove(filepath.Join(c.dir, item.Name()))
		} else if info, err := item.Info(); err == nil && strings.HasSuffix(item.Name(), entrySuffix) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	spared := 0
	for _, info := range entries {
		file, err := os.Open(filepath.Join(c.dir, info.Name()))
		if err != nil {
			continue
		}
		if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			if spared < spareEntries && !strings.HasPrefix(info.Name(), key) {
				spared++
			} else {
				os.Remove(file.Name())
			}
		}
		file.Close()
	}
}
