package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/connlimit"
)

// serveHealth answers probes on address, if there is one, until stop.
func serveHealth(address string, ready *atomic.Bool) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--health-address: %w; give a free port of this host, such as 127.0.0.1:7170", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "starting", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		// If it ends early, the probes tell.
		_ = connlimit.Connections().Serve(ctx, &http.Server{Handler: routes}, listener, zap.NewNop())
	}()
	return stop, nil
}
