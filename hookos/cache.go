package hookos

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/hookos/internal/base"
	"github.com/ingot/ingot/internal/base/arch"
)

const (
	// bootFormat changes when addAgent makes something else of the same input.
	bootFormat = 1
	lockRetry  = 100 * time.Millisecond
)

// cache is a folder of entries, each a folder of base.Files. A debian entry
// lacks the agent; a boot entry has it.
// Each architecture has its own, so that neither waits for the other or prunes it.
type cache struct {
	dir  string
	arch arch.Arch
}

func newCache(cacheDir string, a arch.Arch) cache {
	return cache{filepath.Join(cacheDir, "hookos-"+a.String()), a}
}

func (c cache) debianEntry() string {
	return filepath.Join(c.dir, "debian-"+digest([]byte(base.Recipe(c.arch))))
}

func (c cache) bootEntry(agent []byte) string {
	return filepath.Join(c.dir, fmt.Sprintf("boot%d-%s-%s", bootFormat, digest([]byte(base.Recipe(c.arch))), digest(agent)))
}

func digest(content []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(content)) }

func complete(entry string, a arch.Arch) bool {
	for _, name := range base.Files(a) {
		if info, err := os.Stat(filepath.Join(entry, name)); err != nil || info.Size() == 0 {
			return false
		}
	}
	return true
}

// lock gives the caller the sole right to fill and prune. It calls waiting if
// another has it.
func (c cache) lock(ctx context.Context, waiting func()) (unlock func() error, err error) {
	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return nil, fmt.Errorf("%w; set XDG_CACHE_HOME to a folder that you can write to", err)
	}
	lock := flock.New(filepath.Join(c.dir, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		waiting()
		_, err = lock.TryLockContext(ctx, lockRetry)
	}
	return lock.Unlock, err
}

// fill makes entry with build, unless it is there. However the process or the
// machine stops, the entry is whole or absent.
func (c cache) fill(entry string, build func(dir string) error) error {
	if complete(entry, c.arch) {
		return nil
	}
	draft, err := os.MkdirTemp(c.dir, "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := build(draft); err != nil {
		return err
	}
	for _, name := range base.Files(c.arch) {
		if err := syncFile(filepath.Join(draft, name)); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(entry); err != nil {
		return err
	}
	return os.Rename(draft, entry)
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// hold keeps entry from being pruned for as long as this process lives, since a
// server may hand out its files for months. The descriptor is a bare one because
// the garbage collector would close an os.File.
func hold(entry string) error {
	fd, err := unix.Open(entry, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		err = unix.Flock(fd, unix.LOCK_SH)
	}
	if err != nil {
		return fmt.Errorf("locking %s: %w", entry, err)
	}
	return nil
}

// prune removes every entry and abandoned draft, except keep and those that a
// process holds.
func (c cache) prune(keep string) error {
	entries, err := os.ReadDir(c.dir)
	for _, entry := range entries {
		if path := filepath.Join(c.dir, entry.Name()); entry.IsDir() && path != keep {
			err = errors.Join(err, removeUnlessHeld(path))
		}
	}
	return err
}

func removeUnlessHeld(entry string) error {
	lock := flock.New(entry, flock.SetFlag(os.O_RDONLY))
	if free, err := lock.TryLock(); !free {
		return err
	}
	return errors.Join(os.RemoveAll(entry), lock.Unlock())
}
