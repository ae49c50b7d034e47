package provider

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// credentialsRemoved is a condition of a worker that is being released. It is Unknown while that is tried.
	credentialsRemoved = "CredentialsRemoved"
	// removalPatience is how long a node that counts as Ready may hold up its release.
	removalPatience = 2 * time.Minute
	removalPoll     = time.Second
)

// takeCredentials keeps a worker from joining its cluster again, and tells whether that is over,
// for better or worse. Cluster API has drained the node by now, and deletes the Node afterwards.
func (p *provider) takeCredentials(ctx context.Context, cluster *clusterv1.Cluster,
	machine *infrav1.TinkerbellMachine, hardware *tinkv1.Hardware,
) (over bool, err error) {
	last := meta.FindStatusCondition(machine.Status.Conditions, credentialsRemoved)
	concluded := last != nil && last.Status != metav1.ConditionUnknown
	isWorker := !metav1.HasLabel(machine.ObjectMeta, clusterv1.MachineControlPlaneLabel)
	if concluded || !isWorker || !lives(cluster) || hardware.Spec.UserData == nil {
		return true, nil
	}
	w := worker{machine: machine, hardware: hardware}
	w.cluster, err = p.connect(ctx, cluster)
	if err == nil {
		err = w.removeCredentials(ctx)
	}
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	patient := last == nil || time.Since(last.LastTransitionTime.Time) < removalPatience
	if patient && mayPass(err) && wasInstalled(machine, hardware) {
		return false, p.noteRemoval(ctx, machine, metav1.ConditionUnknown, "Removing", err.Error())
	}

	if err == nil || !wasInstalled(machine, hardware) {
		err = p.noteRemoval(ctx, machine, metav1.ConditionTrue, "Removed", "")
	} else {
		err = p.leaveCredentials(ctx, w, err)
	}
	if err != nil || w.cluster == nil {
		return err == nil, err
	}
	// The token expires by itself, and Kubernetes collects the pods of a deleted Node.
	if err := errors.Join(w.revokeToken(ctx), w.deletePod(ctx)); err != nil {
		log.FromContext(ctx).Error(err, "Could not tidy the cluster after a worker")
	}
	return true, nil
}

// leaveCredentials makes them useless, if it can, and tells the user.
func (p *provider) leaveCredentials(ctx context.Context, w worker, why error) error {
	outcome := "the cluster would take it back, so keep it off"
	if w.cluster != nil && !errors.Is(why, errNameTaken) && w.bar(ctx) == nil {
		outcome = "the cluster refuses it as a node until it is installed again"
	}
	message := fmt.Sprintf("its kubelet's credentials may remain on its disk, since %v; %s. `ingot wipe %s` erases them",
		why, outcome, w.hardware.Name)
	if err := p.noteRemoval(ctx, w.machine, metav1.ConditionFalse, "Remain", message); err != nil {
		return err
	}
	p.events.Record(phase.EventOf(w.hardware, timeline.Power, timeline.Warning, message))
	return nil
}

// lives tells whether a cluster has started and is to stay. One that is being deleted may be dead, and is never called.
func lives(cluster *clusterv1.Cluster) bool {
	return cluster.DeletionTimestamp.IsZero() && ptr.Deref(cluster.Status.Initialization.ControlPlaneInitialized, false)
}

// mayPass tells whether another try may end otherwise.
func mayPass(err error) bool {
	_, unanswered := errors.AsType[*url.Error](err)
	_, busy := apierrors.SuggestsClientDelay(err)
	return unanswered || busy || errors.Is(err, errPodRuns)
}

func (p *provider) noteRemoval(ctx context.Context, machine *infrav1.TinkerbellMachine,
	status metav1.ConditionStatus, reason, message string,
) error {
	before := machine.DeepCopy()
	condition := metav1.Condition{Type: credentialsRemoved, Status: status, Reason: reason, Message: message}
	if !meta.SetStatusCondition(&machine.Status.Conditions, condition) {
		return nil
	}
	return p.client.Status().Patch(ctx, machine, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
