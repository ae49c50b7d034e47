// Package leader lets one of several replicas work at a time, by a Kubernetes Lease.
package leader

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
)

// LeaseName is the name of the Lease.
const LeaseName = "ingot"

// The times of Kubernetes' own controllers. A leader that cannot renew stops five seconds before another may start.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// Election is one replica's part in choosing a leader.
type Election struct {
	Config    *rest.Config
	Namespace string
	// Standby hears of each other replica that this one waits for.
	Standby func(leader string)
}

// Run waits for the Lease, and holds it while lead runs. If the Lease is lost, lead's
// context ends and Run returns the reason. It is released only once lead has returned.
func (e Election) Run(ctx context.Context, lead func(context.Context) error) error {
	leading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	lease, err := e.newLease(stop)
	if err != nil {
		return err
	}
	won := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lease, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(won) },
			OnStoppedLeading: lease.expire,
			OnNewLeader: func(leader string) {
				if leader != "" && leader != lease.Identity() && leading.Err() == nil {
					e.Standby(leader)
				}
			},
		},
	})
	if err != nil {
		return err
	}
	// The renewals outlast ctx, so that no standby starts while this replica is still stopping.
	renewing, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		elector.Run(renewing)
	}()
	select {
	case <-won:
		err = lead(leading)
	case <-leading.Done():
	}
	lost := leading.Err() != nil && ctx.Err() == nil
	resign()
	<-resigned
	if lost {
		return context.Cause(leading)
	}
	if elector.IsLeader() {
		lease.release(context.WithoutCancel(ctx))
	}
	return err
}

// lease tells of its loss sooner than client-go, which goes on for the whole
// renewDeadline after it has seen another holder, or after the process was frozen.
type lease struct {
	*resourcelock.LeaseLock
	lose context.CancelCauseFunc
	// deadline is nil until the Lease has been won.
	deadline *time.Timer
}

func (e Election) newLease(lose context.CancelCauseFunc) (*lease, error) {
	config := rest.CopyConfig(e.Config)
	// One call that hangs must leave time for another.
	config.Timeout = renewDeadline / 2
	leases, clientErr := coordination.NewForConfig(config)
	host, hostErr := os.Hostname()
	return &lease{lose: lose, LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: LeaseName}, Client: leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + strings.ToLower(rand.Text()[:8])},
	}}, errors.Join(clientErr, hostErr)
}

func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	if err == nil && l.deadline != nil && record.HolderIdentity != l.Identity() {
		l.lose(fmt.Errorf("this replica has stopped, since the Lease %s has passed to %q", l.Describe(), record.HolderIdentity))
	}
	return record, raw, err
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.extend(record, l.LeaseLock.Create(ctx, record))
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.extend(record, l.LeaseLock.Update(ctx, record))
}

// extend counts from before the write, since others count from after it.
func (l *lease) extend(record resourcelock.LeaderElectionRecord, writeErr error) error {
	switch left := retryPeriod + renewDeadline - time.Since(record.RenewTime.Time); {
	case writeErr != nil:
	case l.deadline == nil:
		l.deadline = time.AfterFunc(left, l.expire)
	default:
		l.deadline.Reset(left)
	}
	return writeErr
}

func (l *lease) expire() {
	l.lose(fmt.Errorf("this replica has stopped, since it could not renew the Lease %s in time: check the API server, and the way to it", l.Describe()))
}

// release spares a standby the wait. client-go's own would also run after a failed
// renewal, while the leader still works. If it fails, the Lease runs out by itself.
func (l *lease) release(ctx context.Context) {
	// The API server may still carry out a renewal that was given up, between this read and this write.
	_ = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := l.LeaseLock.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err
		}
		record.HolderIdentity = ""
		return l.LeaseLock.Update(ctx, *record)
	})
}
