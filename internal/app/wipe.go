package app

import (
	"context"
	"fmt"
	"slices"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/installtemplate"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/store/inventory"
)

// holding is a machine with some of the installs on its disks, one for each disk.
type holding struct {
	hardware *tinkv1.Hardware
	installs []tinkv1.Install
}

// newHolding keeps the newest finished install of each disk, whose id the disk may still have. The disk
// that was installed last comes first, since a failure at an older one ends the wipe.
func newHolding(machine *tinkv1.Hardware, installs []tinkv1.Install) holding {
	h := holding{hardware: machine}
	for _, install := range onEachDisk(machine, installs) {
		switch i := slices.Index(h.disks(), installtemplate.DiskOf(install)); {
		case i < 0:
			h.installs = append(h.installs, install)
		case install.Finished:
			h.installs[i] = install
		}
	}
	slices.Reverse(h.installs)
	return h
}

// onEachDisk gives an install whose disk is not known the machine's own, and makes two of one that names a mirror.
func onEachDisk(machine *tinkv1.Hardware, installs []tinkv1.Install) (each []tinkv1.Install) {
	for _, install := range installs {
		if install.Device == "" && len(machine.Spec.Disks) > 0 {
			install.Device = machine.Spec.Disks[0].Device
		}
		for _, name := range disk.Names(install.Device) {
			install.Device = name
			each = append(each, install)
		}
	}
	return each
}

func (h holding) disks() (names []string) {
	for _, install := range h.installs {
		names = append(names, installtemplate.DiskOf(install))
	}
	return names
}

func (h holding) describe() string {
	return "the " + phase.DescribeDisks(h.disks()) + " of " + h.hardware.Name
}

func (h holding) wipeStep() string { return "erase " + h.describe() + ", and switch it off" }

// Wipe is a machine in no cluster that is about to be erased.
type Wipe struct {
	Site
	holding
	reimage Reimage
	network preflight.Plan
}

// PlanWipe changes nothing. The Wipe is of use only if no finding is an error.
func PlanWipe(ctx context.Context, site Site, name string, reimage Reimage) (*Wipe, finding.List, error) {
	machine, err := findHardware(ctx, site.Location, name)
	if err != nil {
		return nil, nil, err
	}
	if phase.IsClaimed(machine) {
		return nil, nil, fmt.Errorf("%s is in a cluster, as its Machine %s: take it out with `ingot upgrade cluster --remove-node %[1]s`, "+
			"or erase them all with `ingot delete cluster --wipe`", name, machine.Labels[tinkv1.OwnerNameLabel])
	}
	installs := machine.Status.Installs
	if len(installs) == 0 {
		if len(machine.Spec.Disks) == 0 {
			return nil, nil, fmt.Errorf("Hardware %s names no disk, and no install on it is known: add one to spec.disks", name) //nolint:staticcheck // A name.
		}
		installs = []tinkv1.Install{{}}
	}
	w := &Wipe{Site: site, holding: newHolding(machine, installs), reimage: reimage}
	var findings finding.List
	w.network, findings = site.checkWipe(ctx, []holding{w.holding}, reimage)
	return w, findings, nil
}

// checkWipe finds what would keep these machines from being erased.
func (s Site) checkWipe(ctx context.Context, holdings []holding, reimage Reimage) (preflight.Plan, finding.List) {
	var machines []hardware.Machine
	var findings finding.List
	for _, h := range holdings {
		machine, usable := inventory.MachineOf(h.hardware)
		if !usable {
			findings.Add(finding.Place{Value: h.hardware.Name}.Error("cannot netboot", "give its first interface a MAC and an address"))
			continue
		}
		machines = append(machines, machine)
	}
	for _, name := range reimage.Names {
		if !slices.ContainsFunc(holdings, func(h holding) bool { return h.hardware.Name == name }) {
			findings.Add(finding.Place{Field: "--reimage", Value: name}.Error("is not a machine that this command erases", "name one that is"))
		}
	}
	anyNetboots := slices.ContainsFunc(holdings, func(h holding) bool { return !h.hardware.Status.BootsFromISO })
	plan, more := s.check(ctx, s.network(machines, !anyNetboots), "")
	return plan, append(findings, more...)
}

// Steps returns what the user is asked to agree to.
func (w *Wipe) Steps() []string {
	if phase.HoldsInstall(w.hardware) {
		return []string{w.wipeStep() + "; it holds " + phase.DescribeInstalls(w.hardware)}
	}
	return []string{w.wipeStep()}
}

// Run returns once the machine is erased.
func (w *Wipe) Run(ctx context.Context, progress *ui.Progress) error {
	about := job{subject: "wipe-" + string(w.hardware.UID), machines: []string{w.hardware.Name}, server: stack.Options{Network: w.network.Network}}
	return w.connect(ctx, about, progress, func(ctx context.Context, s *session) error {
		return s.wipe(ctx, []holding{w.holding}, w.reimage)
	})
}
