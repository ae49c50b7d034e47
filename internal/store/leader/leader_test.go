package leader_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
	"github.com/ingot/ingot/internal/store/leader"
)

func election(config *rest.Config) leader.Election {
	return leader.Election{Config: config, Namespace: apiserver.Namespace, Standby: func(string) {}}
}

func holder(t *testing.T, config *rest.Config) string {
	lease, err := coordination.NewForConfigOrDie(config).Leases(apiserver.Namespace).Get(t.Context(), leader.LeaseName, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return *lease.Spec.HolderIdentity
}

func TestTheLeaseIsReleasedOnlyAfterTheWorkHasEnded(t *testing.T) {
	t.Parallel()
	config, failure := apiservertest.Start(t), errors.New("a port is taken")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	err := election(config).Run(ctx, func(ctx context.Context) error {
		waiting, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		standby := election(config)
		standby.Standby = func(string) { giveUp() }
		stop()
		<-ctx.Done()
		if err := standby.Run(waiting, func(context.Context) error { return errors.New("it leads too") }); err != nil || holder(t, config) == "" {
			t.Errorf("a second replica, while the first is stopping: %v; the holder is %q", err, holder(t, config))
		}
		return failure
	})
	if !errors.Is(err, failure) || holder(t, config) != "" {
		t.Errorf("got %v and the holder %q, want the work's error and none", err, holder(t, config))
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestTheLeaseIsReleasedThoughARenewalArrivesLate(t *testing.T) {
	t.Parallel()
	config := apiservertest.Start(t)
	leases := coordination.NewForConfigOrDie(config).Leases(apiserver.Namespace)
	var lateRenewal sync.Once
	overtaken := rest.CopyConfig(config)
	overtaken.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			// The leader reads the Lease that it holds only to release it.
			if err == nil && request.Method == http.MethodGet && response.StatusCode == http.StatusOK {
				lateRenewal.Do(func() {
					_, err = leases.Patch(t.Context(), leader.LeaseName, types.MergePatchType,
						[]byte(`{"spec": {"renewTime": "2030-01-01T00:00:00.000000Z"}}`), metav1.PatchOptions{})
				})
			}
			return response, err
		})
	})
	if err := election(overtaken).Run(t.Context(), func(context.Context) error { return nil }); err != nil || holder(t, config) != "" {
		t.Errorf("got %v and the holder %q, want neither", err, holder(t, config))
	}
}

func TestALeaderStopsWhenAnotherHasTheLease(t *testing.T) {
	t.Parallel()
	config := apiservertest.Start(t)
	err := election(config).Run(t.Context(), func(ctx context.Context) error {
		_, err := coordination.NewForConfigOrDie(config).Leases(apiserver.Namespace).Patch(ctx, leader.LeaseName, types.MergePatchType,
			[]byte(`{"spec": {"holderIdentity": "rival"}}`), metav1.PatchOptions{})
		if err == nil {
			<-ctx.Done()
		}
		return err
	})
	if err == nil || !strings.Contains(err.Error(), `has passed to "rival"`) || holder(t, config) != "rival" {
		t.Errorf("got %v and the holder %q, want the rival in both", err, holder(t, config))
	}
}

func TestALeaderThatIsCutOffStopsBeforeAStandbyStarts(t *testing.T) {
	t.Parallel()
	config := apiservertest.Start(t)
	var cut atomic.Bool
	frail := rest.CopyConfig(config)
	frail.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if cut.Load() {
				return nil, errors.New("the cable is cut")
			}
			return next.RoundTrip(request)
		})
	})
	err := election(frail).Run(t.Context(), func(first context.Context) error {
		cut.Store(true)
		err := election(config).Run(t.Context(), func(context.Context) error { return first.Err() })
		if !errors.Is(err, context.Canceled) {
			t.Errorf("when the standby started, the first leader's context had the error %v", err)
		}
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "could not renew the Lease") {
		t.Errorf("got %v, want the failed renewal", err)
	}
}
