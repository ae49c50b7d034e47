//go:build e2e

package registry

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"golang.org/x/crypto/bcrypt"

	"github.com/ingot/ingot/internal/image"
)

// startDistribution runs Debian's docker-registry with a login, and the certificate of donor.
func startDistribution(t *testing.T, donor *httptest.Server) (host string) {
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	must(t, err)
	config := fmt.Appendf(nil, `{version: "0.1", storage: {filesystem: {rootdirectory: %q}}, auth: {htpasswd: {realm: test, path: %q}},
  http: {addr: "127.0.0.1:0", tls: {certificate: %q, key: %q}}}`,
		t.TempDir(), save(t, fmt.Appendf(nil, "%s:%s\n", user, hash)), caFile(t, donor), save(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	cmd := exec.CommandContext(t.Context(), "docker-registry", "serve", save(t, config))
	logged, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's end kills it.
	listening := regexp.MustCompile(`listening on ([0-9.:]+)`)
	for lines := bufio.NewScanner(logged); lines.Scan(); t.Log(lines.Text()) {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, logged) }()
			return match[1]
		}
	}
	t.Fatal("docker-registry ended")
	return ""
}

func TestAgainstDistribution(t *testing.T) {
	donor := listen(t, http.NotFoundHandler(), (*httptest.Server).StartTLS)
	host, ca, disk := startDistribution(t, donor), caFile(t, donor), diskImage(1)
	layer := gzipped(t, disk)
	for path, content := range map[string]remote.Taggable{"/images/os:gz": artifact(t, layer), "/tools/wipe:v1": builtFor(t, "amd64")} {
		tag, err := name.NewTag(host + path)
		must(t, err)
		must(t, remote.Push(tag, content, remote.WithTransport(donor.Client().Transport), remote.WithAuth(&authn.Basic{Username: user, Password: password})))
	}
	good := load(t, Flags{CAFile: ca, AuthFile: authFile(t, host, password), Mirrors: []string{"mirrored.invalid=https://" + host + "/images"}})
	wantInstalled(t, "oci://"+host+"/images/os:gz", good.Opener(Access{}), disk)
	wantInstalled(t, "oci://mirrored.invalid/os:gz", good.Opener(Access{}), disk)
	tool, err := good.Image(t.Context(), host+"/tools/wipe:v1", "amd64", Access{})
	must(t, err)
	must(t, validate.Image(tool))

	// With every connection cut short, only the registry's ranges lead to the end.
	cut := plain(t, func(w http.ResponseWriter, r *http.Request) {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: host})
		proxy.Transport = donor.Client().Transport
		proxy.ServeHTTP(&cutting{w, len(layer) / 3}, r)
	})
	wantInstalled(t, "oci://"+cut+"/images/os:gz", Config{}.Opener(Access{Username: user, Password: password}), disk)

	for want, c := range map[string]Config{
		"--registry-ca":     {},
		"wants a login":     load(t, Flags{CAFile: ca}),
		"refused the login": load(t, Flags{CAFile: ca, AuthFile: authFile(t, host, password+"2")}),
		"not found":         good,
	} {
		_, err := image.Head(t.Context(), c.Opener(Access{}), "oci://"+host+"/images/os:other", 1)
		wantError(t, err, want)
	}
}
