package boots

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/iso"
	"github.com/ingot/ingot/ipxe"
)

const isoPath = "/iso/"

// ISOURL returns where the server at address has the ISO of the machine with that MAC.
func ISOURL(address netip.Addr, mac net.HardwareAddr) string {
	return "http://" + netip.AddrPortFrom(address, HTTPPort).String() + isoPath + ipxe.LoaderPath(mac, "hook.iso")
}

// ISOArgs returns the kernel arguments with which a machine's ISO finds the server at address. None is secret.
func ISOArgs(address netip.Addr, network nic.NIC, a arch.Arch) []string {
	params := bootargs.Params{NIC: network, Home: homeOf(address, network.MAC)}
	return slices.Concat([]string{bootargs.ModulesArg(string(params.Home) + modulesName(a))}, consoleArgs(a), params.Args())
}

// isos has a Base for each architecture whose ISO has been asked for.
type isos struct {
	scratchDir string

	mu    sync.Mutex
	bases map[arch.Arch]*iso.Base
}

func (i *isos) base(dir string, a arch.Arch) (*iso.Base, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if base := i.bases[a]; base != nil {
		return base, nil
	}
	base, err := iso.Build(dir, a, i.scratchDir)
	if err != nil {
		return nil, err
	}
	if i.bases == nil {
		i.bases = map[arch.Arch]*iso.Base{}
	}
	i.bases[a] = base
	return base, nil
}

func (i *isos) close() {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, base := range i.bases {
		base.Close()
	}
	i.bases = nil
}

func (s *Services) isoOf(m *machine) (*io.SectionReader, error) {
	a := s.archOf(m)
	dir, err := s.hookOS.dir(a)
	if err != nil {
		return nil, err
	}
	base, err := s.isos.base(dir, a)
	if err != nil {
		return nil, err
	}
	return base.With(append(ISOArgs(s.network.Address, m.nic, a), m.osie.KernelParams...))
}

// serveISO answers anyone, since it is a BMC that asks, from an address that may not be known.
func (s *Services) serveISO(w http.ResponseWriter, r *http.Request) {
	m := s.machineIn(r)
	if m == nil || !m.mayNetboot || m.unlisted || path.Ext(chi.URLParam(r, "name")) != ".iso" {
		http.NotFound(w, r)
		return
	}
	image, err := s.isoOf(m)
	if err != nil {
		if !errors.Is(err, errBuilding) {
			s.warn(m, timeline.Loader, "its ISO cannot be served: "+err.Error())
		}
		http.Error(w, "the ISO is not ready; Ingot's output says why", http.StatusServiceUnavailable)
		return
	}
	if r.Method == http.MethodGet {
		detail := fmt.Sprintf("its ISO is being read by %s", senderOf(r))
		s.record(m, timeline.Event{Stage: timeline.Loader, Kind: timeline.Reached, Detail: detail, FromISO: true})
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, image)
}
