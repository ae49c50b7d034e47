package cluster

import (
	"context"
	"errors"
	"time"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// firstLead keeps the first node's Machine the oldest by the store's clock, which counts in seconds.
const firstLead = 2 * time.Second

// orderWholeControlPlane has a new control plane's disks written at once. Cluster API makes each Machine only
// when the last has joined. It makes none while the first is being installed, so there cannot be too many.
func (r *round) orderWholeControlPlane(ctx context.Context, p *Plan) error {
	g, first := p.groups[0].stored, r.First()
	isDue := len(g.nodes) < g.count && first.Workflow.UID != "" && !first.Installed() && !first.installFailed()
	if !isDue || r.Initialized() || p.consent.Takeover != nil || !installtemplate.IsDefault(first.Machine.Spec.TemplateOverride) {
		return nil
	}
	if time.Since(first.Owner.CreationTimestamp.Time) < firstLead {
		r.next = min(r.next, busyInterval)
		return nil
	}
	return r.addControlPlaneMachines(ctx, &r.CAPI, len(g.nodes))
}

// addControlPlaneMachines makes those that the control plane lacks, as Cluster API would. It has so many already.
// Each is one that joins, even the first of a recovered cluster: any of those may win the init lock,
// and Cluster API would replace a node that has lost it with the settings of a first one.
func (r *round) addControlPlaneMachines(ctx context.Context, cluster *clusterv1.Cluster, existing int) error {
	owner := &controlplanev1.KubeadmControlPlane{}
	if err := r.live.Get(ctx, Key(r.Name), owner); err != nil {
		return err
	}
	for range int(*owner.Spec.Replicas) - existing {
		machine, err := desiredstate.ComputeDesiredMachine(owner, cluster, "", nil)
		if err != nil {
			return err
		}
		infrastructure, infrastructureErr := desiredstate.ComputeDesiredInfraMachine(ctx, r.store, owner, cluster, machine.Name, nil)
		config, configErr := desiredstate.ComputeDesiredKubeadmConfig(owner, cluster, true, machine.Name, nil)
		if err := errors.Join(infrastructureErr, configErr); err != nil {
			return err
		}
		machine.Spec.InfrastructureRef = render.Reference(infrav1.GroupVersion.Group, infrastructure.GetKind(), machine.Name)
		machine.Spec.Bootstrap.ConfigRef = render.Reference(bootstrapv1.GroupVersion.Group, "KubeadmConfig", machine.Name)
		if err := errors.Join(r.add(ctx, infrastructure), r.add(ctx, config), r.add(ctx, machine)); err != nil {
			return err
		}
	}
	return nil
}
