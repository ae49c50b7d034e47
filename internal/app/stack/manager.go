package stack

import (
	"github.com/go-logr/zapr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/store/state"
)

// newManager returns that of Ingot's own controllers.
func (s *Stack) newManager(store backend) (manager.Manager, error) {
	scheme, err := state.Scheme()
	if err != nil {
		return nil, err
	}
	if s.Client, err = client.New(store.config, client.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	options := manager.Options{
		Scheme:     scheme,
		Logger:     zapr.NewLogger(s.controllerLog("controllers")),
		Metrics:    metrics.Options{BindAddress: "0"},
		Cache:      cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Controller: config.Controller{SkipNameValidation: new(true)},
	}
	if s.secrets() == bmc.PollSecrets {
		options.Client.Cache = &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}
	}
	if store.direct == nil {
		return manager.New(store.config, options)
	}
	options.Cache.NewInformer = store.direct.NewInformer
	mgr, err := manager.New(store.config, options)
	return managerWithReader{mgr, store.direct.Reader(s.Client)}, err
}

// managerWithReader gives the controllers another way to read from the store itself.
type managerWithReader struct {
	manager.Manager
	live client.Reader
}

func (m managerWithReader) GetAPIReader() client.Reader { return m.live }

// secrets keeps Ingot from listing or caching the Secrets of a cluster that is not its own.
func (s *Stack) secrets() bmc.Secrets {
	if s.options.Cluster != nil {
		return bmc.PollSecrets
	}
	return bmc.WatchSecrets
}
