// Package hookos builds HookOS, the in-memory OS that machines netboot into:
// Debian's kernel, drivers and firmware, with ingot-agent as the first process.
// The package guest is the half that runs on the machine.
package hookos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/ingot/ingot/hookos/internal/base"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/debian"
)

// Arch is an architecture, as in GOARCH: "amd64" or "arm64".
type Arch = arch.Arch

// Options says what to build, and where.
type Options struct {
	// Arch is that of the machines. Empty means amd64.
	Arch Arch
	// Agent is the path of an ingot-agent for Arch.
	Agent string
	// CacheDir is Ingot's cache folder. HookOS has a subfolder in it.
	CacheDir string
	// Progress, if set, hears of each step as it starts. A cached result has none.
	Progress func(step string)
	// Log may be nil.
	Log *zap.Logger
}

func (o Options) arch() Arch { return cmp.Or(o.Arch, arch.AMD64) }

// Files returns the names of what Ensure's folder holds: vmlinuz-x86_64,
// initramfs-x86_64, modules-x86_64 and licences-x86_64.txt, or the same for aarch64,
// the iPXE loaders undionly.kpxe, ipxe.efi, snponly.efi (x86-64) and ipxe-arm64.efi,
// and the loaders for Secure Boot and for an ISO.
func Files(a Arch) []string { return base.Files(a) }

// Ensure returns a folder in the cache that holds Files, building what is
// missing. Only the first build needs the network. The folder is not pruned
// while this process lives.
func Ensure(ctx context.Context, options Options) (dir string, err error) {
	dir, err = ensure(ctx, options)
	if err != nil {
		return "", fmt.Errorf("building HookOS: %w", err)
	}
	return dir, nil
}

// Cached reports whether Ensure has nothing to build.
func Cached(options Options) bool {
	a := options.arch()
	agent, err := readAgent(options.Agent, a)
	return err == nil && complete(newCache(options.CacheDir, a).bootEntry(agent), a)
}

// Check returns what would stop Ensure, as far as that can be told without the network.
func Check(options Options) error {
	a := options.arch()
	_, err := readAgent(options.Agent, a)
	if complete(newCache(options.CacheDir, a).debianEntry(), a) {
		return err
	}
	return errors.Join(err, debian.Require(debian.BootstrapPrograms()...))
}

func ensure(ctx context.Context, options Options) (string, error) {
	a, log := options.arch(), cmp.Or(options.Log, zap.NewNop())
	progress := options.Progress
	if progress == nil {
		progress = func(string) {}
	}
	agent, err := readAgent(options.Agent, a)
	if err != nil {
		return "", err
	}
	cache := newCache(options.CacheDir, a)
	unlock, err := cache.lock(ctx, func() { progress("waiting for another build of HookOS") })
	if err != nil {
		return "", err
	}
	defer func() { _ = unlock() }() // The lock ends with the process at the latest.

	debianDir, bootDir := cache.debianEntry(), cache.bootEntry(agent)
	if !complete(bootDir, a) {
		err := cache.fill(debianDir, func(dir string) error { return buildBase(ctx, a, dir, progress, log) })
		if err != nil {
			return "", err
		}
		progress("adding the agent to HookOS")
		if err := cache.fill(bootDir, func(dir string) error { return addAgent(a, debianDir, agent, dir) }); err != nil {
			return "", err
		}
	}
	if err := hold(bootDir); err != nil {
		return "", err
	}
	if err := cache.prune(debianDir); err != nil {
		log.Warn("could not remove old builds of HookOS", zap.Error(err))
	}
	return bootDir, nil
}

func buildBase(ctx context.Context, a Arch, dir string, progress func(string), log *zap.Logger) error {
	progress("fetching Debian's kernel, firmware and loaders (about 150 MB, once)")
	tree := filepath.Join(dir, "debian")
	if err := base.Fetch(ctx, a, tree, log); err != nil {
		return err
	}
	progress("choosing drivers and firmware")
	// os.Root keeps a link in a package from leading to one of this machine's files.
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := base.Assemble(ctx, a, root.FS(), dir); err != nil {
		return err
	}
	return os.RemoveAll(tree)
}
