package registry

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	inprocess "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/ingot/ingot/internal/image"
)

const (
	mib      = 1 << 20
	user     = "me"
	password = "SECRET"
)

var quiet = log.New(io.Discard, "", 0)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), password) {
			t.Errorf("got the error %v, want one with %q and no password", err, part)
		}
	}
}

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func read(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func load(t *testing.T, flags Flags) Config {
	t.Helper()
	c, err := Load(flags)
	must(t, err)
	return c
}

func authFile(t *testing.T, host, password string) string {
	return save(t, fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(user+":"+password))))
}

func caFile(t *testing.T, server *httptest.Server) string {
	return save(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// shelf is a registry's content. Tests fill it through an open door, and read it through their own.
type shelf struct {
	http.Handler
	t    *testing.T
	door string
}

func newShelf(t *testing.T) shelf {
	handler := inprocess.New(inprocess.Logger(quiet))
	return shelf{handler, t, hostOf(listen(t, handler, (*httptest.Server).Start))}
}

func (s shelf) push(path string, content remote.Taggable) {
	s.t.Helper()
	ref, err := name.ParseReference(s.door + "/" + path)
	must(s.t, err)
	must(s.t, remote.Push(ref, content))
}

func listen(t *testing.T, handler http.Handler, start func(*httptest.Server)) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = quiet
	start(server)
	t.Cleanup(server.Close)
	return server
}

func plain(t *testing.T, handler http.HandlerFunc) string {
	return hostOf(listen(t, handler, (*httptest.Server).Start))
}

func hostOf(server *httptest.Server) string { return server.Listener.Addr().String() }

// withBasicLogin echoes a wrong password, as a careless proxy would.
func withBasicLogin(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if gotUser, got, _ := r.BasicAuth(); gotUser != user || got != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "wrong password "+got, http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

// withTokens is the login of the large registries, for a TLS server.
func withTokens(next http.Handler) http.HandlerFunc {
	issue := withBasicLogin(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"token": "ticket"}`) }))
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			issue(w, r)
		case r.Header.Get("Authorization") == "Bearer ticket":
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// diskImage has an MBR, data, and zeros that reach beyond what the writer clears first.
func diskImage(seed byte) []byte {
	data := slices.Concat(make([]byte, 512), noise(seed, 2*mib-512), make([]byte, 4*mib))
	data[450], data[454], data[458], data[510], data[511] = 0x83, 1, 1, 0x55, 0xaa
	return data
}

// artifact holds files as ORAS pushes them: each is a layer that is called a tar and is none.
func artifact(t *testing.T, files ...[]byte) v1.Image {
	pushed := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), "application/vnd.unknown.config.v1+json")
	for _, file := range files {
		var err error
		pushed, err = mutate.AppendLayers(pushed, static.NewLayer(file, types.OCIUncompressedLayer))
		must(t, err)
	}
	return pushed
}

func usedDisk() []byte {
	old := noise(9, 12*mib)
	old[510], old[511] = 0x55, 0xaa
	return old
}

// install returns what a usedDisk holds after the write.
func install(t *testing.T, source string, options image.WriteOptions) ([]byte, error) {
	dest := save(t, usedDisk())
	pending, err := image.Write(t.Context(), source, dest, options)
	if err == nil {
		err = errors.Join(pending.Commit(), pending.Close())
	}
	return read(t, dest), err
}

func wantInstalled(t *testing.T, source string, opener image.Opener, want []byte) {
	t.Helper()
	if got, err := install(t, source, image.WriteOptions{Opener: opener}); err != nil || !bytes.HasPrefix(got, want) {
		t.Errorf("%s: the disk does not hold the image: %v", source, err)
	}
}
