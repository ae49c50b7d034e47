// Package phase keeps each machine's one stored phase. The boot policy, the choice
// of machines, `status` and the page read it.
package phase

import (
	"slices"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// Of returns the machine's phase. That is the stored one, unless the Hardware has been claimed,
// installed or released since, or is a copy that came without its status.
func Of(hardware *tinkv1.Hardware) tinkv1.Phase {
	resting, others := atRest(hardware)
	if slices.Contains(others, hardware.Status.Phase) {
		return hardware.Status.Phase
	}
	return resting
}

// atRest returns the phase that the Hardware's own record gives it, and the others that agree with that record.
func atRest(hardware *tinkv1.Hardware) (resting tinkv1.Phase, others []tinkv1.Phase) {
	switch {
	case IsProvisioned(hardware):
		return tinkv1.PhaseInstalled, []tinkv1.Phase{tinkv1.PhaseNode, tinkv1.PhaseFailed}
	case IsClaimed(hardware):
		return tinkv1.PhaseClaimed, []tinkv1.Phase{tinkv1.PhaseInstalling, tinkv1.PhaseFailed}
	}
	others = []tinkv1.Phase{tinkv1.PhaseInstalling, tinkv1.PhaseWiping, tinkv1.PhaseFailed}
	switch {
	case slices.ContainsFunc(hardware.Status.Installs, func(install tinkv1.Install) bool { return install.Finished && install.Cluster != "" }):
		return tinkv1.PhaseReleased, others
	case HoldsInstall(hardware):
		return tinkv1.PhaseInstalled, others
	}
	return tinkv1.PhaseAvailable, others
}

// MayNetboot is the one boot policy. The NIC's own allowPXE must be true as well. A machine with work ahead of it may
// netboot, and one that a cluster has installed never may. The others may if idleToo is set, as it is under `ingot serve`.
func MayNetboot(hardware *tinkv1.Hardware, idleToo bool) bool {
	switch Of(hardware) {
	case tinkv1.PhaseClaimed, tinkv1.PhaseInstalling, tinkv1.PhaseWiping:
		return true
	}
	return idleToo && !IsProvisioned(hardware)
}
