package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
)

const (
	// lockDuration is how long a Lease that is not renewed keeps others out.
	lockDuration = 15 * time.Second
	lockRenewal  = 2 * time.Second
)

// ErrLockLost is the cause with which a locked job's context ends, if another command has taken over.
var ErrLockLost = errors.New("this command was silent for too long, and another has taken over")

// WithLock runs job while no other command, on any host, works on the same subject in the store.
func WithLock(ctx context.Context, store client.Client, subject string, job func(context.Context) error) error {
	lease, err := takeLease(ctx, store, subject)
	if err != nil {
		return err
	}
	locked, stop := context.WithCancelCause(ctx)
	// The job tidies up after Ctrl-C, and needs the lock until then.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	var renewals sync.WaitGroup
	renewals.Go(func() {
		wait.UntilWithContext(renewing, func(ctx context.Context) {
			if err := renew(ctx, store, lease); errors.Is(err, ErrLockLost) {
				stop(err)
			}
		}, lockRenewal)
	})
	err = job(locked)
	stopRenewing()
	renewals.Wait()
	if errors.Is(context.Cause(locked), ErrLockLost) {
		return ErrLockLost
	}
	stop(nil)

	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockRenewal)
	defer cancel()
	// A Lease that cannot be deleted runs out.
	_ = store.Delete(ending, lease, client.Preconditions{UID: &lease.UID})
	return err
}

// renew leaves any other failure to its next call.
func renew(ctx context.Context, store client.Client, lease *coordinationv1.Lease) error {
	stored := &coordinationv1.Lease{}
	err := store.Get(ctx, client.ObjectKeyFromObject(lease), stored)
	if apierrors.IsNotFound(err) || err == nil && stored.UID != lease.UID {
		return ErrLockLost
	}
	if err != nil {
		return err
	}
	stored.Spec.RenewTime = new(metav1.NowMicro())
	return store.Update(ctx, stored)
}

// takeLease watches a Lease that another holds. It goes by renewals and not by their times, since two hosts' clocks may disagree.
func takeLease(ctx context.Context, store client.Client, subject string) (*coordinationv1.Lease, error) {
	// With no name, this host is taken for another.
	host, _ := os.Hostname()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: anywherev1.SystemNamespace, Name: "ingot-command-" + subject}}
	lease.Spec.HolderIdentity = new(fmt.Sprintf("%s %d", host, os.Getpid()))
	lease.Spec.LeaseDurationSeconds = new(int32(lockDuration.Seconds()))
	var first coordinationv1.Lease
	since := time.Now()
	err := wait.PollUntilContextCancel(ctx, lockRenewal/10, true, func(ctx context.Context) (bool, error) {
		if err := store.Create(ctx, lease); !apierrors.IsAlreadyExists(err) {
			return true, err
		}
		var held coordinationv1.Lease
		if err := store.Get(ctx, client.ObjectKeyFromObject(lease), &held); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		if first.UID == "" {
			first = held
		}
		otherHost, process, _ := strings.Cut(ptr.Deref(held.Spec.HolderIdentity, ""), " ")
		if held.ResourceVersion != first.ResourceVersion {
			return false, fmt.Errorf("another ingot is at work on %s, as process %s on %s: wait for it, or stop it", subject, process, otherHost)
		}
		if time.Since(since) < lockDuration && (otherHost != host || runs(process)) {
			return false, nil
		}
		err := store.Delete(ctx, &held, client.Preconditions{ResourceVersion: &held.ResourceVersion})
		if apierrors.IsConflict(err) {
			return false, nil
		}
		return false, client.IgnoreNotFound(err)
	})
	return lease, err
}

// runs spares the user who has killed a command the wait for its Lease.
func runs(process string) bool {
	pid, err := strconv.Atoi(process)
	return err != nil || !errors.Is(unix.Kill(pid, 0), unix.ESRCH)
}
