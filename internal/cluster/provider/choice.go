package provider

import (
	"context"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/store/migration"
)

// MayClaim tells whether the machine is free, and can be installed. A machine that allows
// no Workflow is not claimed, since its release would switch it off.
func MayClaim(hardware *tinkv1.Hardware) bool {
	nic := bootNIC(hardware)
	return !phase.IsClaimed(hardware) && hardware.DeletionTimestamp.IsZero() && nic != nil && hardware.AllowsWorkflow(nic.MAC)
}

// choose returns the best free Hardware that the machine may erase. With none, it returns what is in the way.
func (p *provider) choose(ctx context.Context, given consent, machine *infrav1.TinkerbellMachine) (*tinkv1.Hardware, progress, error) {
	if migration.IsFromOldDryRun(given.cluster) && !IsManaged(given.cluster) {
		return nil, progress{"PrintedByOlderIngot", "an older Ingot printed these objects, and what it limited them by is no longer read. " +
			"Delete them, and apply the cluster file itself, or what this release's --dry-run prints"}, nil
	}
	affinity := ptr.Deref(machine.Spec.HardwareAffinity, infrav1.HardwareAffinity{})
	if err := input.CheckAffinity(affinity); err != nil {
		return nil, progress{"InvalidAffinity", err.Error()}, nil //nolint:nilerr // Only an edit can mend it, so there is no use in retrying.
	}
	var all tinkv1.HardwareList
	if err := p.client.List(ctx, &all, client.InNamespace(machine.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, progress{}, err
	}
	var free []hardware.Machine
	byName := map[string]*tinkv1.Hardware{}
	for i := range all.Items {
		if object := &all.Items[i]; MayClaim(object) {
			free = append(free, hardware.Machine{Hostname: object.Name, Labels: object.Labels})
			byName[object.Name] = object
		}
	}
	ranked := input.Candidates(input.Install{Group: clusterfile.NodeGroup{Affinity: &affinity}}, free)
	if len(ranked) == 0 {
		return nil, progress{ReasonNoHardware, "no free Hardware in this namespace matches spec.hardwareAffinity"}, nil
	}
	for _, candidate := range ranked {
		if _, isGiven := given.permit(byName[candidate.Hostname]); isGiven {
			return byName[candidate.Hostname].DeepCopy(), progress{}, nil
		}
	}
	return nil, given.await(byName[ranked[0].Hostname]), nil
}
