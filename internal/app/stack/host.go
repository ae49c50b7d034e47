package stack

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
	"github.com/ingot/ingot/internal/netboot/bootfiles"
)

// Room in bytes for the store, which etcd allocates ahead, and for building
// HookOS and packing an image.
const (
	stateRoom = 256 << 20
	cacheRoom = 2 << 30
)

// Host is what the user's installation and flags supply, whatever the job.
type Host struct {
	// Agent is the path of the ingot-agent beside ingot.
	Agent, CacheDir string
	// IPXEDir may hold loaders to use instead of the stock ones.
	IPXEDir string
	// Registries says how to reach the images that are in OCI registries.
	Registries registry.Config
	Debug      bool
}

// BootFiles returns where HookOS comes from.
func (h Host) BootFiles() bootfiles.Source {
	return bootfiles.Source{Agent: h.Agent, CacheDir: h.CacheDir}
}

func (h Host) nodeProgram(a arch.Arch) (string, error) {
	return nodeprogram.Find(filepath.Dir(h.Agent), a)
}

// Check finds what would stop a Stack whose state is under stateParent, and that serves machines.
func (h Host) Check(stateParent string, machines ...hardware.Machine) finding.List {
	findings := preflight.DiskSpace(stateParent, stateRoom)
	cacheFindings := preflight.DiskSpace(h.CacheDir, cacheRoom)
	source := h.BootFiles()
	first, lacking := source.Plan(listedArchs(machines))
	if !slices.ContainsFunc(first, func(a arch.Arch) bool { return !source.Has(a) }) {
		// The image may be packed already too.
		findings.Add(cacheFindings.AsWarnings()...)
	} else {
		findings.Add(cacheFindings...)
	}
	for _, a := range slices.Concat(first, lacking) {
		err := source.Check(a)
		switch place := (finding.Place{Field: "HookOS"}); {
		case err == nil:
		case slices.Contains(first, a):
			findings.Add(place.Error("it has yet to be built, and cannot be", err.Error()))
		default:
			findings.Add(place.Warning(fmt.Sprintf("it cannot be built for %s, so those machines cannot netboot", a.Name()), err.Error()))
		}
	}
	if h.IPXEDir != "" {
		if _, err := os.ReadDir(h.IPXEDir); err != nil {
			findings.Add(finding.Place{Field: "--ipxe-dir", Value: h.IPXEDir}.Error(err.Error(), "name a folder that holds iPXE loaders"))
		}
	}
	return findings
}

func listedArchs(machines []hardware.Machine) (listed []arch.Arch) {
	for _, a := range arch.All() {
		if slices.ContainsFunc(machines, func(m hardware.Machine) bool { return m.Arch == a.Kernel() }) {
			listed = append(listed, a)
		}
	}
	return listed
}

// builtFolders hold the cloud image that the Cluster's controller fetches, and the Kubernetes layers that it builds.
func (h Host) builtFolders() []string {
	return []string{filepath.Join(h.CacheDir, "cloud"), filepath.Join(h.CacheDir, "nodeimage")}
}
