package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/gofrs/flock"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/kubeevents"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/leader"
	"github.com/ingot/ingot/internal/store/management"
)

const (
	// serveLock is held by an `ingot serve` on its state folder.
	serveLock = "serve.lock"
	// renewalPatience is a few of a leader's renewals.
	renewalPatience = 5 * time.Second
	// takeoverPatience lets a standby win the Lease, and a new leader start its controllers.
	takeoverPatience = 2 * time.Minute
)

// Share lets other commands work through the server on dir, until the lock is closed.
func Share(dir string) (io.Closer, error) {
	lock := flock.New(filepath.Join(dir, serveLock))
	return lock, lock.Lock()
}

// Served tells whether an `ingot serve` acts on the store. Otherwise a command runs a server of its own.
func (l Location) Served() bool {
	if l.Remote() || l.StateDir == "" {
		return l.Remote()
	}
	lock := flock.New(filepath.Join(l.StateDir, serveLock), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	isFree, err := lock.TryRLock()
	return err == nil && !isFree
}

// Exists tells whether there is a store to look into. A folder that cannot be read counts, so that opening it tells why.
func (l Location) Exists() bool {
	return l.Remote() || l.StateDir != "" && !errors.Is(apiserver.Exists(l.StateDir), fs.ErrNotExist)
}

// ServerHost returns the host of the `ingot serve` that leads in a management cluster, and fails if none does.
// It is empty for a folder, whose server is always on this host.
func (l Location) ServerHost(ctx context.Context, store client.Reader) (string, error) {
	if !l.Remote() {
		return "", nil
	}
	return Leader(ctx, store, l)
}

// DescribeServer returns a line that tells who answers the machines of a store that is Served.
func (l Location) DescribeServer(ctx context.Context) (string, error) {
	if !l.Remote() {
		return "the `ingot serve` that runs on " + l.StateDir + " answers the machines", nil
	}
	store, err := Connect(l.Kubeconfig)
	if err != nil {
		return "", err
	}
	host, err := Leader(ctx, store, l)
	return "the `ingot serve` on " + host + " answers the machines", err
}

// AwaitServerEnd returns, with the reason, once a store that was Served is so no more, or ctx has ended.
func (l Location) AwaitServerEnd(ctx context.Context, store client.Reader) error {
	lastSeen := time.Now()
	return wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		if !l.Served() {
			return false, fmt.Errorf("the `ingot serve` on %s has stopped. Start it again and repeat this command", l.StateDir)
		}
		if _, err := l.ServerHost(ctx, store); err == nil {
			lastSeen = time.Now()
		} else if time.Since(lastSeen) > takeoverPatience {
			return false, fmt.Errorf("%w. Then repeat this command, and it resumes", err)
		}
		return false, nil
	})
}

// Timeline returns what machines have done, oldest first. A management cluster keeps only the last hour or so.
func (l Location) Timeline(ctx context.Context) ([]journal.Entry, error) {
	if !l.Remote() {
		return journal.Read(l.StateDir)
	}
	store, err := Connect(l.Kubeconfig)
	if err != nil {
		return nil, err
	}
	return kubeevents.Read(ctx, store, "")
}

// Follow calls visit, in the background and until ctx ends, with what the store's server adds to the timeline.
func (l Location) Follow(ctx context.Context, visit func(journal.Entry)) error {
	if !l.Remote() {
		journal.Follow(ctx, l.StateDir, visit)
		return nil
	}
	store, err := Connect(l.Kubeconfig)
	if err != nil {
		return err
	}
	return kubeevents.Follow(logr.NewContext(ctx, logr.Discard()), store, anywherev1.SystemNamespace, visit)
}

// Scrub has deleted keys taken out of a folder's files, and tells if they stay there for now.
func (l Location) Scrub() (remains string, err error) {
	if l.Remote() {
		return "", nil
	}
	if l.Served() {
		remains = "the files of " + l.StateDir + " hold traces of the cluster's keys until `ingot serve` is next stopped"
	}
	return remains, apiserver.RequestScrub(l.StateDir)
}

// Leader returns the host on which an `ingot serve` leads in a management cluster.
func Leader(ctx context.Context, store client.Reader, at Location) (host string, err error) {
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
			leader.LeaseName, at.Describe(), at.Kubeconfig, management.DefaultNamespace, OtherManagers)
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

// OldCopy returns the folder that Scrub removes, or "" if there is none.
func (l Location) OldCopy() string {
	path := filepath.Join(l.StateDir, apiserver.OldFormatDir)
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}
