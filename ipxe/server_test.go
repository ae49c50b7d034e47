package ipxe

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const listed, unlisted = "02-00-00-00-00-07", "02-00-00-00-00-08"

// oneMachine lets in the listed MAC, and clients that give none.
type oneMachine struct {
	vlan    int
	fetched []string
}

func (b *oneMachine) Admit(client Client) (Machine, bool) {
	if client.MAC == nil {
		return Machine{}, true
	}
	return Machine{MAC: client.MAC, VLAN: b.vlan}, LoaderPath(client.MAC, "") == listed+"/"
}

func (*oneMachine) Script(client Client) []byte { return []byte("script of " + client.MAC.String()) }

func (b *oneMachine) Fetched(_ Client, loader string) { b.fetched = append(b.fetched, loader) }

// folder holds files that contain prefix and their own name.
func folder(t testing.TB, prefix string, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(prefix+name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func newServer(t testing.TB, booter Booter) *Server {
	dir := folder(t, "stock ", "ipxe.efi", "undionly.kpxe", "secret.key", ".secret.efi", "../secret.efi")
	loaders, err := ReadLoaders(dir)
	if err != nil {
		t.Fatal(err)
	}
	return &Server{Address: netip.MustParseAddrPort("192.0.2.1:7171"), Loaders: loaders, Booter: booter}
}

func TestLoaderChoice(t *testing.T) {
	stock := folder(t, "", "undionly.kpxe", "ipxe.pxe", "ipxe.efi", "snponly.efi", "ipxe-arm64.efi")
	own := t.TempDir()
	if err := os.Symlink(filepath.Join(stock, "ipxe.efi"), filepath.Join(own, "snp.efi")); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		dirs     []string
		archs    []uint16
		overIPXE bool
		want     string
	}{
		{[]string{stock}, []uint16{0, 20}, false, "undionly.kpxe"},
		{[]string{stock}, []uint16{0}, true, "ipxe.pxe"},
		{[]string{stock}, []uint16{7, 9, 16}, false, "snponly.efi"},
		{[]string{stock}, []uint16{7}, true, "ipxe.efi"},
		{[]string{stock}, []uint16{11, 19}, false, "ipxe-arm64.efi"},
		{[]string{stock}, []uint16{6, 10, 27, 41}, false, ""},
		{[]string{own, stock}, []uint16{7}, false, "snp.efi"},
		{[]string{own, stock}, []uint16{0}, false, "undionly.kpxe"},
	} {
		loaders, err := ReadLoaders(test.dirs...)
		if err != nil {
			t.Fatal(err)
		}
		for _, arch := range test.archs {
			if got, _ := loaders.Choose(FirmwareOf(arch).LoaderNames(test.overIPXE)...); got != test.want {
				t.Errorf("architecture %d, over iPXE %t: got %q, want %q", arch, test.overIPXE, got, test.want)
			}
		}
	}
	if _, err := ReadLoaders(filepath.Join(own, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder: got %v", err)
	}
}

func TestHTTP(t *testing.T) {
	const loader, script = "/ipxe/binary/" + listed + "/ipxe.efi", "/ipxe/script/" + listed + "/auto.ipxe"
	const notFound = "404 page not found\n"
	for _, test := range []struct {
		request, byteRange string
		body               string
		fetched            []string
	}{
		{"GET " + loader, "", "stock ipxe.efi", []string{"ipxe.efi"}},
		{"HEAD " + loader, "", "", nil},
		{"GET " + loader, "bytes=0-4", "stock", nil},
		{"PUT " + loader, "", "", nil},
		{"GET /ipxe/binary/ipxe.efi", "", "stock ipxe.efi", nil},
		{"GET " + script, "", "script of 02:00:00:00:00:07", []string{""}},
		{"GET /ipxe/script/02:00:00:00:00:07/auto.ipxe", "", "script of 02:00:00:00:00:07", []string{""}},
		{"GET /ipxe/script/auto.ipxe", "", "#!ipxe\nchain --autofree http://192.0.2.1:7171/ipxe/script/${netX/mac:hexhyp}/auto.ipxe\n", nil},
		{"GET /ipxe/script/" + unlisted + "/auto.ipxe", "", notFound, nil},
		{"GET /ipxe/binary/" + unlisted + "/ipxe.efi", "", notFound, nil},
		{"GET /ipxe/binary/secret.key", "", notFound, nil},
		{"GET /ipxe/binary/.secret.efi", "", notFound, nil},
		{"GET /ipxe/binary/../secret.efi", "", notFound, nil},
		{"GET /ipxe/binary/" + listed + "/..%2fsecret.efi", "", notFound, nil},
	} {
		booter, response := &oneMachine{}, httptest.NewRecorder()
		method, target, _ := strings.Cut(test.request, " ")
		request := httptest.NewRequest(method, target, nil)
		request.Header.Set("Range", test.byteRange)
		newServer(t, booter).Handler().ServeHTTP(response, request)
		if got := response.Body.String(); got != test.body || !slices.Equal(booter.fetched, test.fetched) {
			t.Errorf("%s: got %q, reported as %q; want %q, reported as %q", test.request, got, booter.fetched, test.body, test.fetched)
		}
		if header := response.Header(); method == http.MethodHead && (header.Get("Content-Length") != "14" || header.Get("Content-Type") != "application/efi") {
			t.Errorf("%s: got %v, want the size and type that firmware needs", test.request, header)
		}
	}
}

func TestAutoexec(t *testing.T) {
	read := func(vlan int, path string) []byte {
		file, err := newServer(t, &oneMachine{vlan: vlan}).Open(path, netip.MustParseAddr("192.0.2.7"))
		if err != nil {
			t.Fatal(err)
		}
		script, err := io.ReadAll(file)
		if err != nil {
			t.Fatal(err)
		}
		return script
	}
	mac, _ := net.ParseMAC(listed)
	untagged := read(0, listed+"/autoexec.ipxe")
	checkScript(t, untagged, "iseq ${net${index}/mac} "+mac.String(), "ifconf -c dhcp ${nic} ",
		"chain --autofree http://192.0.2.1:7171/ipxe/script/"+listed+"/auto.ipxe ")
	if slices.Contains(verbs(untagged), "vcreate") {
		t.Errorf("a machine with no VLAN gets a tag:\n%s", untagged)
	}
	checkScript(t, read(120, listed+"/autoexec.ipxe"), "vcreate --tag 120 ${nic}", "ifconf -c dhcp ${nic}-120 ", "ifconf -c dhcp ${nic} ")
	checkScript(t, read(0, "autoexec.ipxe"), "isset ${nic} || goto any-nic", ":any-nic\nifconf -c dhcp &&",
		"chain --autofree http://192.0.2.1:7171/ipxe/script/${netX/mac:hexhyp}/auto.ipxe ")
}

func FuzzPaths(f *testing.F) {
	for _, path := range []string{listed + "/ipxe.efi", "../secret.efi", listed + "/../secret.key", unlisted + "/auto.ipxe", "autoexec.ipxe"} {
		f.Add(path)
	}
	handler := newServer(f, &oneMachine{}).Handler()
	f.Fuzz(func(t *testing.T, path string) {
		for _, prefix := range []string{binaryPath, scriptPath} {
			request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
			request.URL.Path = prefix + path
			handler.ServeHTTP(response, request)
			body := response.Body.String()
			if strings.Contains(body, "secret") || strings.HasPrefix(body, "script of") && body != "script of 02:00:00:00:00:07" {
				t.Errorf("%q gets %q", request.URL.Path, body)
			}
		}
	})
}
