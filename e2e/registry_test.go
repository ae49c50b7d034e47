package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/bcrypt"

	"github.com/ingot/ingot/internal/lab"
)

// Two of Debian's docker-registry share their images on the admin host: one with
// a private CA and a password, and one with neither.
const (
	privateRegistry  = "192.0.2.1:5443"
	plainRegistry    = "192.0.2.1:5000"
	registryUser     = "ops"
	registryPassword = "marker-of-the-registry-password"
)

type registries struct {
	site
	transport http.RoundTripper
}

func orFatal[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (s site) startRegistries() registries {
	t := s.t
	key := orFatal(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "the lab's CA"},
		NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{lab.AdminAddress().AsSlice()},
	}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: orFatal(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)})
	hash := orFatal(bcrypt.GenerateFromPassword([]byte(registryPassword), bcrypt.MinCost))(t)
	const common = `version: "0.1", log: {accesslog: {disabled: true}, level: error}, storage: {filesystem: {rootdirectory: images}}`
	for file, text := range map[string]string{
		"ca.pem":    string(ca),
		"key.pem":   string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: orFatal(x509.MarshalPKCS8PrivateKey(key))(t)})),
		"htpasswd":  fmt.Sprintf("%s:%s\n", registryUser, hash),
		"plain.yml": fmt.Sprintf(`{%s, http: {secret: s, addr: %q}}`, common, plainRegistry),
		"private.yml": fmt.Sprintf(`{%s, auth: {htpasswd: {realm: lab, path: htpasswd}}, http: {secret: s, addr: %q, tls: {certificate: ca.pem, key: key.pem}}}`,
			common, privateRegistry),
		"logins.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, privateRegistry, base64.StdEncoding.EncodeToString([]byte(registryUser+":"+registryPassword))),
	} {
		writeFile(t, filepath.Join(s.Dir(), file), text)
	}
	for config, url := range map[string]string{"plain.yml": "http://" + plainRegistry, "private.yml": "https://" + privateRegistry} {
		start(t, s.Command(t.Context(), "docker-registry", "serve", config))
		mustRun(t, s.command("curl", "-fsS", "--noproxy", "*", "--retry", "8", "--retry-connrefused", "--cacert", "ca.pem", url+"/"))
	}
	local := orFatal(s.Forward(t.Context(), netip.MustParseAddrPort(privateRegistry)))(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return registries{s, &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, local.String())
		},
	}}
}

func (r registries) push(repository string, config v1.Config, layers ...[]byte) {
	r.t.Helper()
	image := mutate.MediaType(empty.Image, types.OCIManifestSchema1)
	image = orFatal(mutate.ConfigFile(image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: config}))(r.t)
	for _, layer := range layers {
		image = orFatal(mutate.AppendLayers(image, static.NewLayer(layer, types.OCIUncompressedLayer)))(r.t)
	}
	tag := orFatal(name.NewTag(privateRegistry + "/" + repository))(r.t)
	if err := remote.Write(tag, image, remote.WithTransport(r.transport), remote.WithAuth(&authn.Basic{Username: registryUser, Password: registryPassword})); err != nil {
		r.t.Fatal(err)
	}
}

// pushDisk pushes a file as `oras push` would.
func (r registries) pushDisk(repository, file string) {
	r.push(repository, v1.Config{}, orFatal(os.ReadFile(file))(r.t))
}

// pushToolbox pushes an image whose entrypoint is a shell, which has dmsetup and mdadm, and whose upper layer deletes /deleted.
func (r registries) pushToolbox(repository string) {
	r.push(repository, v1.Config{
		Entrypoint: []string{"busybox", "sh", "-euc"}, Cmd: []string{"exit 1"},
		Env: []string{"KEPT=image", "REPLACED=image"}, WorkingDir: "/work",
	}, programArchive(r.t, []string{"dmsetup", "mdadm"}, "deleted"), busyboxArchive(r.t, ".wh.deleted"))
}

// busyboxArchive returns a tar of this host's busybox with its libraries, /bin/sh, and empty files.
func busyboxArchive(t testing.TB, emptyFiles ...string) []byte {
	return programArchive(t, nil, emptyFiles...)
}

// programArchive is a busyboxArchive with more of this host's programs.
func programArchive(t testing.TB, programs []string, emptyFiles ...string) []byte {
	files := map[string][]byte{}
	for _, name := range append(programs, "busybox") {
		program := orFatal(exec.LookPath(name))(t)
		files["bin/"+name] = orFatal(os.ReadFile(program))(t)
		libraries, _ := exec.Command("ldd", program).Output() // It fails for a static build, which needs none.
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			files[library[1:]] = orFatal(os.ReadFile(library))(t)
		}
	}
	for _, file := range emptyFiles {
		files[file] = nil
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	add := func(header tar.Header, content []byte) {
		header.Mode, header.Size = 0o755, int64(len(content))
		if err := writer.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
		orFatal(writer.Write(content))(t)
	}
	for file, content := range files {
		add(tar.Header{Name: file}, content)
	}
	for _, applet := range []string{"sh", "cat", "mount", "umount", "touch", "grep", "mkdir"} {
		add(tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "/bin/busybox"}, nil)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}
