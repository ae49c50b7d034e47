package redact

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestWhatIsLeft(t *testing.T) {
	key := strings.Repeat("0f", 32)
	values := func(text string) string {
		return Values(text, "#", 4, "", "abc", "pass", `pass "word"`, "me:s3cret@proxy:1?sig=signed", "{\na line of some length\n}")
	}
	urlError := func(cause string) string {
		return URLError(&url.Error{Op: "Get", URL: "http://host/?s=SECRET", Err: errors.New(cause)}).Error()
	}
	for _, test := range []struct {
		name   string
		redact func(string) string
		want   map[string]string
	}{
		{"URL", URL, map[string]string{
			"node@2.img?x":                               "node@2.img?x",
			"oci://host/os@sha256:0a1b":                  "oci://host/os@sha256:0a1b",
			"oci://user:SECRET@host/os@sha256:0a1b":      "oci://host/os@sha256:0a1b",
			"oci://user:x@sha256:SECRET@host/os":         "oci://host/os",
			"https://host:8443/a.img":                    "https://host:8443/a.img",
			"https://user:SECRET@host/a.img?s=SECRET":    "https://host/a.img",
			"https://SECRET@host/a.img#SECRET":           "https://host/a.img",
			"https://user:SE@CRET@host/a.img":            "https://host/a.img",
			"https://user:SE/CRET@host/a.img":            "https://...@host/a.img",
			"https://user:123/SECRET@host/a.img":         "https://...@host/a.img",
			"https://user:x@SE/CRET@host/a.img":          "https://...@host/a.img",
			"https://user:123?SECRET@host/a.img":         "https://...",
			"https://user:123#SECRET@host/a.img":         "https://...",
			"https://host:bad/a.img?by=me@corp&s=SECRET": "https://...",
		}},
		{"Address", Address, map[string]string{
			"images/node@2#1.img":             "images/node@2#1.img",
			"me:SECRET#@proxy:1":              "proxy:1",
			"htp:/me:SECRET@host/a?s=SECRET":  "host/a",
			"http://me:SE/CRET@host/a#SECRET": "http://host/a",
			"ftp://me:SECRET?x@host/a":        "",
		}},
		{"Password", Password, map[string]string{
			"http://me:SECRET@proxy:3128": "http://me@proxy:3128",
			"http://proxy:3128":           "http://proxy:3128",
		}},
		{"URLError", urlError, map[string]string{
			"connection refused":                           "connection refused",
			`failed to parse Location header "%?s=SECRET"`: "the server redirects to an invalid URL",
		}},
		{"Text", Text, map[string]string{
			"Using token: abcdef.0123456789abcdef\n":       "Using token: (hidden)\n",
			"--control-plane --certificate-key " + key:     "--control-plane (hidden)",
			"Using certificate key:\n" + key + "\n":        "Using (hidden)\n",
			key + "\n[mark-control-plane]":                 "(hidden)\n[mark-control-plane]",
			"--discovery-token-ca-cert-hash sha256:" + key: "--discovery-token-ca-cert-hash sha256:" + key,
			`uses proxy "http://me:p@ss@proxy:3128"`:       `uses proxy "http://(hidden)@proxy:3128"`,
			"oci://registry:5000/os@sha256:ab":             "oci://registry:5000/os@sha256:ab",
		}},
		{"Values", values, map[string]string{
			"abc pass":                          "abc #",
			`pass "word", "pass \"word\""`:      `#, "#"`,
			"pass+%22word%22 pass%20%22word%22": "# #",
			"cGFzcw== cGFzcw":                   "# #",
			"me:s3cret s3cret signed":           "# # #",
			"{ a line of some length }":         "{ # }",
		}},
	} {
		for text, want := range test.want {
			if got := test.redact(text); got != want {
				t.Errorf("%s(%q): got %q, want %q", test.name, text, got, want)
			}
		}
	}
}

func TestAKeyIsHiddenWhereverOutputIsCut(t *testing.T) {
	key := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))})
	if got := Text("client-key-data: " + base64.StdEncoding.EncodeToString(key)); got != "client-key-data: (hidden)" {
		t.Errorf("got %q", got)
	}
	lines := slices.Collect(strings.Lines(string(key)))
	for cut := range lines {
		got := Text(strings.Join(lines[:cut], "")) + Text(strings.Join(lines[cut:], ""))
		for _, line := range lines[1 : len(lines)-1] {
			if strings.Contains(got, line) {
				t.Errorf("cut before line %d: got %q", cut+1, got)
			}
		}
	}
}

func TestHoldsSecret(t *testing.T) {
	for text, want := range map[string]bool{
		"curl http://me:pw@host/":          true,
		"https://token@host/a":             true,
		"https://me:p/w@host/a":            true,
		"oci://me:pw@host/os@sha256:0a1b":  true,
		"me:pw@proxy:3128":                 true,
		"me:pw@[2001:db8::1]:3128":         true,
		"https://host/a?signature=x":       true,
		"-----BEGIN EC PRIVATE KEY-----":   true,
		"--token abcdef.0123456789abcdef":  true,
		"http://proxy:3128":                false,
		"oci://host:5000/os@sha256:0a1b":   false,
		"nginx:1.27@sha256:0123":           false,
		"ssh-ed25519 AAAA me@example.com":  false,
		"is it at https://host/a? Perhaps": false,
	} {
		if got := HoldsSecret(text); got != want {
			t.Errorf("%q: got %t, want %t", text, got, want)
		}
	}
}
