package stack

import (
	"os"

	"github.com/ingot/ingot/hookos"
	"github.com/ingot/ingot/internal/debian"
	"github.com/ingot/ingot/internal/finding"
	"github.com/ingot/ingot/internal/preflight"
	"github.com/ingot/ingot/internal/registry"
)

// Room in bytes for the store, which etcd allocates ahead, and for building
// HookOS and packing an image.
const (
	stateRoom = 256 << 20
	cacheRoom = 2 << 30
)

// Host is what the user's installation and flags supply, whatever the job.
type Host struct {
	// Agent is the path of ingot-agent.
	Agent, CacheDir string
	// IPXEDir may hold loaders to use instead of the stock ones.
	IPXEDir string
	// Registries says how to reach the images that are in OCI registries.
	Registries registry.Config
	Debug      bool
}

// Check finds what would stop a Stack whose state is under stateParent.
func (h Host) Check(stateParent string) finding.List {
	findings := preflight.DiskSpace(stateParent, stateRoom)
	cacheFindings := preflight.DiskSpace(h.CacheDir, cacheRoom)
	if hookos.Cached(hookos.Options{Agent: h.Agent, CacheDir: h.CacheDir}) {
		// The image may be packed already too.
		findings.Add(cacheFindings.AsWarnings()...)
	} else {
		findings.Add(cacheFindings...)
		if err := debian.Require(debian.BootstrapPrograms()...); err != nil {
			findings.Add(finding.Place{Field: "HookOS"}.Error("it has yet to be built, and cannot be", err.Error()))
		}
	}
	if h.IPXEDir != "" {
		if _, err := os.ReadDir(h.IPXEDir); err != nil {
			findings.Add(finding.Place{Field: "--ipxe-dir", Value: h.IPXEDir}.Error(err.Error(), "name a folder that holds iPXE loaders"))
		}
	}
	return findings
}
