package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/base/conflict"
)

const (
	// changedInPlace is the value with which a group's owner is paused while its Machines are brought in line with it.
	changedInPlace = "its nodes were changed in place"
	// cachePatience lets Cluster API's caches hear of all those writes before it looks again.
	cachePatience = 3 * time.Second
)

func (g storedGroup) isHeld() bool {
	return g.object != nil && g.object.GetAnnotations()[clusterv1.PausedAnnotation] == changedInPlace
}

// settle makes Cluster API's objects say what a group's nodes have become. It would replace
// every node that differs from them, so the owner is paused by the very write that changes it.
func (r *round) settle(ctx context.Context, p *Plan, g *group) error {
	if len(g.changedInPlace) > 0 {
		r.settledAt = time.Time{}
		return r.changeOwner(ctx, p, g)
	}
	hasWritten, err := r.alignMachines(ctx, g)
	if hasWritten || r.settledAt.IsZero() {
		r.settledAt = time.Now()
	}
	if err != nil || time.Since(r.settledAt) < cachePatience {
		return err
	}
	r.settledAt = time.Time{}
	return conflict.Change(ctx, r.store, g.stored.object, func() {
		if pauses := g.stored.object.GetAnnotations(); slices.ContainsFunc(g.stored.nodes, g.stored.isOutdated) && !g.IsControlPlane {
			// A replacement goes on only once the plan has let it.
			pauses[clusterv1.PausedAnnotation] = waitsForApproval
		} else {
			delete(pauses, clusterv1.PausedAnnotation)
		}
	})
}

// changeOwner edits the templates under their old names, since a new name would have the nodes replaced.
func (r *round) changeOwner(ctx context.Context, p *Plan, g *group) error {
	objects, err := g.asChanged().Objects(p.File)
	if err != nil {
		return rejection{err}
	}
	for _, secret := range objects.Secrets {
		if err := r.add(ctx, secret); err != nil {
			return err
		}
	}
	template := &g.stored.template
	if err := conflict.Change(ctx, r.store, template, func() { template.Spec.Template.Spec = objects.Machine }); err != nil {
		return err
	}
	if workers := g.stored.workers; workers != nil {
		config := r.configNamed(workers.Spec.Template.Spec.Bootstrap.ConfigRef.Name)
		if err := conflict.Change(ctx, r.store, config, func() { config.Spec.Template.Spec = objects.Config }); err != nil {
			return err
		}
	}
	err = conflict.Change(ctx, r.store, g.stored.object, func() {
		g.stored.object.SetAnnotations(labels.Merge(g.stored.object.GetAnnotations(), labels.Set{clusterv1.PausedAnnotation: changedInPlace}))
		if workers := g.stored.workers; workers != nil {
			workers.Spec.Template.Spec.Version = g.wantedVersion()
		} else {
			r.controlPlane.Spec.Version, r.controlPlane.Spec.KubeadmConfigSpec = g.wantedVersion(), objects.Config
		}
	})
	if err != nil {
		return err
	}
	// This is last, since the next round tells by it that the rest is done.
	return conflict.Change(ctx, r.store, template, func() {
		origin := &template.Spec.Origin
		if origin.Settings = g.Origin.Settings; g.image.isOther {
			*origin = g.Origin
		}
	})
}

// alignMachines gives them all that Cluster API compares with their owner.
func (r *round) alignMachines(ctx context.Context, g *group) (hasWritten bool, err error) {
	change := func(object client.Object, edit func()) {
		before := object.GetResourceVersion()
		err = errors.Join(err, client.IgnoreNotFound(conflict.Change(ctx, r.store, object, edit)))
		hasWritten = hasWritten || object.GetResourceVersion() != before
	}
	if workers := g.stored.workers; workers != nil {
		var sets clusterv1.MachineSetList
		err = r.live.List(ctx, &sets, client.InNamespace(workers.Namespace), client.MatchingLabels{clusterv1.MachineDeploymentNameLabel: workers.Name})
		for i := range sets.Items {
			if machine := &sets.Items[i].Spec.Template.Spec; machine.InfrastructureRef.Name == g.stored.template.Name {
				change(&sets.Items[i], func() { machine.Version = g.stored.version })
			}
		}
	}
	for _, n := range filter(g.stored.nodes, func(n *Node) bool { return !g.stored.isOutdated(n) }) {
		change(&n.Owner, func() { n.Owner.Spec.Version = g.stored.version })
		if !g.IsControlPlane {
			continue
		}
		config := &bootstrapv1.KubeadmConfig{}
		if err := r.live.Get(ctx, Key(n.Owner.Spec.Bootstrap.ConfigRef.Name), config); err != nil {
			return hasWritten, err
		}
		hasJoined := !config.Spec.InitConfiguration.IsDefined()
		wanted, wantedErr := desiredstate.ComputeDesiredKubeadmConfig(&r.controlPlane, &r.CAPI, hasJoined, config.Name, config)
		if wantedErr != nil {
			return hasWritten, wantedErr
		}
		wanted.Spec.JoinConfiguration.Discovery = config.Spec.JoinConfiguration.Discovery
		change(config, func() { config.Spec = wanted.Spec })
	}
	return hasWritten, err
}
