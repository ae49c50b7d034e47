package kmod

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// Loader loads modules into the running kernel. It is safe for concurrent use.
type Loader struct {
	index  *Index
	insert func(file string) error

	mu    sync.Mutex
	loads map[string]func() error
}

// NewLoader returns a Loader for the modules in Dir.
func NewLoader() (*Loader, error) {
	index, err := ReadIndex(os.DirFS(Dir))
	if err != nil {
		return nil, err
	}
	return &Loader{index: index, insert: insert, loads: map[string]func() error{}}, nil
}

// Match is Index.Match.
func (l *Loader) Match(request string) []string { return l.index.Match(request) }

// Load loads the modules that request stands for, if any, and all that they
// need. One failure does not stop the rest: a soft dependency may be missed,
// and a device may have several drivers.
func (l *Loader) Load(request string) error {
	var faults []error
	for _, file := range l.index.Order(request) {
		if err := l.once(file)(); err != nil {
			faults = append(faults, fmt.Errorf("loading the kernel module %s: %w", Name(file), err))
		}
	}
	return errors.Join(faults...)
}

func (l *Loader) once(file string) func() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.loads[file] == nil {
		l.loads[file] = sync.OnceValue(func() error { return l.insert(file) })
	}
	return l.loads[file]
}

func insert(file string) error {
	module, err := os.Open(filepath.Join(Dir, file))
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
