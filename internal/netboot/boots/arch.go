package boots

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/ipxe"
)

// firmwareArchs lacks the firmware for which there is no HookOS.
var firmwareArchs = map[ipxe.Firmware]arch.Arch{
	ipxe.BIOS: arch.AMD64, ipxe.UEFIx86: arch.AMD64, ipxe.UEFIx64: arch.AMD64, ipxe.UEFIArm64: arch.ARM64,
}

// buildArchs is by iPXE's ${buildarch}. Its builds for BIOS may be 32-bit ones.
var buildArchs = map[string]arch.Arch{"i386": arch.AMD64, "x86_64": arch.AMD64, "arm64": arch.ARM64}

// otherBuildArchs returns the builds of iPXE that cannot start a kernel for a.
func otherBuildArchs(a arch.Arch) []string {
	if a == arch.ARM64 {
		return []string{"i386", "x86_64"}
	}
	return []string{"arm64"}
}

// sighting is what a listed machine's last requests have shown.
type sighting struct {
	arch arch.Arch
	// waits says that its last script only had it wait for HookOS.
	waits bool
	// isInLoader says that it has fetched a loader, and no script since.
	isInLoader bool
	// changedLoader says that it is the turn of its second choice of shim and iPXE.
	changedLoader bool
}

// sightings is only of listed machines, so strangers cannot fill it.
type sightings struct {
	mu    sync.Mutex
	byMAC map[string]sighting
}

func (s *sightings) of(m *machine) sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byMAC[string(m.nic.MAC)]
}

func (s *sightings) update(m *machine, change func(*sighting)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.byMAC[string(m.nic.MAC)]
	change(&seen)
	if s.byMAC == nil {
		s.byMAC = map[string]sighting{}
	}
	s.byMAC[string(m.nic.MAC)] = seen
}

// archOf believes the machine before its Hardware.
func (s *Services) archOf(m *machine) arch.Arch {
	return cmp.Or(s.sightings.of(m).arch, m.listedArch, arch.AMD64)
}

// noteArch takes a machine's own word for its architecture, if shown is not empty.
func (s *Services) noteArch(m *machine, shown arch.Arch, stage timeline.Stage) {
	if shown == "" || !m.mayNetboot {
		return
	}
	isNews := shown != s.archOf(m)
	if isNews {
		s.sightings.update(m, func(seen *sighting) { seen.arch = shown })
	}
	if isNews && m.listedArch != "" && shown != m.listedArch {
		s.warn(m, stage, fmt.Sprintf("its firmware is for %s, though it is listed as %s; Ingot goes by the firmware", shown.Name(), m.listedArch.Kernel()),
			fmt.Sprintf("Write %s in the column arch of hardware.csv, or in its Hardware's dhcp.arch, since checks and templates go by that.", shown.Kernel()))
	}
	if m.bootsOurHookOS() && s.hookImagesURL == "" {
		s.hookOS.prepare(shown)
	}
}
