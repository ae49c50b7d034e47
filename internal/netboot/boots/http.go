package boots

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/connlimit"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	hookOSPath = "/hookos/"
	nonceName  = "nonce"
)

func (s *Services) serveHTTP(ctx context.Context, listener net.Listener) error {
	if err := connlimit.Connections().Serve(ctx, &http.Server{Handler: s.handler}, listener, s.log); err != nil {
		return fmt.Errorf("serve boot files: %w", err)
	}
	return nil
}

func (s *Services) routes(config Config) http.Handler {
	router := chi.NewRouter()
	router.Use(s.metrics.countHTTP)
	router.Handle("/ipxe/*", s.files.Handler())
	router.Get(hookOSPath+"{mac}/*", s.serveHookOS)
	router.Head(hookOSPath+"{mac}/*", s.serveHookOS)
	if config.Images != nil {
		router.Handle("/images/*", http.StripPrefix("/images", config.Images))
	}
	router.Handle("/metrics", s.metrics.handler())
	router.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if config.Ready != nil && !config.Ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return router
}

func (s *Services) serveHookOS(w http.ResponseWriter, r *http.Request) {
	mac, _ := net.ParseMAC(chi.URLParam(r, "mac"))
	m, name := s.index.decide(mac), chi.URLParam(r, "*")
	// A machine that is in HookOS already may need a module when it may no longer netboot, or
	// after a restart of Ingot, which has then not seen its architecture.
	for _, a := range arch.All() {
		if m != nil && name == modulesName(a) {
			s.serveBootFile(w, r, a, name)
			return
		}
	}
	switch {
	case m == nil || !m.mayNetboot:
		http.NotFound(w, r)
	case name == nonceName:
		s.serveNonce(w, r, m)
	case name == m.kernelName(s.archOf(m)), name == m.initramfsName(s.archOf(m)):
		s.serveBootFile(w, r, s.archOf(m), name)
	default:
		http.NotFound(w, r)
	}
}

func (s *Services) serveBootFile(w http.ResponseWriter, r *http.Request, a arch.Arch, name string) {
	dir, err := s.hookOS.dir(a)
	if errors.Is(err, errBuilding) {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	file, err := os.OpenInRoot(dir, name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
}

// serveNonce makes a new nonce, which voids the machine's last. So it does that
// only for a GET, and only for the machine itself.
func (s *Services) serveNonce(w http.ResponseWriter, r *http.Request, m *machine) {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	if !s.isAt(m, from.Addr().Unmap()) {
		s.warn(m, timeline.Kernel, fmt.Sprintf("its nonce was refused to %s, which is not its address", from.Addr()),
			"If that is a router that translates addresses, route between the machine and this host without NAT.")
		http.Error(w, "this file is for the machine alone", http.StatusForbidden)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "application/octet-stream")
	if r.Method != http.MethodGet {
		return
	}
	initrd, err := s.agent.Initrd(m.nic.MAC)
	if err != nil {
		s.warn(m, timeline.Kernel, "its nonce could not be made: "+err.Error())
		http.Error(w, "the nonce could not be made", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(initrd)))
	if _, err := w.Write(initrd); err == nil {
		s.record(m, timeline.Event{Stage: timeline.Kernel, Kind: timeline.Reached, Detail: "fetched the kernel and initramfs"})
	}
}
