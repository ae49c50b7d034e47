package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/gofrs/flock"
	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/kubeevents"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/leader"
	"github.com/ingot/ingot/internal/store/management"
	"github.com/ingot/ingot/internal/store/state"
)

const (
	// renewalPatience is a few of a leader's renewals.
	renewalPatience = 5 * time.Second
	// takeoverPatience lets a standby win the Lease, and a new leader start its controllers.
	takeoverPatience = 2 * time.Minute
)

// Leader returns the host on which an `ingot serve` leads in a management cluster.
func Leader(ctx context.Context, store client.Reader, at state.Location) (host string, err error) {
	firstSeen := map[string]time.Time{}
	err = wait.PollUntilContextTimeout(ctx, time.Second, renewalPatience, true, func(ctx context.Context) (bool, error) {
		leases, err := readLeases(ctx, store)
		for _, lease := range leases {
			renewed, holder := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time, ptr.Deref(lease.Spec.HolderIdentity, "")
			first, seen := firstSeen[lease.Namespace]
			firstSeen[lease.Namespace] = renewed
			// Where the two clocks disagree, a renewal still shows that the holder lives.
			fresh := time.Since(renewed).Abs().Seconds() < float64(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))
			if holder != "" && (fresh || seen && !renewed.Equal(first)) {
				host, _, _ = strings.Cut(holder, "_")
				return true, nil
			}
		}
		return false, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		err = fmt.Errorf("no `ingot serve` holds the Lease %s in %s: see `kubectl --kubeconfig %s -n %s get pods`, or start one. %s",
			leader.LeaseName, at.Describe(), at.Kubeconfig, management.DefaultNamespace, state.OtherManagers)
	}
	return host, err
}

// readLeases looks in every namespace if it may, since `serve` can be given any.
func readLeases(ctx context.Context, store client.Reader) ([]coordinationv1.Lease, error) {
	var all coordinationv1.LeaseList
	err := store.List(ctx, &all, client.MatchingFields{metav1.ObjectNameField: leader.LeaseName})
	if apierrors.IsForbidden(err) {
		all.Items = make([]coordinationv1.Lease, 1)
		err = client.IgnoreNotFound(store.Get(ctx, client.ObjectKey{Namespace: management.DefaultNamespace, Name: leader.LeaseName}, &all.Items[0]))
	}
	return all.Items, err
}

// AttachThrough is Attach for an `ingot serve` whose store is a management cluster. The
// timeline travels as Events. Two jobs cannot share a folder, but those of other hosts go unseen.
func AttachThrough(ctx context.Context, at state.Location, options Options, job func(context.Context, *Stack) error) error {
	store, err := state.Connect(at.Kubeconfig)
	if err != nil {
		return err
	}
	if _, err := Leader(ctx, store, at); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(at.StateDir, 0o700), awaitWebhooks(ctx, store)); err != nil {
		return err
	}
	lock := flock.New(at.StateDir, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked {
		return errors.Join(fmt.Errorf("another ingot is at work in the folder %s: wait for it, or stop it", at.StateDir), err)
	}
	s, running := newAttached(ctx, store, options)
	s.Go(running, func() error { return keepsLeader(running, store, at) })
	// The Events outlast the Tracker, to take its last ones.
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	own := kubeevents.NewRecorder(store, Namespace, kubeevents.Command, zap.NewNop())
	s.parts.Go(func() { own.Run(recording) })
	s.parts.Go(func() {
		defer stopRecording()
		s.Tracker.Run(running, options.Progress, timeline.RecorderFunc(func(event timeline.Event) {
			if event.Machine != "" {
				own.Record(event)
			}
		}))
	})
	err = kubeevents.Follow(logr.NewContext(running, logr.Discard()), store, Namespace, func(entry journal.Entry) {
		switch {
		case entry.Machine == "":
			// Only this process has the rows, of which one may be this MAC mistyped.
			s.Tracker.Record(entry.Event())
		case entry.Kind != timeline.Stalled:
			s.relay(entry)
		}
	})
	if err == nil {
		err = job(running, s)
	}
	return s.finish(running, err)
}

// awaitWebhooks is for a leader that has only just begun, and whose Cluster API admits no object yet.
func awaitWebhooks(ctx context.Context, store client.Client) (refusal error) {
	err := wait.PollUntilContextTimeout(ctx, time.Second, takeoverPatience, true, func(context.Context) (bool, error) {
		probe := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, GenerateName: "probe-"}, Spec: clusterv1.ClusterSpec{Paused: new(true)}}
		refusal = store.Create(ctx, probe, client.DryRunAll)
		return !apierrors.IsInternalError(refusal), nil
	})
	if err != nil || apierrors.IsNotFound(refusal) || apierrors.IsForbidden(refusal) {
		return fmt.Errorf("the management cluster takes no Cluster in %s: %w", Namespace, refusal)
	}
	return nil
}

// keepsLeader fails once the cluster has long been without one.
func keepsLeader(ctx context.Context, store client.Reader, at state.Location) error {
	lastSeen := time.Now()
	return wait.PollUntilContextCancel(ctx, renewalPatience, false, func(ctx context.Context) (bool, error) {
		if _, err := Leader(ctx, store, at); err == nil {
			lastSeen = time.Now()
		} else if time.Since(lastSeen) > takeoverPatience {
			return false, fmt.Errorf("%w. Then repeat this command, and it resumes", err)
		}
		return false, nil
	})
}
