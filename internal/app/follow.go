package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/state"
)

// goal is what a command waits for.
type goal struct {
	// condition is the Cluster's that has to be true.
	condition string
	// missing says what is not there after the timeout, which is zero for none.
	missing string
	timeout time.Duration
	// servesMachines is set if a machine has to netboot or to call.
	servesMachines bool
}

// carryOut stores the plan and follows the Cluster to the goal. However else it ends, nothing more is erased for it.
func (s *session) carryOut(ctx context.Context, p *Plan, wanted goal) (err error) {
	name := p.Cluster.Name
	now, err := cluster.ReadState(ctx, s.store, nil, name)
	if err != nil {
		return err
	}
	if now.Version() != p.seen.Version() {
		return fmt.Errorf("someone else has changed %s since this plan was made, so nothing was done: run the same command again", name)
	}
	// The services come first, since a BMC switches its machine on as soon as that is chosen.
	var isOrdered atomic.Bool
	if wanted.servesMachines {
		if err := s.serveMachines(ctx, isOrdered.Load); err != nil {
			return err
		}
	}
	defer func() {
		if err != nil && !errors.Is(context.Cause(ctx), state.ErrLockLost) {
			s.withdraw(ctx, name)
		}
	}()
	object, err := s.apply(ctx, p)
	if err != nil {
		return err
	}
	return (&follower{session: s, goal: wanted, object: object, isOrdered: &isOrdered, begun: time.Now()}).run(ctx)
}

// withdraw works after Ctrl-C too.
func (s *session) withdraw(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyingPatience)
	defer cancel()
	if err := cluster.Withdraw(ctx, s.store, name); err != nil {
		s.progress.Say("warning: the consent could not be withdrawn, so the machines that are due may still be erased: %v", err)
	}
}

// follower watches a Cluster's status.
type follower struct {
	*session
	goal
	object *anywherev1.Cluster
	// isOrdered is set once the first machine would be installed if it booted.
	isOrdered     *atomic.Bool
	hasKubeconfig bool
	begun         time.Time
}

func (f *follower) run(ctx context.Context) error {
	return await(ctx, func(ctx context.Context) (bool, error) {
		now := &anywherev1.Cluster{}
		err := f.store.Get(ctx, client.ObjectKeyFromObject(f.object), now)
		switch {
		case client.IgnoreNotFound(err) != nil:
			return false, err
		case now.UID != f.object.UID || !now.DeletionTimestamp.IsZero():
			return false, fmt.Errorf("someone else has deleted the Cluster %s", f.object.Name)
		}
		if isDone, err := f.judge(ctx, now.Status); isDone || err != nil {
			return isDone, err
		}
		if f.timeout > 0 && time.Since(f.begun) > f.timeout {
			const text = "%s after %s. This is where it stopped:\n%sRun the same command again to go on"
			return false, fmt.Errorf(text, f.missing, f.timeout, f.account(ctx, now.Status))
		}
		return false, nil
	})
}

func (f *follower) judge(ctx context.Context, status anywherev1.ClusterStatus) (isDone bool, err error) {
	reconciled := meta.FindStatusCondition(status.Conditions, anywherev1.Reconciled)
	// Until the controller has taken the request, the status is about an earlier one.
	if status.Consent.Requested || reconciled == nil {
		return false, nil
	}
	if err := f.noteProgress(ctx, status); err != nil {
		return false, err
	}
	if reconciled.Status == metav1.ConditionTrue || reconciled.Reason == anywherev1.ReasonInProgress {
		return meta.IsStatusConditionTrue(status.Conditions, f.condition), nil
	}
	err = errors.New(reconciled.Message)
	for _, name := range status.RefusedMachines {
		err = f.leaveAlone(ctx, &tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Namespace: stack.Namespace, Name: name}}, err)
	}
	return false, err
}

// noteProgress hands the cluster to the user as soon as it has an API server, so that there is a way in if a later step fails.
func (f *follower) noteProgress(ctx context.Context, status anywherev1.ClusterStatus) error {
	name := f.object.Name
	if status.AdminGroup != "" && !f.hasKubeconfig {
		f.isOrdered.Store(true)
		text, err := cluster.AdminKubeconfig(ctx, f.store, name, status.AdminGroup)
		if err != nil {
			return client.IgnoreNotFound(err)
		}
		f.hasKubeconfig = true
		return writeKubeconfig(name, text)
	}
	if f.isOrdered.Load() {
		return nil
	}
	var orders tinkv1.WorkflowList
	err := f.store.List(ctx, &orders, client.InNamespace(stack.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: name})
	f.isOrdered.Store(slices.ContainsFunc(orders.Items, func(order tinkv1.Workflow) bool { return order.Status.State != "" }))
	return err
}

// account tells where each machine has stopped, or else what the status says.
func (f *follower) account(ctx context.Context, status anywherev1.ClusterStatus) string {
	var text strings.Builder
	if now, err := cluster.ReadState(ctx, f.store, nil, f.object.Name); err == nil {
		for _, n := range now.Nodes {
			if diagnosis, found := f.courses.diagnosis(n.Hardware.Name); found {
				fmt.Fprintln(&text, timeline.Describe(diagnosis))
			} else if obstacle := n.Obstacle(); obstacle != "" {
				fmt.Fprintf(&text, "%s waits: %s\n", cmp.Or(n.Hardware.Name, n.Owner.Name), obstacle)
			}
		}
	}
	if ready := meta.FindStatusCondition(status.Conditions, anywherev1.Ready); text.Len() == 0 && ready != nil {
		fmt.Fprintln(&text, ready.Reason+": "+ready.Message)
	}
	return text.String()
}
