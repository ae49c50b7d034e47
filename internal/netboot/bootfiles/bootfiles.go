// Package bootfiles finds HookOS and the loaders for an architecture: ready made
// in Ingot's installation, or else built from the agent that lies beside ingot.
package bootfiles

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"github.com/ingot/ingot/hookos"
	"github.com/ingot/ingot/internal/base/arch"
)

// Source is an installation of Ingot, or a folder that `make build` has filled.
type Source struct {
	// Agent is the path of the ingot-agent beside ingot. All else is found from there.
	Agent    string
	CacheDir string
}

// Installed returns the folder in which the installation keeps HookOS, or "" if it has none.
func (s Source) Installed() string {
	dir := filepath.Join(filepath.Dir(s.Agent), "..", "share", "ingot", "hookos")
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return ""
	}
	return dir
}

// options takes another architecture's agent from where `go install` leaves it.
func (s Source) options(a arch.Arch) hookos.Options {
	options := hookos.Options{Arch: a, Agent: s.Agent, CacheDir: s.CacheDir}
	if a != arch.Host {
		options.Agent = filepath.Join(filepath.Dir(s.Agent), "linux_"+a.String(), filepath.Base(s.Agent))
	}
	return options
}

// Has tells whether Ensure has nothing to build.
func (s Source) Has(a arch.Arch) bool {
	if s.Installed() != "" {
		return s.Check(a) == nil
	}
	return hookos.Cached(s.options(a))
}

// Check returns what would stop Ensure, as far as that can be told without the network.
func (s Source) Check(a arch.Arch) error {
	dir := s.Installed()
	if dir == "" {
		return hookos.Check(s.options(a))
	}
	for _, name := range hookos.Files(a) {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("the installed HookOS is not whole for %s: %w; install Ingot again, or run `ingot hookos build --arch %s -o %s`",
				a.Name(), err, a, dir)
		}
	}
	return nil
}

// Plan splits the architectures that machines are listed with into those to
// ready first, of which there is at least one, and those that cannot be had.
func (s Source) Plan(listed []arch.Arch) (first, lacking []arch.Arch) {
	for _, a := range listed {
		if s.Check(a) == nil {
			first = append(first, a)
		} else {
			lacking = append(lacking, a)
		}
	}
	switch {
	case len(first) > 0:
		return first, lacking
	case slices.Contains(listed, arch.ARM64):
		return listed, nil
	default:
		// A row that names no architecture is listed as amd64, though it may well be of this host's.
		return []arch.Arch{arch.Host}, slices.DeleteFunc(lacking, func(a arch.Arch) bool { return a == arch.Host })
	}
}

// Ensure returns a folder that holds hookos.Files. say hears of each step of a
// build, and log may be nil. An installation that has HookOS builds nothing.
func (s Source) Ensure(ctx context.Context, a arch.Arch, say func(string), log *zap.Logger) (dir string, err error) {
	if dir := s.Installed(); dir != "" {
		return dir, s.Check(a)
	}
	return s.build(ctx, a, say, log)
}

// Export is Ensure, except that it builds what an installation lacks.
func (s Source) Export(ctx context.Context, a arch.Arch, say func(string)) (dir string, err error) {
	if dir := s.Installed(); dir != "" && s.Check(a) == nil {
		return dir, nil
	}
	return s.build(ctx, a, say, nil)
}

func (s Source) build(ctx context.Context, a arch.Arch, say func(string), log *zap.Logger) (dir string, err error) {
	options := s.options(a)
	options.Log, options.Progress = log, func(step string) { say(fmt.Sprintf("HookOS for %s: %s", a.Name(), step)) }
	return hookos.Ensure(ctx, options)
}
