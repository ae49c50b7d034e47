package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/addons"
	"github.com/ingot/ingot/internal/cluster/render"
)

// settlingTime lets `kubectl apply` store all of a file's objects, so that no plan is made from half of them.
const settlingTime = time.Second

// The reasons of a failure, as EKS Anywhere names them.
const (
	clusterInvalid  = "ClusterInvalid"
	hardwareInvalid = "HardwareInvalid"
	machineInvalid  = "MachineInvalid"
)

// round is one look at a cluster, and all that can be done about it now.
type round struct {
	*controller
	*memory
	*State
	// status becomes the Cluster's when it is saved.
	status *anywherev1.ClusterStatus
	// plan is nil unless the stored file has been read without a fault, and its images inspected.
	plan   *Plan
	addOns addons.Set
	// isHalted says that no plan can be made as things are.
	isHalted bool

	readingTime, next time.Duration
}

// standing is where the cluster stands, as the condition Reconciled tells it. The zero value is "as its spec says".
type standing struct {
	reason, message string
	// failure is the status's FailureReason.
	failure string
}

func inProgress(message string) standing {
	return standing{reason: anywherev1.ReasonInProgress, message: message}
}

func failed(failure, message string) standing {
	return standing{anywherev1.ReasonFailed, message, failure}
}

func failedBy(failure string, findings finding.List) standing {
	return failed(failure, findings.ErrorText())
}

func (r *round) run(ctx context.Context, cached *anywherev1.Cluster) error {
	// A command has just stored its rows, and the cache may not have them yet.
	inventory := client.Reader(r.store)
	if cached.Status.Consent.Requested {
		inventory = r.live
	}
	if err := r.read(ctx, inventory, cached.Name); err != nil {
		return err
	}
	switch {
	case r.Object.UID != cached.UID:
		return r.refuseNamesake(ctx, cached)
	case r.Object.Annotations[anywherev1.PausedAnnotation] == "true":
		r.conclude(standing{reason: anywherev1.ReasonPaused, message: "the annotation " + anywherev1.PausedAnnotation + " is set"})
		return r.save(ctx)
	case !r.Object.DeletionTimestamp.IsZero():
		return r.delete(ctx)
	}
	if err := r.adopt(ctx); err != nil {
		return err
	}
	r.recordNodes()
	steered, err := r.steer(ctx)
	if err == nil && r.isHalted {
		err = holdRollouts(ctx, r.store, r.groups()...)
	}
	if err != nil {
		return err
	}
	r.conclude(r.observe(ctx, steered))
	return r.save(ctx)
}

func (r *round) read(ctx context.Context, inventory client.Reader, name string) (err error) {
	begun := time.Now()
	if r.State, err = ReadState(ctx, r.live, inventory, name); err != nil {
		return err
	}
	r.status, r.readingTime = r.Object.Status.DeepCopy(), time.Since(begun)
	return nil
}

// save fails if the Cluster has changed since it was read, so that it never undoes what a command has withdrawn.
func (r *round) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(*r.status, r.Object.Status) {
		return nil
	}
	r.Object.Status = *r.status.DeepCopy()
	return r.store.Status().Update(ctx, &r.Object)
}

// refuseNamesake is for a Cluster whose name one in another namespace has. Their machines would be the same.
func (r *round) refuseNamesake(ctx context.Context, object *anywherev1.Cluster) error {
	if r.Object.UID == "" || r.Object.Namespace == object.Namespace {
		// The cache is behind.
		r.next = shortestPause
		return nil
	}
	if !object.DeletionTimestamp.IsZero() {
		return conflict.Change(ctx, r.store, object, func() { controllerutil.RemoveFinalizer(object, finalizer) })
	}
	message := fmt.Sprintf("the namespace %s has a Cluster of this name too: apply the file there, or give this one another name", r.Object.Namespace)
	r.Object, r.status = *object, object.Status.DeepCopy()
	r.conclude(failed(clusterInvalid, message))
	return r.save(ctx)
}

// distrustNewcomer is for the first status that a Cluster gets in this store. What came with it is no consent.
func (r *round) distrustNewcomer() {
	r.status.Consent.SeenApprovals = r.approvals()
	// A copy has its finalizer already. The rest of its cluster may be about to follow, so nothing is made in its place.
	isCopy := controllerutil.ContainsFinalizer(&r.Object, finalizer)
	r.status.Consent.Withdrawn = r.status.Consent.Withdrawn || isCopy && !r.status.Consent.Requested
}

// adopt adds the finalizer only after the first status, which tells a copy by it.
func (r *round) adopt(ctx context.Context) error {
	if r.status.ObservedGeneration == 0 {
		r.conclude(inProgress("reading the spec"))
		if err := r.save(ctx); err != nil {
			return err
		}
	}
	return conflict.Change(ctx, r.store, &r.Object, func() { controllerutil.AddFinalizer(&r.Object, finalizer) })
}

// steer makes the plan, and tells Cluster API and the provider of as much of it as has consent.
func (r *round) steer(ctx context.Context) (standing, error) {
	if !r.Exists() && !r.status.Consent.Requested && meta.IsStatusConditionTrue(r.status.Conditions, anywherev1.ControlPlaneInitialized) {
		// Someone has deleted Cluster API's objects. A spare machine must not become an empty cluster in their place.
		r.status.Consent.Withdrawn = true
	}
	switch {
	case r.Object.Annotations[anywherev1.PausedAnnotation] == anywherev1.PausedByCommand:
		const message = "a command is storing this cluster's objects; if it was cut short, run it again"
		return standing{reason: anywherev1.ReasonPaused, message: message}, nil
	case ptr.Deref(r.CAPI.Spec.Paused, false):
		return standing{reason: anywherev1.ReasonPaused, message: "Cluster API's Cluster of this name is paused"}, nil
	case r.IsForeign():
		return r.halt(failed(clusterInvalid, "Cluster API has a Cluster of this name that was made by other means: give this one another")), nil
	case r.LacksFile():
		return r.halt(standing{}), nil
	case !r.specHasSettled():
		return r.unchanged("reading the spec"), nil
	}
	p, obstacle, err := r.makePlan(ctx)
	if p == nil {
		return obstacle, err
	}
	r.plan, p.consent.Withdrawn = p, r.status.Consent.Withdrawn
	p.keepValidGrants()
	findings := p.Decide(ctx)
	if findings.HasErrors() {
		return r.halt(failedBy(clusterInvalid, findings)), nil
	}
	taken := p.takeApprovals()
	if len(taken) > 0 {
		p.Decide(ctx)
	}
	// The provider must have the permits before anything is ordered.
	r.publish(p)
	if err := r.save(ctx); err != nil {
		return standing{}, err
	}
	if err := r.clearApprovals(ctx, taken); err != nil {
		return standing{}, err
	}
	result, err := r.carryOut(ctx, p)
	if err == nil {
		r.finishRequest()
	}
	return result, err
}

// halt takes back every permit and counts no approval, since there is no plan that they could be for.
func (r *round) halt(why standing) standing {
	r.status.Permits, r.status.Plan, r.status.Consent.Grants = nil, nil, nil
	r.status.Consent.SeenApprovals = r.approvals()
	r.isHalted = !r.IsForeign()
	r.finishRequest()
	return why
}

// finishRequest lets a command trust the status from now on.
func (r *round) finishRequest() {
	if !r.status.Consent.Requested {
		return
	}
	r.status.Consent.Requested = false
	r.requests++
	meta.RemoveStatusCondition(&r.status.Conditions, anywherev1.AddOnsInstalled)
	for uid, m := range r.machines {
		// A node is judged afresh, as by a server that has just started.
		if m.last != nil && !m.last.Leaving() {
			delete(r.machines, uid)
		}
	}
}

// unchanged is the standing while there is no plan yet. A server that has just started does not doubt what the last one finished.
func (r *round) unchanged(doing string) standing {
	r.next = min(r.next, settlingTime)
	if r.isCarriedOut() && !r.status.Consent.Requested {
		return standing{}
	}
	return inProgress(doing)
}

func (r *round) specHasSettled() bool {
	if spec := r.Version() + render.Digest(r.approvals()); spec != r.spec {
		r.spec, r.specSeen = spec, time.Now()
	}
	if r.status.Consent.Requested {
		r.specSeen = time.Time{}
	}
	return time.Since(r.specSeen) >= settlingTime
}

func (r *round) publish(p *Plan) {
	r.status.Consent, r.status.Permits, r.status.Plan = *p.consent.DeepCopy(), nil, nil
	for _, g := range p.groups {
		// A group whose change waits takes no machine for it.
		if !p.waits(slices.Concat(g.leavers, g.replaced)) {
			r.status.Permits = append(r.status.Permits, p.permits(g)...)
		}
	}
	if losses := p.Losses(); len(losses) > 0 {
		r.status.Plan = &anywherev1.Plan{ID: p.id(), Losses: losses}
	}
}

// attempt changes with each command that asks for another try, and is part of every task's key.
func (r *round) attempt() int {
	if r.status.Consent.Requested {
		return r.requests + 1
	}
	return r.requests
}
