package lab

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab/virtual"
)

func TestABMCKeepsItsCertificateAndTheLabVouchesForIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "lab")
	pins, kept := filepath.Join(dir, "bmc-certificates.json"), filepath.Join(dir, stateName, "a", "bmc.pem")
	wantPinned := func(l *Lab, err error) string {
		t.Helper()
		must(t, err)
		defer l.Close()
		address := l.Spec().Machines[0].BMC.endpoint().String()
		shown := output(t, l.Command(t.Context(), self(t), "fingerprint", address))
		if text, err := os.ReadFile(pins); err != nil || !strings.Contains(string(text), `"`+shown+`"`) {
			t.Errorf("the BMC shows %q, and the pins are %s (%v)", shown, text, err)
		}
		must(t, Stop(dir))
		return shown
	}
	t.Cleanup(func() { _ = Down(dir) })
	spec := Spec{Tethered: true, Machines: []Machine{{Name: "a", Firmware: BIOS, BMC: &BMC{}}}}
	first := wantPinned(Start(t.Context(), dir, self(t), spec))
	if again := wantPinned(Resume(t.Context(), dir, self(t))); again != first {
		t.Errorf("the certificate went from %s to %s", first, again)
	}

	// An older lab has kept no certificate, though the one that it showed may be pinned.
	must(t, os.Remove(kept))
	wantPinned(Resume(t.Context(), dir, self(t)))

	must(t, Down(dir))
	if _, err := os.Stat(dir); err == nil {
		t.Errorf("%s is left", dir)
	}
}

func TestABMCHasTheTraitsOfItsSpec(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "lab")
	t.Cleanup(func() { _ = Down(dir) })
	old := &BMC{Traits: []virtual.Trait{virtual.RSAKeyExchange}}
	l, err := Start(t.Context(), dir, self(t), Spec{Tethered: true, Machines: []Machine{{Name: "a", Firmware: BIOS, BMC: old}}})
	must(t, err)
	defer l.Close()
	// Go offers no RSA key exchange unless it is told to.
	text, err := l.Command(t.Context(), self(t), "fingerprint", l.Spec().Machines[0].BMC.endpoint().String()).CombinedOutput()
	if err == nil || !strings.Contains(string(text), "handshake failure") {
		t.Errorf("got %v and %q, want no cipher suite in common", err, text)
	}
}

// printFingerprint is a program for the lab's network.
func printFingerprint(address string) error {
	connection, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true})
	if err != nil {
		return err
	}
	fmt.Printf("%x", sha256.Sum256(connection.ConnectionState().PeerCertificates[0].Raw))
	return connection.Close()
}
