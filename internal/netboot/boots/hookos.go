package boots

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/netboot/signed"
)

const (
	// briefBuild is how long a request waits for HookOS, which is enough if it is cached.
	briefBuild = 3 * time.Second
	// rebuildPause keeps machines that retry from starting one failing download after another.
	rebuildPause = 30 * time.Second
)

var (
	errBuilding = errors.New("HookOS is being built")
	errNoHookOS = errors.New("there is no HookOS for its architecture")
)

// hookOS has the folder of each architecture's HookOS. It builds one only when
// asked for it, so that a site pays for no architecture that it lacks.
type hookOS struct {
	build   func(context.Context, arch.Arch) (dir string, err error)
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	builds map[arch.Arch]*build
}

// build may be read once done is closed.
type build struct {
	done  chan struct{}
	dir   string
	err   error
	ended time.Time
	// hasShim is looked up once, since every DHCP request of UEFI firmware asks for it.
	hasShim bool
}

func (b *build) finish(a arch.Arch, dir string, err error) {
	b.dir, b.err, b.ended = dir, err, time.Now()
	b.hasShim = err == nil && holds(dir, signed.Shim(a))
	close(b.done)
}

func newHookOS(config Config) *hookOS {
	h := &hookOS{build: config.BuildHookOS, builds: map[arch.Arch]*build{}}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	for _, a := range arch.All() {
		if _, err := os.Stat(filepath.Join(config.BootDir, stockKernel(a))); err == nil || h.build == nil {
			h.builds[a] = &build{done: make(chan struct{})}
			h.builds[a].finish(a, config.BootDir, nil)
		}
	}
	return h
}

// prepare returns the build for a, and starts it if there is none.
func (h *hookOS) prepare(a arch.Arch) *build {
	h.mu.Lock()
	defer h.mu.Unlock()
	if b := h.builds[a]; b != nil && (b.err == nil || time.Since(b.ended) < rebuildPause) {
		return b
	}
	b := &build{done: make(chan struct{}), err: h.ctx.Err()}
	if b.err != nil {
		close(b.done)
		return b
	}
	h.builds[a] = b
	h.running.Go(func() {
		dir, err := h.build(h.ctx, a)
		h.mu.Lock()
		defer h.mu.Unlock()
		b.finish(a, dir, err)
	})
	return b
}

// dir returns errBuilding while there is no answer yet.
func (h *hookOS) dir(a arch.Arch) (string, error) {
	b := h.prepare(a)
	select {
	case <-b.done:
		return b.dir, b.err
	case <-time.After(briefBuild):
		return "", errBuilding
	}
}

// signedDir returns "" unless there is a HookOS for a already, with the signed loaders.
func (h *hookOS) signedDir(a arch.Arch) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if b := h.builds[a]; b != nil && b.hasShim {
		return b.dir
	}
	return ""
}

// check tells whether the files can be served.
func (h *hookOS) check(a arch.Arch, names ...string) error {
	dir, err := h.dir(a)
	if errors.Is(err, errBuilding) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w: %w", errNoHookOS, err)
	}
	for _, name := range names {
		file, err := os.OpenInRoot(dir, name)
		if err != nil {
			return fmt.Errorf("this host's HookOS has no %q: serve one that has, and name its URL in hookImagesURLPath or netboot.osie.baseURL", name)
		}
		file.Close()
	}
	return nil
}

// follow prepares each architecture that arrives. When ctx ends it stops the builds.
func (h *hookOS) follow(ctx context.Context, listed <-chan arch.Arch) error {
	for {
		select {
		case a := <-listed:
			h.prepare(a)
		case <-ctx.Done():
			h.mu.Lock()
			h.cancel()
			h.mu.Unlock()
			h.running.Wait()
			return nil
		}
	}
}
