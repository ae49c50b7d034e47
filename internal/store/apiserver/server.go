// Package apiserver runs etcd and a small Kubernetes API server inside this
// process. It serves custom resources and the few built-in kinds that
// controllers need, on loopback, and keeps all of its state in one folder.
package apiserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/rest"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/connlimit"
)

// Namespace is where Ingot's objects live, and the kubeconfig's default.
const Namespace = anywherev1.SystemNamespace

// startTimeout is far beyond a normal start, so that a busy machine passes.
const startTimeout = 2 * time.Minute

var errClosed = errors.New("closed")

// Options says what a Server serves and where it keeps it.
type Options struct {
	// Dir is made if it is missing. Other files in it are left alone.
	Dir string
	// CRDs are created, or brought up to date.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Admission may be nil.
	Admission *Webhooks
	// Log also receives what the Kubernetes libraries log process-wide, until
	// the server closes or another starts.
	Log *zap.Logger

	historyBytes int64
}

// Server is a running API server.
type Server struct {
	config *rest.Config
	folder *folder
	store  *etcd
	// cleanups run last to first.
	cleanups []func() error
	// running ends with the first reason for stopping; later ones are its effects.
	running  context.Context
	stopWith context.CancelCauseFunc
	done     chan error
	close    func() error
}

// Start returns once the CRDs are served, Namespace exists and Dir/kubeconfig
// is written. ctx bounds the start only: the server runs until Close, so that
// it outlives the controllers that use it.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := &Server{done: make(chan error, 1)}
	s.running, s.stopWith = context.WithCancelCause(context.Background())
	s.close = sync.OnceValue(s.cleanUp)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	if err := s.start(ctx, options); err != nil {
		return nil, explainFullDisk(options.Dir, errors.Join(cmp.Or(context.Cause(s.running), err), s.Close()))
	}
	context.AfterFunc(s.running, func() {
		if reason := context.Cause(s.running); !errors.Is(reason, errClosed) {
			s.done <- explainFullDisk(options.Dir, reason)
		}
		close(s.done)
	})
	return s, nil
}

// RESTConfig returns a new client configuration with every right and no rate limit.
func (s *Server) RESTConfig() *rest.Config { return rest.CopyConfig(s.config) }

// Done yields the reason if the server dies, or nil once Close is called.
func (s *Server) Done() <-chan error { return s.done }

// Check returns why the server would not store a write now, or nil.
func (s *Server) Check(ctx context.Context) error {
	if s.running.Err() != nil {
		return context.Cause(s.running)
	}
	return s.store.check(ctx)
}

// Close cuts all connections, stops the server and frees its folder.
func (s *Server) Close() error { return s.close() }

func (s *Server) cleanUp() error {
	s.stopWith(errClosed)
	var errs []error
	for _, cleanup := range slices.Backward(s.cleanups) {
		errs = append(errs, cleanup())
	}
	return errors.Join(errs...)
}

func (s *Server) onClose(cleanup func()) {
	s.cleanups = append(s.cleanups, func() error { cleanup(); return nil })
}

func (s *Server) start(ctx context.Context, options Options) error {
	folder, err := openFolder(options.Dir)
	if err != nil {
		return err
	}
	s.folder, s.cleanups = folder, append(s.cleanups, folder.close)
	s.onClose(CaptureLibraryLogs(options.Log))

	if err := folder.rebuild(options.Log.Named("etcd")); err != nil {
		return err
	}
	if err := folder.checkStore(); err != nil {
		return err
	}
	if err := folder.beginMigration(); err != nil {
		return err
	}
	// A store that cannot be scrubbed is still of use. Close tries again, and tells.
	if err := folder.scrub(options.Log.Named("etcd")); errors.Is(err, errBrokenDown) {
		return err
	} else if err != nil {
		options.Log.Warn("could not scrub the store", zap.Error(err))
	}
	store, err := startEtcd(ctx, folder.path(etcdDir), options.Log.Named("etcd"))
	if err != nil {
		return fmt.Errorf("opening the store in %s: %w", options.Dir, err)
	}
	s.cleanups = append(s.cleanups, func() error {
		// A member that broke down still holds its files, so the scrub waits for the next start.
		if store.close(); store.breakdown.Err() == nil {
			return folder.scrub(options.Log.Named("etcd"))
		}
		return nil
	})
	s.store = store
	go func() { s.stopWith(store.awaitEnd()) }()
	s.boundHistory(cmp.Or(options.historyBytes, defaultHistoryBytes), options.Log.Named("etcd"))

	listener, err := folder.listen()
	if err != nil {
		return err
	}
	s.onClose(func() { listener.Close() })
	certificate, err := folder.identity.certificate()
	if err != nil {
		return fmt.Errorf("reading %s: %w", folder.path(identityFile), err)
	}
	s.config = folder.identity.restConfig()
	api, err := newAPI(s.RESTConfig(), store, options.Admission)
	if err != nil {
		return fmt.Errorf("setting up the API server: %w", err)
	}
	s.onClose(api.GenericAPIServer.Destroy)
	if err := s.serve(ctx, api.GenericAPIServer, listener, certificate, options.Log); err != nil {
		return err
	}

	if err := populate(ctx, s.config, api.Informers, options.CRDs); err != nil {
		return err
	}
	stopCollector, err := startCollector(s.config, store, api.Informers, options.Log.Named("collector"))
	if err != nil {
		return fmt.Errorf("starting the garbage collector: %w", err)
	}
	s.onClose(stopCollector)
	return folder.writeKubeconfig()
}

// boundHistory runs until the server stops. etcd is closed only after the last round has ended.
func (s *Server) boundHistory(historyBytes int64, log *zap.Logger) {
	var rounds sync.WaitGroup
	rounds.Go(func() {
		_ = s.store.breakdown.guard(func() error { // awaitEnd reports a breakdown.
			s.store.boundHistory(s.running, historyBytes, log)
			return nil
		})
	})
	s.onClose(rounds.Wait)
}

// serve stands in for the library's Run, which waits for open watches when it
// stops, panics if its listener dies, and tells systemd that the whole process
// is ready.
func (s *Server) serve(ctx context.Context, api *genericapiserver.GenericAPIServer, listener net.Listener, certificate tls.Certificate, log *zap.Logger) error {
	storeCheck := healthz.NamedCheck("etcd", func(r *http.Request) error { return s.Check(r.Context()) })
	if err := api.AddReadyzChecks(storeCheck); err != nil {
		return err
	}
	api.PrepareRun()
	server := &http.Server{
		Handler:   api.Handler,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13},
		// Kubernetes' clients close an idle connection sooner, so no request meets one that is closing.
		IdleTimeout: 2 * time.Minute,
	}
	go func() {
		if err := connlimit.Connections().Serve(context.WithoutCancel(ctx), server, listener, log); err != nil {
			s.stopWith(fmt.Errorf("serving the API on %s: %w", listener.Addr(), err))
		}
	}()
	s.cleanups = append(s.cleanups, server.Close)

	hooks, stopHooks := context.WithCancel(context.WithoutCancel(ctx))
	api.RunPostStartHooks(hooks)
	// A hook that is cancelled before it finishes ends the process, so this
	// wait ignores ctx, and hooks that never finish are left running.
	patience, cancel := context.WithTimeout(hooks, startTimeout)
	defer cancel()
	err := awaitReadiness(patience, s.config)
	s.onClose(func() {
		if err == nil {
			stopHooks()
		}
	})
	return err
}
