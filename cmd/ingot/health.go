package main

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"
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
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // If it ends early, the probes tell.
	return func() { server.Close() }, nil
}
