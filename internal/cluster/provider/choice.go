package provider

import (
	"cmp"
	"context"
	"fmt"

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

// MayClaim tells whether the machine is free, and can be installed.
func MayClaim(hardware *tinkv1.Hardware) bool { return isFree(hardware) && whyUnfit(hardware) == "" }

func isFree(hardware *tinkv1.Hardware) bool {
	return !phase.IsClaimed(hardware) && hardware.DeletionTimestamp.IsZero()
}

// whyUnfit is empty for a machine that can be installed. One that allows no Workflow
// is not claimed, since its release would switch it off.
func whyUnfit(hardware *tinkv1.Hardware) string {
	switch nic := bootNIC(hardware); {
	case nic == nil:
		return "needs a MAC and an address on its first interface"
	case !hardware.AllowsWorkflow(nic.MAC):
		return "has allowWorkflow: false"
	}
	return ""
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
		if object := &all.Items[i]; isFree(object) {
			free = append(free, hardware.Machine{Hostname: object.Name, Labels: object.Labels})
			byName[object.Name] = object
		}
	}
	ranked := input.Candidates(input.Install{Group: clusterfile.NodeGroup{Affinity: &affinity}}, free)
	var unapproved *tinkv1.Hardware
	missing := "no free Hardware in this namespace matches spec.hardwareAffinity"
	for i, candidate := range ranked {
		object := byName[candidate.Hostname]
		why := whyUnfit(object)
		// A Cluster's controller has checked its machines itself, and more recently than their status may show.
		if object.Status.State == tinkv1.HardwareError && !IsManaged(given.cluster) {
			why = "has faults, which its status lists"
		}
		_, isGiven := given.permit(object)
		switch {
		case why == "" && isGiven:
			return object.DeepCopy(), progress{}, nil
		case why == "":
			unapproved = cmp.Or(unapproved, object)
		case i == 0:
			missing = fmt.Sprintf("no free Hardware that matches spec.hardwareAffinity can be installed: %s %s", object.Name, why)
		}
	}
	if unapproved != nil {
		return nil, given.await(unapproved), nil
	}
	return nil, progress{ReasonNoHardware, missing}, nil
}
