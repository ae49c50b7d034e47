package stack

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/cluster/capi"
	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/migration"
	"github.com/ingot/ingot/internal/store/state"
)

// backend is the API server that holds the objects: our own, or an existing cluster's.
type backend struct {
	config *rest.Config
	// direct is nil for an existing cluster.
	direct *apiserver.Direct
	// hooks takes Cluster API's webhooks. It is nil where upstream's Cluster API runs.
	hooks webhook.Server
	// openHooks returns once the API server calls them.
	openHooks func() error
	// check returns why our own store takes no writes. An existing cluster's is judged by the leader's Lease.
	check func(context.Context) error
	// migrate brings an existing cluster's objects to the present format. Our own store has that when it starts.
	migrate func() error
	// scrub has deleted keys taken out of our own store's files.
	scrub func() error
	close func() error
}

func nothingToDo() error { return nil }

func (s *Stack) openBackend(ctx context.Context) (backend, error) {
	if s.options.Cluster != nil {
		return s.joinCluster(ctx)
	}
	upstream, err := deploy.ClusterAPICRDs()
	if err != nil {
		return backend{}, err
	}
	hooks := apiserver.NewWebhooks(upstream...)
	server, release, err := state.Start(ctx, apiserver.Options{Dir: s.options.StateDir, Admission: hooks, Log: s.Log.Named("store")})
	if err != nil {
		return backend{}, err
	}
	s.Go(ctx, func() error {
		select {
		case err := <-server.Done():
			return fmt.Errorf("the store in %s has stopped: %w", s.options.StateDir, err)
		case <-ctx.Done():
			return nil
		}
	})
	direct, err := server.Direct()
	if err != nil {
		return backend{}, errors.Join(err, release())
	}
	b := backend{config: server.RESTConfig(), direct: direct, hooks: hooks, check: server.Check, migrate: nothingToDo, close: release}
	b.scrub = func() error { return apiserver.RequestScrub(s.options.StateDir) }
	b.openHooks = func() error {
		hooks.Open()
		return nil
	}
	return b, nil
}

// StoreReady tells whether the store takes writes.
func (s *Stack) StoreReady(ctx context.Context) bool {
	return s.checkStore == nil || s.checkStore(ctx) == nil
}

func (s *Stack) joinCluster(ctx context.Context) (backend, error) {
	cluster := s.options.Cluster
	b := backend{config: cluster.Config, scrub: nothingToDo, close: nothingToDo}
	b.migrate = func() error { return migration.Run(ctx, s.Client) }
	if cluster.HasClusterAPI {
		return b, nil
	}
	hooks, err := cluster.NewWebhooks()
	if err != nil {
		return backend{}, err
	}
	s.Go(ctx, func() error { return hooks.Serve(ctx, s.Log.Named("webhooks")) })
	b.hooks, b.openHooks = hooks, func() error { return hooks.AwaitCalls(ctx, s.Client) }
	return b, nil
}

// startClusterAPI runs upstream's controllers, unless the cluster has its own.
func (s *Stack) startClusterAPI(ctx context.Context, store backend) error {
	if store.hooks == nil {
		return nil
	}
	upstream, err := capi.Start(ctx, store.config, store.hooks, s.controllerLog("cluster-api"))
	if err != nil {
		return fmt.Errorf("starting Cluster API: %w", err)
	}
	s.Go(ctx, upstream.Wait)
	return store.openHooks()
}
