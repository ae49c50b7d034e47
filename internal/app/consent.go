package app

import (
	"context"
	"errors"
	"net"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/machine/phase"
)

// Reimage is --reimage: the machines that may be erased whatever their disks hold.
type Reimage struct {
	Names []string
	// Refused adds the machines that an earlier run has refused and named.
	Refused bool
}

func (r Reimage) given() bool { return r.Refused || len(r.Names) > 0 }

func (r Reimage) covers(machine *tinkv1.Hardware) bool {
	return slices.Contains(r.Names, machine.Name) || r.Refused && machine.Status.Refused
}

// leaveAlone notes that a run has refused the machine and named it, which lets a bare
// --reimage cover it. It returns why.
func (s *session) leaveAlone(ctx context.Context, machine *tinkv1.Hardware, why error) error {
	err := s.changeStatus(ctx, machine, func(fresh *tinkv1.Hardware) { fresh.Status.Refused = true })
	return errors.Join(why, err)
}

func (s *session) changeStatus(ctx context.Context, machine *tinkv1.Hardware, edit func(fresh *tinkv1.Hardware)) error {
	return conflict.Retry(retry.DefaultBackoff, func() error {
		fresh := &tinkv1.Hardware{}
		if err := s.store.Get(ctx, client.ObjectKeyFromObject(machine), fresh); err != nil {
			return err
		}
		return phase.ChangeStatus(ctx, s.store, fresh, func(*tinkv1.HardwareStatus) { edit(fresh) })
	})
}

// reimaged returns the machines that --reimage covers.
func (p *Plan) reimaged() (names []string, findings finding.List) {
	listed := map[string]hardware.Machine{}
	for _, m := range p.files.Machines {
		listed[m.Hostname] = m
	}
	for _, name := range p.Reimage.Names {
		if _, isListed := listed[name]; !isListed && p.seen.NodeNamed(name) == nil {
			findings.Add(finding.Place{Field: "--reimage", Value: name}.Error("is not a machine of this cluster", "give a hostname from hardware.csv"))
		}
	}
	names = slices.Clone(p.Reimage.Names)
	for _, stored := range p.seen.Hardware {
		// A row with another MAC is another machine than the one that was refused.
		if !p.Reimage.Refused || listed[stored.Name].MAC.String() != provider.TargetOf(stored).MAC {
			continue
		}
		// An install that has yet to finish has not used up the consent that it was ordered with.
		n := p.seen.NodeNamed(stored.Name)
		if stored.Status.Refused || n != nil && n.HadReimage() && !n.Installed() {
			names = append(names, stored.Name)
		}
	}
	if p.Reimage.Refused && len(names) == 0 {
		findings.Add(finding.Place{Field: "--reimage"}.Warning(
			"covers no machine, since no run has refused one", "to erase a machine whatever it holds, name it: --reimage=HOSTNAME"))
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), findings
}

// probesAtOnce keeps a rack's sockets within the usual limit of open files.
const probesAtOnce = 128

// refuseRunning names all of the machines whose BMC would cut the power under an OS.
func (s *session) refuseRunning(ctx context.Context, machines []*tinkv1.Hardware) error {
	up := make([]bool, len(machines))
	var probes errgroup.Group
	probes.SetLimit(probesAtOnce)
	for i, machine := range machines {
		if machine.Spec.BMCRef == nil {
			continue
		}
		probes.Go(func() (err error) {
			up[i], err = provider.IsUp(ctx, new(net.Dialer).DialContext, machine)
			return err
		})
	}
	if err := probes.Wait(); err != nil {
		return err
	}
	var refusals []error
	for i, machine := range machines {
		if up[i] {
			refusals = append(refusals, s.leaveAlone(ctx, machine, errors.New(provider.DescribeUp(machine))))
		}
	}
	return errors.Join(refusals...)
}
