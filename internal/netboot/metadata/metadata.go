// Package metadata is the service that Tinkerbell's templates send cloud-init to:
// an EC2-style tree of facts about the caller, and its user data.
//
// A caller is known by its source address alone. User data may hold a cluster's
// keys, so it is given out only while an install needs it.
package metadata

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/connlimit"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// Ports are those that Tinkerbell's releases have used, and so users' templates name.
var Ports = []uint16{50061, 7172, 7080}

const (
	hardwareByAddress = "hardwareByAddress"
	workflowByWorker  = "workflowByWorker"
	// version is the only one served. cloud-init settles on it when the later ones answer 404.
	version = "/2009-04-04"
)

// Cache is a manager's cache.
type Cache interface {
	client.Reader
	client.FieldIndexer
}

// Options configures a Server. Every field is required.
type Options struct {
	Cache Cache
	// Store reads from the store itself.
	Store  client.Client
	Events timeline.Recorder
	Log    *zap.Logger
}

// Server answers machines.
type Server struct {
	options Options
	// lastRefusal maps a Hardware's UID to what the user was last told of it.
	lastRefusal sync.Map
}

// notFound is an answer of 404, with its reason.
type notFound string

func (n notFound) Error() string { return string(n) }

// New adds the Server's indexes to the cache, which may be running.
func New(ctx context.Context, options Options) (*Server, error) {
	return &Server{options: options}, errors.Join(
		options.Cache.IndexField(ctx, &tinkv1.Hardware{}, hardwareByAddress, addressesOf),
		options.Cache.IndexField(ctx, &tinkv1.Workflow{}, workflowByWorker, workersOf),
	)
}

// Serve answers on listener until ctx ends or the listener fails.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	router := chi.NewRouter()
	router.Use(middleware.StripSlashes)
	router.Get("/metadata", s.answer("application/json", storageOf))
	router.Get(version+"/user-data", s.answer("text/plain", s.userData))
	router.Get(version, s.answer("text/plain", factOf))
	router.Get(version+"/*", s.answer("text/plain", factOf))
	if err := connlimit.Connections().Serve(ctx, &http.Server{Handler: router}, listener, s.options.Log); err != nil {
		return fmt.Errorf("serving metadata on %s: %w", listener.Addr(), err)
	}
	return nil
}

// caller is the machine that a request came from. Its Hardware is the cache's own copy.
type caller struct {
	address  netip.Addr
	hardware *tinkv1.Hardware
}

func (s *Server) answer(contentType string, body func(*http.Request, caller) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var text string
		from, err := s.identify(r)
		if err == nil {
			text, err = body(r, from)
		}
		if reason, refused := errors.AsType[notFound](err); refused {
			s.options.Log.Info("answered 404", zap.String("caller", r.RemoteAddr), zap.Error(reason))
			http.Error(w, string(reason), http.StatusNotFound)
		} else if err != nil {
			s.options.Log.Warn("could not answer", zap.String("caller", r.RemoteAddr), zap.Error(err))
			http.Error(w, "the admin machine could not reach its store", http.StatusServiceUnavailable)
		} else {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Cache-Control", "no-store")
			_, _ = io.WriteString(w, text) // A caller that misses the answer asks again.
		}
	}
}

func (s *Server) identify(r *http.Request) (caller, error) {
	source, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return caller{}, err
	}
	address := source.Addr().Unmap()
	var listed tinkv1.HardwareList
	err = s.options.Cache.List(r.Context(), &listed, client.MatchingFields{hardwareByAddress: address.String()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return caller{}, err
	}
	if len(listed.Items) != 1 {
		return caller{}, notFound(fmt.Sprintf("%d Hardware objects have the address %s: exactly one must", len(listed.Items), address))
	}
	return caller{address, &listed.Items[0]}, nil
}

func addressesOf(object client.Object) (addresses []string) {
	hardware := object.(*tinkv1.Hardware)
	for _, nic := range hardware.Spec.Interfaces {
		if nic.DHCP != nil && nic.DHCP.IP != nil {
			addresses = append(addresses, nic.DHCP.IP.Address)
		}
	}
	for _, ip := range instanceOf(hardware).Ips {
		if ip != nil {
			addresses = append(addresses, ip.Address)
		}
	}
	return addresses
}

func workersOf(object client.Object) (macs []string) {
	for _, task := range object.(*tinkv1.Workflow).Status.Tasks {
		macs = append(macs, task.AgentID)
	}
	return macs
}
