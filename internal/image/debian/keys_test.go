package debian

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheBuiltInKeysAreThoseOfTheSuite(t *testing.T) {
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(Stable().keys))
	must(t, err)
	var got []string
	for _, key := range keys {
		got = append(got, fmt.Sprintf("%X", key.PrimaryKey.Fingerprint))
		if name := key.PrimaryIdentity().Name; !strings.Contains(name, Suite) {
			t.Errorf("%s is no key of %s", name, Suite)
		}
	}
	want := []string{
		"04B54C3CDCA79751B16BC6B5225629DF75B188BD",
		"5E04A1E3223A19A20706E20F9904613D4CCE68C6",
		"41587F7DB8C774BCCF131416762F67A0B2C39DE4",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// newKey returns a key that no host knows, and its public half.
func newKey(t *testing.T) (*openpgp.Entity, string) {
	key, err := openpgp.NewEntity("archive", "", "archive@example.com", nil)
	must(t, err)
	var public strings.Builder
	writer, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	must(t, err)
	must(t, errors.Join(key.Serialize(writer), writer.Close()))
	return key, public.String() + "\n"
}

// signedArchive serves one package, which holds the file /proof.
func signedArchive(t *testing.T, key *openpgp.Entity) (url string) {
	const control = "Package: proof\nVersion: 1\nArchitecture: all\nMaintainer: nobody\nDescription: stand-in\n"
	dir := t.TempDir()
	must(t, os.CopyFS(dir+"/tree", fstest.MapFS{"DEBIAN/control": {Data: []byte(control)}, "proof": {}}))
	must(t, exec.Command("dpkg-deb", "--nocheck", "--build", dir+"/tree", dir+"/proof.deb").Run())
	deb, err := os.ReadFile(dir + "/proof.deb")
	must(t, err)
	index := fmt.Appendf(nil, "%sFilename: proof.deb\nSize: %d\nSHA256: %x\n", control, len(deb), sha256.Sum256(deb))
	release := fmt.Appendf(nil, "Suite: %s\nCodename: %[1]s\nDate: Sat, 09 Aug 2025 10:00:00 UTC\nArchitectures: amd64\n"+
		"Components: main\nSHA256:\n %x %d main/binary-amd64/Packages\n", Suite, sha256.Sum256(index), len(index))
	var signature bytes.Buffer
	must(t, openpgp.ArmoredDetachSign(&signature, key, bytes.NewReader(release), nil))
	const folder = "dists/" + Suite + "/"
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"proof.deb":                           {Data: deb},
		folder + "Release":                    {Data: release},
		folder + "Release.gpg":                {Data: append(signature.Bytes(), '\n')},
		folder + "main/binary-amd64/Packages": {Data: index},
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAHostNeedsNoKeysOfItsOwn(t *testing.T) {
	key, public := newKey(t)
	release := Stable()
	// This is the line that mmdebstrap writes on Ubuntu, with a keyring that lacks the archive's key.
	release.Mirror = fmt.Sprintf(`deb [signed-by="/usr/share/keyrings/debian-archive-keyring.gpg"] %s %s main`, signedArchive(t, key), Suite)
	extract := func() (string, error) {
		tree := t.TempDir() + "/tree"
		output, _ := release.Mmdebstrap(t.Context(), tree, "--mode=chrootless", "--skip=check/chrootless", "--variant=extract",
			"--include=proof", `--aptopt=Acquire::http::Proxy "DIRECT"`).CombinedOutput()
		_, err := os.Stat(tree + "/proof")
		return string(output), err
	}
	if output, err := extract(); err == nil || !strings.Contains(output, "is not signed") {
		t.Errorf("with an archive that a stranger signed, got %v:\n%s", err, output)
	}
	release.keys = public
	if output, err := extract(); err != nil {
		t.Errorf("with the archive's key built in, got %v:\n%s", err, output)
	}
}
