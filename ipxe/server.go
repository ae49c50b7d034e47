package ipxe

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
)

const (
	binaryPath = "/ipxe/binary/"
	scriptPath = "/ipxe/script/"
	scriptName = "auto.ipxe"
	// autoexecName is what an EFI build of iPXE looks for beside itself.
	autoexecName = "autoexec.ipxe"
)

// Client is whoever asks for a file.
type Client struct {
	// MAC is the one in the file's path, or nil. Anyone can write any MAC there.
	MAC     net.HardwareAddr
	Address netip.Addr
	// BuildArch is iPXE's ${buildarch}, such as arm64, if a request for a script tells it.
	BuildArch string
}

// Machine is a client that may netboot.
type Machine struct {
	// MAC is nil if it is not known who the client is. It then gets a loader,
	// and a script that asks again under the MAC of the NIC that booted.
	MAC net.HardwareAddr
	// VLAN, if not zero, is the tag with which iPXE first tries DHCP.
	VLAN int
}

// Booter decides who boots what. It is called from many goroutines.
type Booter interface {
	// Admit returns false for a client that must get no file.
	Admit(Client) (Machine, bool)
	// Script returns the script of a client that was admitted. Its MAC is set.
	Script(Client) []byte
	// Fetched reports that a client has got the whole of a loader, or of its
	// script, in which case loader is empty. Its MAC is set.
	Fetched(client Client, loader string)
}

// Server gives out loaders and scripts. Its paths are Tinkerbell's.
type Server struct {
	// Address is where clients reach Handler.
	Address netip.AddrPort
	Loaders *Loaders
	Booter  Booter
	// OpenFirst, if set, is asked for an admitted client's file before Loaders is. It returns nil for one that it does not have.
	OpenFirst func(name string) io.ReadSeekCloser
}

// LoaderPath returns a loader's name for TFTP. It has the MAC in it, since the
// address of a client that another DHCP server serves says nothing.
func LoaderPath(mac net.HardwareAddr, loader string) string {
	// With colons, iPXE would take the start of the path for a URL's scheme.
	return strings.ReplaceAll(mac.String(), ":", "-") + "/" + loader
}

// LoaderURL returns a loader's name for UEFI HTTP boot.
func (s *Server) LoaderURL(mac net.HardwareAddr, loader string) string {
	return "http://" + s.Address.String() + binaryPath + LoaderPath(mac, loader)
}

// ScriptURL returns the boot file for a client that is iPXE already.
func (s *Server) ScriptURL(mac net.HardwareAddr) string {
	if mac == nil {
		return "http://" + s.Address.String() + scriptPath + "${netX/mac:hexhyp}/" + scriptName
	}
	return "http://" + s.Address.String() + scriptPath + LoaderPath(mac, scriptName)
}

// admit reads a path of the form NAME or MAC/NAME, and asks the Booter.
func (s *Server) admit(filePath string, from netip.Addr) (machine Machine, name string, err error) {
	client := Client{Address: from}
	// shim asks for its second stage with two slashes before the name.
	dir, name := path.Split(path.Clean(filePath))
	if dir != "" {
		if client.MAC, err = net.ParseMAC(strings.TrimSuffix(dir, "/")); err != nil {
			return Machine{}, "", fs.ErrNotExist
		}
	}
	machine, admitted := s.Booter.Admit(client)
	if !admitted {
		return Machine{}, "", fmt.Errorf("the machine may not netboot: %w", fs.ErrPermission)
	}
	return machine, name, nil
}

// Open returns a loader, or the script that it looks for first, to a TFTP
// server. filePath is a [LoaderPath] or a bare name.
func (s *Server) Open(filePath string, from netip.Addr) (io.ReadSeekCloser, error) {
	machine, name, err := s.admit(filePath, from)
	if err != nil {
		return nil, err
	}
	if s.OpenFirst != nil {
		if file := s.OpenFirst(name); file != nil {
			return file, nil
		}
	}
	if name != autoexecName {
		return s.Loaders.Open(name)
	}
	script, err := render(autoexecName, struct {
		Machine
		Script string
		Rounds int
	}{machine, s.ScriptURL(machine.MAC), dhcpRounds})
	return memoryFile{bytes.NewReader(script)}, err
}

// Sent takes the news that a client has all of a file that Open returned.
func (s *Server) Sent(filePath string, from netip.Addr) {
	if machine, name, err := s.admit(filePath, from); err == nil && machine.MAC != nil && name != autoexecName {
		s.Booter.Fetched(Client{MAC: machine.MAC, Address: from}, name)
	}
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// Handler serves the paths under /ipxe/.
func (s *Server) Handler() http.Handler {
	router := chi.NewRouter()
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		router.MethodFunc(method, binaryPath+"*", s.serveLoader)
		router.MethodFunc(method, scriptPath+"*", s.serveScript)
	}
	return router
}

func senderOf(r *http.Request) netip.Addr {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	return from.Addr().Unmap()
}

func (s *Server) serveLoader(w http.ResponseWriter, r *http.Request) {
	filePath, from := strings.TrimPrefix(r.URL.Path, binaryPath), senderOf(r)
	file, err := s.Open(filePath, from)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	if path.Ext(filePath) == ".efi" {
		// Firmware goes by the type before the suffix.
		w.Header().Set("Content-Type", "application/efi")
	}
	if serveWhole(w, r, file) {
		s.Sent(filePath, from)
	}
}

func (s *Server) serveScript(w http.ResponseWriter, r *http.Request) {
	from := senderOf(r)
	machine, name, err := s.admit(strings.TrimPrefix(r.URL.Path, scriptPath), from)
	if err != nil || name != scriptName {
		http.NotFound(w, r)
		return
	}
	// The script may change iPXE's address, which would strand a kept connection.
	w.Header().Set("Connection", "close")
	if machine.MAC == nil {
		fmt.Fprintf(w, "#!ipxe\nchain --autofree %s\n", s.ScriptURL(nil))
		return
	}
	client := Client{MAC: machine.MAC, Address: from, BuildArch: r.URL.Query().Get("arch")}
	if serveWhole(w, r, bytes.NewReader(s.Booter.Script(client))) {
		s.Booter.Fetched(client, "")
	}
}

// serveWhole tells whether all of content went out, as it does not for HEAD or a range.
func serveWhole(w http.ResponseWriter, r *http.Request, content io.ReadSeeker) bool {
	counted := middleware.NewWrapResponseWriter(w, r.ProtoMajor)
	http.ServeContent(counted, r, "", time.Time{}, content)
	return counted.Status() == http.StatusOK && strconv.Itoa(counted.BytesWritten()) == w.Header().Get("Content-Length")
}
