package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/cluster/render"
)

// rejection is an object that the store will not take, however often it is tried.
type rejection struct{ error }

// carryOut returns the zero standing if Cluster API had been told of everything already.
func (r *round) carryOut(ctx context.Context, p *Plan) (standing, error) {
	var result standing
	var err error
	switch {
	case p.StartsAgain || r.rendersOtherwise(p):
		r.say("undoing the last run, to start again from the files as they are now")
		r.next = shortestPause
		return inProgress("undoing the last run"), client.IgnoreNotFound(r.store.Delete(ctx, &r.CAPI))
	case !p.Exists():
		result, err = r.create(ctx, p)
	default:
		result, err = r.change(ctx, p)
	}
	if errors.As(err, new(rejection)) || apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		return failed(clusterInvalid, "Cluster API does not accept the cluster: "+err.Error()), nil
	}
	return result, err
}

// rendersOtherwise tells whether a command has changed a flag or a key for a first node that is not installed yet.
func (r *round) rendersOtherwise(p *Plan) bool {
	if !p.consent.Requested || !p.mayStartAgain() || p.First().Installed() {
		return false
	}
	objects, err := p.groups[0].Objects(p.File)
	return err == nil && objects.TemplateName != p.groups[0].stored.template.Name
}

// create makes nothing until the control plane has its machines.
func (r *round) create(ctx context.Context, p *Plan) (standing, error) {
	if len(p.permits(p.groups[0])) < p.groups[0].Count {
		return standing{reason: anywherev1.ReasonAwaitingApproval, message: p.describeWait()}, nil
	}
	r.next = shortestPause
	if isGone, err := Remove(ctx, r.store, r.live, r.Name); !isGone {
		return inProgress("removing what is left of the last cluster"), err
	}
	if err := r.addKeys(ctx, p); err != nil {
		return standing{}, err
	}
	infrastructure, cluster := render.Cluster(p.File, r.Object.Namespace)
	if err := r.add(ctx, infrastructure); err != nil {
		return standing{}, err
	}
	for _, g := range p.groups {
		if _, err := r.addGroup(ctx, p, g); err != nil {
			return standing{}, err
		}
	}
	if takeover := p.consent.Takeover; takeover != nil && takeover.Data == "" && p.groups[0].Count > 1 {
		// Cluster API would make them one by one, and meanwhile remove the other nodes from etcd as strangers.
		if err := r.addControlPlaneMachines(ctx, cluster, 0); err != nil {
			return standing{}, err
		}
	}
	r.status.CertificatesExpire, r.status.AdminGroup = nil, ""
	meta.RemoveStatusCondition(&r.status.Conditions, anywherev1.AddOnsInstalled)
	if err := r.noteFirstAddOns(ctx, p); err != nil {
		return standing{}, err
	}
	// The Cluster is last, so that its presence in the store stands for the whole.
	return inProgress("ordering the first machine"), r.add(ctx, cluster)
}

func (r *round) addGroup(ctx context.Context, p *Plan, g *group) (owner client.Object, err error) {
	objects, err := g.Objects(p.File)
	if err != nil {
		return nil, rejection{err}
	}
	var all []client.Object
	for _, secret := range objects.Secrets {
		all = append(all, secret)
	}
	all = append(all, objects.Templates...)
	if g.isNew() {
		all = append(all, objects.Owner)
	}
	for _, object := range all {
		if err := r.add(ctx, object); err != nil {
			return nil, err
		}
	}
	return objects.Owner, nil
}

// add leaves an object that exists as it is, but for a Secret, whose passwords may be new.
func (r *round) add(ctx context.Context, object client.Object) error {
	if err := r.store.Create(ctx, object); !apierrors.IsAlreadyExists(err) {
		return err
	}
	stored := object.DeepCopyObject().(client.Object)
	stored.SetLabels(nil)
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(object), stored); err != nil {
		return err
	}
	// The group b-c of the cluster a has the names of the group c of a-b.
	if stored.GetLabels()[clusterv1.ClusterNameLabel] != r.Name {
		return rejection{fmt.Errorf("the name %s is taken by an object that is not this cluster's: rename the cluster or its group", object.GetName())}
	}
	if _, isSecret := object.(*corev1.Secret); isSecret {
		return r.store.Patch(ctx, object, client.Merge)
	}
	return nil
}

func (r *round) change(ctx context.Context, p *Plan) (standing, error) {
	// A control plane that is being changed is down for a moment, and is followed all the same.
	if p.ChangesNodes() && p.Initialized() && !p.IsChangingInPlace() {
		if _, err := p.LiveNodes(ctx); err != nil {
			return inProgress("the cluster does not answer, so nothing is changed: " + err.Error()), nil //nolint:nilerr // It is asked again.
		}
	}
	if err := r.renewPasswords(ctx, p); err != nil {
		return standing{}, err
	}
	result, err := r.changeInPlace(ctx, p)
	if err != nil {
		return standing{}, err
	}
	isChanging := result != standing{}
	for _, g := range slices.Concat(p.groups, p.gone) {
		if p.waits(slices.Concat(g.leavers, g.replaced)) {
			if err := holdRollouts(ctx, r.store, g.stored); err != nil {
				return standing{}, err
			}
			continue
		}
		// A new node waits until the others are as it will be. One that is dead can still be removed meanwhile.
		shrinks := g.Count < g.stored.count || g.IsControlPlane && g.Count == g.stored.count && len(g.replaced) > 0
		if isChanging && (g.isRendered() || !shrinks || g.stored.isHeld()) {
			continue
		}
		isGone := slices.Contains(p.gone, g)
		if (g.differs() || isGone) && !isChanging {
			result, r.next = inProgress("changing the group "+g.Name), shortestPause
		}
		if err := r.changeGroup(ctx, p, g, isGone); err != nil {
			return standing{}, err
		}
	}
	if !p.consent.Requested {
		return result, r.orderWholeControlPlane(ctx, p)
	}
	// This round has read the machines as they were before.
	r.next = shortestPause
	return inProgress("trying again what has failed"), r.retry(ctx, p)
}

func (r *round) changeGroup(ctx context.Context, p *Plan, g *group, isGone bool) (err error) {
	workers := g.stored.workers
	if isGone {
		return deleteWorkers(ctx, r.store, workers)
	}
	var rendered client.Object
	if g.isRendered() {
		rendered, err = r.addGroup(ctx, p, g)
	} else {
		err = r.updateLaterInstalls(ctx, p, g)
	}
	if err != nil {
		return err
	}
	if g.IsControlPlane {
		return r.changeControlPlane(ctx, p, g)
	}
	if err := r.markLeavers(ctx, g); err != nil {
		return err
	}
	return conflict.Change(ctx, r.store, workers, func() {
		if rendered != nil {
			workers.Spec.Template.Spec = rendered.(*clusterv1.MachineDeployment).Spec.Template.Spec
		}
		g.Shape(workers)
		endPause(workers)
	})
}

// markLeavers tells Cluster API which nodes a smaller count is to take, and that it is no others.
func (r *round) markLeavers(ctx context.Context, g *group) error {
	if len(g.leavers) == 0 {
		return nil
	}
	for _, n := range g.stored.nodes {
		err := conflict.Change(ctx, r.store, &n.Owner, func() {
			if slices.Contains(g.leavers, n) {
				metav1.SetMetaDataAnnotation(&n.Owner.ObjectMeta, clusterv1.DeleteMachineAnnotation, "")
			} else {
				delete(n.Owner.Annotations, clusterv1.DeleteMachineAnnotation)
			}
		})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// renewPasswords finds the new ones, of which no digest tells. A Secret's name does not depend on the passwords in it.
func (r *round) renewPasswords(ctx context.Context, p *Plan) error {
	spec := fmt.Sprint(r.Version(), r.attempt())
	if r.appliedSpec == spec {
		return nil
	}
	var renewed []*corev1.Secret
	for _, g := range p.groups {
		objects, err := g.Objects(p.File)
		if err != nil {
			return rejection{err}
		}
		for _, secret := range objects.Secrets {
			var stored corev1.Secret
			if err := r.live.Get(ctx, client.ObjectKeyFromObject(secret), &stored); client.IgnoreNotFound(err) != nil {
				return err
			} else if err == nil && !maps.EqualFunc(stored.Data, secret.Data, bytes.Equal) {
				renewed = append(renewed, secret)
				r.doubtSettings(g)
			}
		}
	}
	// The nodes are noted first, since the next round would find no difference.
	err := r.save(ctx)
	for _, secret := range renewed {
		if err == nil {
			err = r.store.Patch(ctx, secret, client.Merge)
		}
	}
	if err == nil {
		r.appliedSpec = spec
	}
	return err
}

func (r *round) doubtSettings(g *group) {
	for _, n := range g.stored.nodes {
		if record, isKnown := r.status.Nodes[n.Owner.Name]; isKnown {
			record.Settings = ""
			r.status.Nodes[n.Owner.Name] = record
		}
	}
}
