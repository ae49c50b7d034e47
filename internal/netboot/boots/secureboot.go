package boots

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/signed"
	"github.com/ingot/ingot/ipxe"
)

// Firmware does not tell whether Secure Boot is on, so all UEFI firmware gets shim and the signed GRUB, which start either way.
// iPXE copes with more networks, so the two take turns for as long as neither gets as far as its script.

const (
	grubScriptName  = "boot.cfg"
	grubFailureName = "failed"
)

var uefiOf = map[arch.Arch]ipxe.Firmware{arch.AMD64: ipxe.UEFIx64, arch.ARM64: ipxe.UEFIArm64}

// getsShim tells whether shim is to come before loader. A loader of the user's own may be signed with the user's own keys.
func (s *Services) getsShim(m *machine, client dhcp.Client, loader string) bool {
	firmware := ipxe.FirmwareOf(client.Arch)
	a := firmwareArchs[firmware]
	if uefiOf[a] != firmware || client.IsIPXE() || !m.startsAgent() || m.ipxe.Binary != "" {
		return false
	}
	// shim would go by the lease, and so ask that server for its second stage.
	if s.network.Mode.IsProxy() && s.network.OthersNameAFile {
		return false
	}
	// GRUB speaks no TLS.
	if strings.HasPrefix(cmp.Or(m.osie.BaseURL, s.hookImagesURL), "https:") {
		return false
	}
	// GRUB hears nothing on a VLAN that EDK II tags, so iPXE has the first turn there.
	isItsTurn := (m.nic.VLAN == 0) != s.sightings.of(m).changedLoader
	return isItsTurn && s.hookOS.signedDir(a) != "" && !holds(s.ipxeDir, loader)
}

// noteFirmware gives the other loader its turn if the firmware is back, and the last one has not fetched its script.
func (s *Services) noteFirmware(m *machine) {
	if s.sightings.of(m).isInLoader {
		s.sightings.update(m, func(seen *sighting) { seen.isInLoader, seen.changedLoader = false, !seen.changedLoader })
	}
}

func (s *Services) noteLoader(m *machine, isInLoader bool) {
	s.sightings.update(m, func(seen *sighting) { seen.isInLoader = isInLoader })
}

func holds(dir, name string) bool {
	if dir == "" {
		return false
	}
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// openSigned returns shim or its second stage, and nil for any other file.
func (s *Services) openSigned(name string) io.ReadSeekCloser {
	for a := range uefiOf {
		source, isSigned := map[string]string{signed.Shim(a): name, signed.SecondStage(a): signed.NetworkGRUB(a)}[name]
		if !isSigned {
			continue
		}
		if file, err := os.OpenInRoot(s.hookOS.signedDir(a), source); err == nil {
			return file
		}
	}
	return nil
}

func (s *Services) firstGRUBScript() []byte {
	return signed.Handover(s.files.Address, hookOSPath, grubScriptName)
}

// withFirstGRUBScript serves that in every folder, since after an HTTP boot GRUB looks beside itself.
func (s *Services) withFirstGRUBScript(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == signed.FirstScript {
			serveText(w, r, s.firstGRUBScript())
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// serveText names the length, without which GRUB reads nothing.
func serveText(w http.ResponseWriter, r *http.Request, text []byte) {
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(string(text)))
}

func (s *Services) serveGRUBScript(w http.ResponseWriter, r *http.Request) {
	m := s.machineIn(r)
	if m == nil || !m.mayNetboot {
		http.NotFound(w, r)
		return
	}
	s.noteLoader(m, false)
	script, err := s.grubScriptOf(m, r)
	if err != nil {
		s.warn(m, timeline.Script, "it cannot netboot: "+err.Error())
		// The reason may quote a proxy's address, and anyone can read a script.
		serveText(w, r, signed.Refusal("Ingot's output says why"))
		return
	}
	serveText(w, r, script)
	if r.Method == http.MethodGet {
		s.record(m, timeline.Event{Stage: timeline.Script, Kind: timeline.Reached, Detail: "fetched its boot script"})
	}
}

func (s *Services) grubScriptOf(m *machine, r *http.Request) ([]byte, error) {
	if !m.startsAgent() {
		return nil, errors.New("its Hardware has just got an iPXE script, which GRUB cannot run: restart it")
	}
	linux, err := s.linuxOf(m, s.archOf(m), senderOf(r))
	if err != nil {
		return nil, err
	}
	return signed.Script(linux, string(homeOf(s.network.Address, m.port))+grubFailureName)
}

// takeGRUBFailure tells the timeline what otherwise only the machine's screen would show.
func (s *Services) takeGRUBFailure(w http.ResponseWriter, r *http.Request) {
	m := s.machineIn(r)
	if m == nil || !m.mayNetboot || !s.isAt(m, senderOf(r)) {
		http.NotFound(w, r)
		return
	}
	switch signed.Step(chi.URLParam(r, "step")) {
	case signed.Initrd:
		s.warn(m, timeline.Kernel, "GRUB could not fetch the initramfs", "The machine's console shows GRUB's error.")
	case signed.Signature:
		s.warn(m, timeline.Kernel, "Secure Boot has refused the kernel, which does not have Debian's signature",
			"The kernel has been changed, or is not HookOS's. If it comes from a URL of your own, put the files of `ingot hookos build` there again.")
	default:
		s.warn(m, timeline.Kernel, "GRUB could not load the kernel", "The machine's console shows GRUB's error.")
	}
	serveText(w, r, []byte("true\n"))
}
