package kmod

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/privatefile"
)

// ErrNoModule means that neither index has a module for a request.
var ErrNoModule = errors.New("HookOS has no such kernel module")

// Loader loads modules into the running kernel, and first fetches those that HookOS does not carry.
// It is safe for concurrent use.
type Loader struct {
	dir, bundleURL string
	index          *Index
	// extras is read at its first use, since most boots have none.
	extras func() (*Index, error)
	places map[string]place
	insert func(path string) error

	mu    sync.Mutex
	loads map[string]func() error
}

// NewLoader returns a Loader for the modules in dir, and for those in the Bundle at bundleURL.
func NewLoader(dir, bundleURL string) (*Loader, error) {
	index, indexErr := ReadIndex(os.DirFS(dir))
	places, placesErr := os.ReadFile(filepath.Join(dir, PlacesFile))
	if err := errors.Join(indexErr, placesErr); err != nil {
		return nil, err
	}
	return &Loader{
		dir: dir, bundleURL: bundleURL, index: index, places: parsePlaces(string(places)),
		extras: sync.OnceValues(func() (*Index, error) { return ReadIndex(os.DirFS(filepath.Join(dir, ExtrasDir))) }),
		insert: insert, loads: map[string]func() error{},
	}, nil
}

// Match is Index.Match. It leaves out the extras.
func (l *Loader) Match(request string) []string { return l.index.Match(request) }

// Load loads the modules that request stands for, and all that they need. It turns to
// the extras only if no other module will do, so that an install does not depend on them.
func (l *Loader) Load(ctx context.Context, request string) error {
	if files := l.index.Order(request); len(files) > 0 {
		return l.loadAll(ctx, files)
	}
	return l.LoadExtra(ctx, request)
}

// LoadExtra is Load among the extras alone.
func (l *Loader) LoadExtra(ctx context.Context, request string) error {
	extras, err := l.extras()
	if err != nil {
		return err
	}
	files := extras.Order(request)
	if len(files) == 0 {
		return fmt.Errorf("%w: %s", ErrNoModule, request)
	}
	return l.loadAll(ctx, files)
}

// loadAll goes on after a failure: a soft dependency may be missed, and a device may have several drivers.
func (l *Loader) loadAll(ctx context.Context, files []string) error {
	var faults []error
	for _, file := range files {
		// A failed fetch is not remembered, since the server may be back for the next request.
		err := l.obtain(ctx, file)
		if err == nil {
			err = l.once(file)()
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("loading the kernel module %s: %w", Name(file), err))
		}
	}
	return errors.Join(faults...)
}

// obtain puts a module of the bundle among the others, where the kernel's helper finds it too.
func (l *Loader) obtain(ctx context.Context, file string) error {
	path := filepath.Join(l.dir, file)
	place, isBundled := l.places[file]
	if _, err := os.Stat(path); err == nil || !isBundled {
		return nil
	}
	module, err := fetch(ctx, l.bundleURL, place)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// Another process may look for the file meanwhile, so it must appear whole.
	return privatefile.Write(path, module)
}

func (l *Loader) once(file string) func() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.loads[file] == nil {
		l.loads[file] = sync.OnceValue(func() error { return l.insert(filepath.Join(l.dir, file)) })
	}
	return l.loads[file]
}

func insert(path string) error {
	module, err := os.Open(path)
	if err != nil {
		return err
	}
	defer module.Close()
	for {
		err := unix.FinitModule(int(module.Fd()), "", unix.MODULE_INIT_COMPRESSED_FILE)
		switch {
		case errors.Is(err, unix.EINTR):
			// The Go runtime's signals interrupt a wait for another loader.
		case errors.Is(err, unix.EEXIST), errors.Is(err, unix.ENODEV):
			// ENODEV is a module's way to say that it is for other hardware.
			return nil
		default:
			return err
		}
	}
}
