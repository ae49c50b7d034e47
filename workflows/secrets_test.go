package workflows

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/util/keyutil"
)

func TestPresentable(t *testing.T) {
	key := strings.Repeat("0f", 32)
	for text, want := range map[string]string{
		"[bootstrap-token] Using token: abcdef.0123456789abcdef\n": "[bootstrap-token] Using token: (hidden)\n",
		"--control-plane --certificate-key " + key:                 "--control-plane (hidden)",
		"[upload-certs] Using certificate key:\r\n" + key + "\r\n": "[upload-certs] Using (hidden)\n",
		key + "\n[mark-control-plane]":                             "(hidden)\n[mark-control-plane]",
		"--discovery-token-ca-cert-hash sha256:" + key:             "--discovery-token-ca-cert-hash sha256:" + key,
		`uses proxy "http://me:p@ss@proxy:3128"`:                   `uses proxy "http://(hidden)@proxy:3128"`,
		"oci://registry:5000/os@sha256:ab":                         "oci://registry:5000/os@sha256:ab",
		"\x1b[2J\tfailed\a\n":                                      "[2J\tfailed\n",
	} {
		if got := presentable(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAKeyIsHiddenWhereverOutputIsCut(t *testing.T) {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	must(t, err)
	if got := presentable("client-key-data: " + base64.StdEncoding.EncodeToString(key)); got != "client-key-data: (hidden)" {
		t.Errorf("got %q", got)
	}
	lines := slices.Collect(strings.Lines(string(key)))
	for cut := range lines {
		got := presentable(strings.Join(lines[:cut], "")) + presentable(strings.Join(lines[cut:], ""))
		for _, line := range lines[1 : len(lines)-1] {
			if strings.Contains(got, line) {
				t.Errorf("cut before line %d: got %q", cut+1, got)
			}
		}
	}
}
