package input

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// Install is a node group and the architecture of its image, which is empty if it is not known.
type Install struct {
	Group clusterfile.NodeGroup
	Image arch.Arch
}

func archOf(m *hardware.Machine) arch.Arch {
	parsed, _ := arch.Parse(m.Arch)
	return cmp.Or(parsed, arch.AMD64)
}

func fits(m *hardware.Machine, image arch.Arch) bool { return image == "" || archOf(m) == image }

// cannotFit spares a machine that is listed as x86_64 only for want of a word.
func cannotFit(m *hardware.Machine, image arch.Arch) bool {
	return !fits(m, image) && (m.ArchGiven || archOf(m) != arch.AMD64)
}

// ranked returns the group's machines in the order in which they are taken: those that fit the image go first.
func ranked(install Install, machines []hardware.Machine) []*hardware.Machine {
	var fitting, others []*hardware.Machine
	for _, m := range newPool(install.Group, machines).best() {
		if fits(m, install.Image) {
			fitting = append(fitting, m)
		} else {
			others = append(others, m)
		}
	}
	return append(fitting, others...)
}

// Candidates is the one choice of machines. It returns those that a group may use, the best first.
func Candidates(install Install, machines []hardware.Machine) (candidates []hardware.Machine) {
	for _, m := range ranked(install, machines) {
		if !cannotFit(m, install.Image) {
			candidates = append(candidates, *m)
		}
	}
	return candidates
}

// ArchFor returns the architecture to choose for a group where Ingot has the
// choice: x86-64, unless it cannot do without its arm64 machines.
func (in *Inputs) ArchFor(group clusterfile.NodeGroup) arch.Arch {
	members := newPool(group, in.Machines).best()
	all := len(members)
	if x86 := len(slices.DeleteFunc(members, func(m *hardware.Machine) bool { return !fits(m, arch.AMD64) })); x86 < min(all, max(group.Count, 1)) {
		return arch.ARM64
	}
	return arch.AMD64
}

// CheckArchs lets the groups choose in turn, and reports each machine that would
// get an image of another architecture.
func (in *Inputs) CheckArchs(installs []Install) (findings finding.List) {
	taken := map[*hardware.Machine]bool{}
	for _, install := range installs {
		free := slices.DeleteFunc(ranked(install, in.Machines), func(m *hardware.Machine) bool { return taken[m] })
		for _, m := range free[:min(install.Group.Count, len(free))] {
			if taken[m] = true; !fits(m, install.Image) {
				findings.Add(in.mismatch(m, install))
			}
		}
	}
	return findings
}

func (in *Inputs) mismatch(m *hardware.Machine, install Install) finding.Finding {
	at, machine := finding.Place{File: in.csvPath, Line: m.Line, Field: "arch"}, "this machine"
	if m.Line == 0 {
		at.File, machine = "", in.where(m)
	}
	source := install.Group.At.OSImageURL
	problem := fmt.Sprintf("%s would be chosen for %s, whose image (%s:%d) is for %s", machine, install.Group.Name, source.File, source.Line, install.Image.Name())
	if !cannotFit(m, install.Image) {
		return at.Warning("is not given, and "+problem,
			fmt.Sprintf("if it is an %s machine, write %s in the column arch; if not, its install stops before the disk is touched", install.Image.Name(), install.Image.Kernel()))
	}
	at.Value = m.Arch
	return at.Error(problem, fmt.Sprintf("give it a machine config whose osImageURL is for %s, as from `ingot image build --arch %s`; "+
		"or change its labels or the selector, so that an %s machine is chosen", archOf(m).Name(), archOf(m), install.Image.Name()))
}
