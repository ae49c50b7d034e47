// Package capi runs upstream Cluster API's core, kubeadm bootstrap and kubeadm
// control plane controllers inside this process.
package capi

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	oldbootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1" //nolint:staticcheck // See Start.
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	oldcontrolplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta1" //nolint:staticcheck // See Start.
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	oldclusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // See Start.
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

const (
	// These are the defaults of upstream's flags.
	resyncPeriod  = 10 * time.Minute
	workloadQPS   = 20
	workloadBurst = 30

	// reconnectInterval is how soon a new cluster is noticed. Upstream waits 30 s.
	reconnectInterval = 2 * time.Second
	// shutdownPatience keeps a call to a dead cluster from holding up the exit.
	shutdownPatience = 3 * time.Second
)

// AddToScheme adds Cluster API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(clusterv1.AddToScheme(scheme), bootstrapv1.AddToScheme(scheme), controlplanev1.AddToScheme(scheme))
}

// setFeatures turns off a rate limit that is meant for fleets of clusters, and
// a kind that bare metal has no use for. The switches are process-wide.
var setFeatures = sync.OnceValue(func() error {
	return feature.MutableGates.SetFromMap(map[string]bool{string(feature.ReconcilerRateLimiting): false, string(feature.MachinePool): false})
})

// starts makes the names of caches unique in the process: a repeated one panics.
var starts atomic.Int64

// component is one of upstream's programs. Each keeps a manager of its own,
// since each strips other fields from the objects that it caches.
type component struct {
	name           string
	cache          func(scheme *runtime.Scheme, name, namespace string, resync time.Duration) cache.Options
	client         client.Options
	workloadCache  clustercache.CacheOptions
	workloadClient func(name string, qps float32, burst int) clustercache.ClientOptions
	secretClient   func(manager.Manager) (client.Client, error)
	setup          func(context.Context, wiring) error
}

// wiring is what a component's controllers are made from.
type wiring struct {
	manager.Manager
	workloads clustercache.ClusterCache
	secrets   client.Client
	log       *zap.Logger
}

// Start runs the controllers until ctx ends, and returns once the webhooks in
// hooks can answer. The group that it returns ends when they have all stopped.
func Start(ctx context.Context, store *rest.Config, hooks webhook.Server, log *zap.Logger) (*errgroup.Group, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, AddToScheme,
		// The webhooks do not start without these, though it is the store that converts them.
		oldclusterv1.AddToScheme, oldbootstrapv1.AddToScheme, oldcontrolplanev1.AddToScheme)
	if err := errors.Join(setFeatures(), kinds.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	var managers []manager.Manager
	for _, c := range []component{core(), bootstrap(), controlPlane()} {
		mgr, err := c.newManager(ctx, store, scheme, hooks, log.Named(c.name))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		managers = append(managers, mgr)
	}
	group, running := errgroup.WithContext(ctx)
	for _, mgr := range managers {
		group.Go(func() error { return mgr.Start(running) })
	}
	// Webhooks read through their manager's cache.
	for _, mgr := range managers {
		if !mgr.GetCache().WaitForCacheSync(running) {
			return nil, errors.Join(group.Wait(), ctx.Err())
		}
	}
	return group, nil
}

func (c component) newManager(ctx context.Context, store *rest.Config, scheme *runtime.Scheme, hooks webhook.Server, log *zap.Logger) (manager.Manager, error) {
	name := fmt.Sprintf("ingot-%s-%d", c.name, starts.Add(1))
	mgr, err := manager.New(store, manager.Options{
		Scheme:                  scheme,
		Logger:                  zapr.NewLogger(log),
		Metrics:                 metrics.Options{BindAddress: "0"},
		Cache:                   c.cache(scheme, name, "", resyncPeriod),
		Client:                  c.client,
		WebhookServer:           hooks,
		Controller:              config.Controller{SkipNameValidation: new(true)},
		GracefulShutdownTimeout: new(shutdownPatience),
	})
	if err != nil {
		return nil, err
	}
	w := wiring{Manager: mgr, log: log}
	if w.secrets, err = c.secretClient(mgr); err != nil {
		return nil, err
	}
	w.workloads, err = clustercache.SetupWithManager(ctx, mgr, clustercache.Options{
		SecretClient: w.secrets, Cache: c.workloadCache, Client: c.workloadClient(name, workloadQPS, workloadBurst),
	}, controller.Options{MaxConcurrentReconciles: workers})
	if err != nil {
		return nil, err
	}
	w.workloads.(interface{ SetConnectionCreationRetryInterval(time.Duration) }).SetConnectionCreationRetryInterval(reconnectInterval)
	return mgr, c.setup(ctx, w)
}
