package redact

import "testing"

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
