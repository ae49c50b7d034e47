// Package stack runs everything that provisioning needs in one process: the
// store, Cluster API, our own controllers, and the services that machines call.
package stack

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/apiserver"
	"github.com/ingot/ingot/internal/bmc"
	"github.com/ingot/ingot/internal/boots"
	"github.com/ingot/ingot/internal/capi"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/registry"
	"github.com/ingot/ingot/internal/state"
	"github.com/ingot/ingot/internal/timeline"
	"github.com/ingot/ingot/internal/ui"
	"github.com/ingot/ingot/workflows"
)

// Namespace holds the objects that Ingot makes.
const Namespace = "eksa-system"

// Options configures a Stack.
type Options struct {
	StateDir string
	Host     Host
	Network  boots.Network
	// HookImagesURL, if set, is where machines fetch HookOS.
	HookImagesURL string
	// Machines are the rows of hardware.csv.
	Machines []hardware.Machine
	// MayNetboot can refuse what a Hardware's allowPXE permits.
	MayNetboot func(*tinkv1.Hardware) bool
	Progress   *ui.Progress
	// Shared lets other commands Attach.
	Shared bool
	// KeepOtherRows has Import leave alone the stored rows that Machines lacks.
	KeepOtherRows bool
}

// Stack is the running whole. It answers no machine until ServeMachines.
type Stack struct {
	// Client reads from the store itself, never from a cache.
	Client  client.Client
	Images  *image.Cache
	Tracker *timeline.Tracker
	Log     *zap.Logger

	options Options
	cached  client.Reader
	engine  *workflows.Engine
	index   *boots.Index
	bootDir func() (string, error)
	parts   sync.WaitGroup
	stop    context.CancelCauseFunc
	// attached is set when another process runs the services and the controllers.
	attached bool
}

// Run starts a Stack, runs job on it, and stops it. If a part of the Stack dies,
// job's context ends and Run returns the reason.
func Run(ctx context.Context, options Options, job func(context.Context, *Stack) error) error {
	records, err := openRecords(options)
	if err != nil {
		return err
	}
	defer records.close()
	running, stop := context.WithCancelCause(ctx)
	s := &Stack{
		Images: options.Host.Images(), Tracker: records.tracker, Log: records.log,
		options: options, index: boots.NewIndex(), stop: stop,
	}
	s.bootDir = sync.OnceValues(func() (string, error) { return s.ensureHookOS(running) })

	store, hooks, err := s.openStore(ctx)
	if err != nil {
		stop(nil)
		return err
	}
	// A job that serves no machine may run where HookOS cannot be built.
	if options.Network.Address.IsValid() {
		s.Go(running, func() error {
			_, err := s.bootDir()
			return err
		})
	}
	s.Go(running, func() error {
		select {
		case err := <-store.Done():
			return fmt.Errorf("the store in %s has stopped: %w", options.StateDir, err)
		case <-running.Done():
			return nil
		}
	})
	if err = s.startControllers(running, store.RESTConfig(), hooks); err == nil {
		err = s.share(func() error { return job(running, s) })
	}
	return errors.Join(s.finish(running, err), store.Close())
}

// finish stops the Stack's parts, and returns why the job ended.
func (s *Stack) finish(running context.Context, jobErr error) error {
	if running.Err() != nil && jobErr != nil {
		jobErr = context.Cause(running)
	}
	s.stop(nil)
	s.parts.Wait()
	return jobErr
}

// Attached tells whether another process answers the machines.
func (s *Stack) Attached() bool { return s.attached }

// Go runs a part of the Stack, which must end with ctx. Its failure ends the whole.
func (s *Stack) Go(ctx context.Context, part func() error) {
	s.parts.Go(func() {
		if err := part(); err != nil && ctx.Err() == nil {
			s.stop(err)
		}
	})
}

func (s *Stack) openStore(ctx context.Context) (*apiserver.Server, *apiserver.Webhooks, error) {
	ours, oursErr := deploy.CRDs()
	upstream, upstreamErr := capi.CRDs()
	if err := errors.Join(oursErr, upstreamErr); err != nil {
		return nil, nil, err
	}
	hooks := apiserver.NewWebhooks(upstream...)
	// The store outlives ctx, so that controllers can finish what they are writing.
	store, err := apiserver.Start(context.WithoutCancel(ctx), apiserver.Options{
		Dir: s.options.StateDir, CRDs: slices.Concat(ours, upstream), Admission: hooks, Log: s.Log.Named("store"),
	})
	return store, hooks, err
}

func (s *Stack) startControllers(ctx context.Context, store *rest.Config, hooks *apiserver.Webhooks) error {
	mgr, err := s.newManager(store)
	if err != nil {
		return err
	}
	s.engine, err = workflows.NewEngine(ctx, mgr, workflows.Options{
		KeyFile: filepath.Join(s.options.StateDir, "agents.key"),
		Images:  s.offerImage, Supplies: s.supplies(), Events: s.Tracker, Log: s.Log.Named("workflows"),
	})
	if err != nil {
		return err
	}
	s.cached = mgr.GetCache()
	indexed, err := s.followHardware(ctx, mgr.GetCache())
	if err := errors.Join(err, provider.Setup(mgr), bmc.Setup(mgr, s.Tracker)); err != nil {
		return err
	}
	upstream, err := capi.Start(ctx, store, hooks, s.Log.Named("cluster-api"))
	if err != nil {
		return fmt.Errorf("starting Cluster API: %w", err)
	}
	s.Go(ctx, upstream.Wait)
	s.Go(ctx, func() error { return mgr.Start(ctx) })
	return indexed()
}

func (s *Stack) newManager(store *rest.Config) (manager.Manager, error) {
	scheme, err := state.Scheme()
	if err != nil {
		return nil, err
	}
	if s.Client, err = client.New(store, client.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	return manager.New(store, manager.Options{
		Scheme:     scheme,
		Logger:     zapr.NewLogger(s.Log.Named("controllers")),
		Metrics:    metrics.Options{BindAddress: "0"},
		Cache:      cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
}

// Images returns the cache of packed images.
func (h Host) Images() *image.Cache {
	return image.NewCache(h.CacheDir).WithOpener(h.Registries.Opener(registry.Access{}))
}
