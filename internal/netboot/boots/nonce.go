package boots

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// admitsToNonce has answered the request unless it is the machine's own. A new nonce voids the machine's last.
func (s *Services) admitsToNonce(w http.ResponseWriter, r *http.Request, m *machine) bool {
	if from := senderOf(r); !s.isAt(m, from) {
		s.warn(m, timeline.Kernel, fmt.Sprintf("its nonce was refused to %s, which is not its address", from),
			"If that is a router that translates addresses, route between the machine and this host without NAT.")
		http.Error(w, "this file is for the machine alone", http.StatusForbidden)
		return false
	}
	w.Header().Set("Cache-Control", "no-store")
	return true
}

// serveNonce makes a new nonce only for a GET.
func (s *Services) serveNonce(w http.ResponseWriter, r *http.Request, m *machine) {
	if !s.admitsToNonce(w, r, m) {
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if r.Method != http.MethodGet {
		return
	}
	initrd, err := bootargs.NonceInitrd(s.agent.IssueNonce(m.nic.MAC))
	if err != nil {
		s.warn(m, timeline.Kernel, "its nonce could not be made: "+err.Error())
		http.Error(w, "the nonce could not be made", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(initrd)))
	if _, err := w.Write(initrd); err == nil {
		s.visitors.noteBoot(m.port)
		s.record(m, timeline.Event{Stage: timeline.Kernel, Kind: timeline.Reached, Detail: "fetched the kernel and initramfs"})
	}
}

// serveIntroduction gives a HookOS that has started from an ISO its nonce, on the terms on which one that netboots gets it.
func (s *Services) serveIntroduction(w http.ResponseWriter, r *http.Request) {
	m := s.machineIn(r)
	if m == nil || !m.mayNetboot || m.unlisted {
		http.NotFound(w, r)
		return
	}
	if !s.admitsToNonce(w, r, m) {
		return
	}
	introduction := bootargs.Introduction{Nonce: s.agent.IssueNonce(m.nic.MAC)}
	introduction.Server, introduction.Fingerprint = s.agent.Address()
	if json.NewEncoder(w).Encode(introduction) == nil {
		s.record(m, timeline.Event{Stage: timeline.Kernel, Kind: timeline.Reached, Detail: "has started HookOS from its ISO"})
	}
}
