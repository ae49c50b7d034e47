package boots

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/connlimit"
	"github.com/ingot/ingot/internal/installer/bootargs"
)

const (
	hookOSPath = "/hookos/"
	nonceName  = "nonce"
)

func (s *Services) serveHTTP(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.handler, ConnState: s.leftovers.track, IdleTimeout: idlePatience}
	if err := connlimit.Connections().Serve(ctx, server, listener, s.log); err != nil {
		return fmt.Errorf("serve boot files: %w", err)
	}
	return nil
}

func (s *Services) routes(config Config) http.Handler {
	router := chi.NewRouter()
	router.Use(s.metrics.countHTTP, s.withFirstGRUBScript)
	router.Handle("/ipxe/*", s.files.Handler())
	router.Post(hookOSPath+"{mac}/"+bootargs.IntroductionName, s.serveIntroduction)
	router.Post(hookOSPath+"{mac}/"+bootargs.FactsName, s.takeFacts)
	// BMCs ask with HEAD first, and so does GRUB after an HTTP boot.
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		router.MethodFunc(method, hookOSPath+"{mac}/*", s.serveHookOS)
		router.MethodFunc(method, hookOSPath+"{mac}/"+grubScriptName, s.serveGRUBScript)
		router.MethodFunc(method, hookOSPath+"{mac}/"+grubFailureName+"/{step}", s.takeGRUBFailure)
		router.MethodFunc(method, isoPath+"{mac}/{name}", s.serveISO)
	}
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

// machineIn returns the machine in whose folder a request is, or nil.
func (s *Services) machineIn(r *http.Request) *machine {
	mac, _ := net.ParseMAC(chi.URLParam(r, "mac"))
	return s.decide(mac)
}

func senderOf(r *http.Request) netip.Addr {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	return from.Addr().Unmap()
}

func (s *Services) serveHookOS(w http.ResponseWriter, r *http.Request) {
	m, name := s.machineIn(r), chi.URLParam(r, "*")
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
