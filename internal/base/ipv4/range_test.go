package ipv4

import (
	"fmt"
	"slices"
	"testing"
)

func TestRanges(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.7":             "[192.0.2.7]",
		"192.0.2.7 - 192.0.2.9": "[192.0.2.7 192.0.2.8 192.0.2.9]",
		"192.0.2.8/31":          "[192.0.2.8 192.0.2.9]",
		"192.0.2.9/30":          "does not start at its prefix's first address, 192.0.2.8",
		"192.0.2.9-192.0.2.7":   "ends before it starts",
		"192.0.2.7-9":           "has an end that is not an IPv4 address",
		"2001:db8::1":           "is an IPv6 address, and Ingot sets up IPv4 only",
		"192.0.2.7-224.0.0.1":   "has an end that is a loopback, multicast or reserved address",
	} {
		r, err := ParseRange(text)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(slices.Collect(r.All()))
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParseRange(f *testing.F) {
	for _, text := range []string{"192.0.2.7", "192.0.2.7-192.0.2.9", "192.0.2.8/30", "0.0.0.0/0", "-"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ParseRange(text)
		if err != nil {
			return
		}
		if again, err := ParseRange(r.String()); err != nil || again != r || !r.Contains(r.First) || r.Contains(r.Last.Next()) {
			t.Errorf("%q is %v, which reads as %v, %v", text, r, again, err)
		}
	})
}
