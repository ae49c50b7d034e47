package osimage

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/lab/layouttest"
)

func TestUbuntusKeyIsThePublishedOne(t *testing.T) {
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(ubuntuKey))
	must(t, err)
	key, signs := keys[0].SigningKey(time.Now())
	if len(keys) != 1 || !signs || fmt.Sprintf("%X", key.PublicKey.Fingerprint) != "D2EB44626FDDC30B513D5BB71A5D6C4C7DB87C81" ||
		len(keys.KeysByIdUsage(key.PublicKey.KeyId, 2)) != 1 {
		t.Errorf("got %d keys, the first %X, which can sign: %t", len(keys), keys[0].PrimaryKey.Fingerprint, signs)
	}
}

func TestUbuntuIsFetchedOnceAndVerified(t *testing.T) {
	t.Parallel()
	site, home := t.TempDir(), t.TempDir()
	gpg := func(args ...string) string {
		return layouttest.Run(t, "", "gpg", append([]string{"--homedir", home, "--batch", "--yes", "--quiet", "--no-permission-warning"}, args...)...)
	}
	t.Cleanup(func() { layouttest.Run(t, "", "gpgconf", "--homedir", home, "--kill", "gpg-agent") })
	for _, name := range []string{"publisher", "stranger"} {
		gpg("--passphrase=", "--quick-generate-key", name, "rsa2048", "sign", "never")
	}
	list, layout := filepath.Join(site, checksumList), plainLayout()
	layout.Format = "qcow2"
	must(t, os.Rename(layout.Build(t, system(nil)), filepath.Join(site, ubuntuLTS(arch.AMD64).file)))
	digest := layouttest.Run(t, "", "sha256sum", filepath.Join(site, ubuntuLTS(arch.AMD64).file))[:64]
	publish := func(text string, options ...string) {
		must(t, os.WriteFile(list, []byte(text), 0o600))
		gpg(append(options, "--output", list+".gpg", "--detach-sign", list)...)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(site)))
	defer server.Close()

	request := newRequest(t, "", clusterfile.Ubuntu)
	request.Layers = []string{newLayer(t, "v1.34.3", arch.AMD64)}
	checked, findings := Check(t.Context(), request)
	wantText(t, findings, "will download the cloud image")
	checked.cloud.folder, checked.cloud.key = server.URL+"/", gpg("--armor", "--export", "publisher")
	fetch := func() (Ready, error) {
		return checked.Prepare(t.Context(), image.NewCache(request.CacheDir), t.Logf, nil)
	}
	refused := func(want string) {
		t.Helper()
		_, err := fetch()
		wantText(t, err, want)
		if _, err := os.Stat(checked.Source); err == nil {
			t.Fatal("the cache has the image")
		}
	}

	entry := " *" + ubuntuLTS(arch.AMD64).file + "\n"
	refused("404")
	publish(digest+entry, "--local-user=stranger")
	refused("is not signed by the publisher's key")
	publish(digest+" *other.img\n", "--local-user=publisher")
	refused("does not list")
	must(t, os.WriteFile(list, []byte(digest+entry), 0o600))
	refused("is not signed by the publisher's key")
	publish(strings.Repeat("0", 64)+entry, "--local-user=publisher")
	refused(digest)

	publish(digest+" *other.img\n"+digest+entry, "--local-user=publisher", "--armor")
	first, err := fetch()
	must(t, err)
	server.Close()
	again, err := fetch()
	must(t, err)
	if first.Source != again.Source || again.Layer != request.Layers[0] || again.Manifest.OSFamily != clusterfile.Ubuntu {
		t.Errorf("got %+v, and offline %+v", first, again)
	}
	if _, findings := Check(t.Context(), request); len(findings) > 0 {
		t.Errorf("with the image in the cache: %v", findings)
	}
}
