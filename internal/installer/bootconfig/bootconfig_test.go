package bootconfig

import (
	"encoding/hex"
	"strings"
	"testing"
)

func TestTheEmptyConfigurationIsBottlerocketsOwn(t *testing.T) {
	const want = "6b65726e656c207b7d" + "000000" + "0c000000" + "99030000" + "23424f4f54434f4e4649470a"
	if got, err := Wrap("kernel {}"); err != nil || hex.EncodeToString(got) != want {
		t.Errorf("Wrap: got %x, %v", got, err)
	}
	if got, err := Encode(nil, nil); err != nil || hex.EncodeToString(got) != want {
		t.Errorf("Encode: got %x, %v", got, err)
	}
}

func TestPadding(t *testing.T) {
	for text, want := range map[string]string{
		"a":    "a\x00\x00\x00" + "\x04\x00\x00\x00" + "\x61\x00\x00\x00",
		"aaaa": "aaaa" + "\x04\x00\x00\x00" + "\x84\x01\x00\x00",
	} {
		if got, err := Wrap(text); err != nil || string(got) != want+magic {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestEncode(t *testing.T) {
	got, err := Encode(map[string][]string{"quiet": nil, "console": {"tty0", "ttyS1,115200n8"}}, map[string][]string{"systemd.log_level": {"debug"}})
	const want = "kernel {\n  console = \"tty0\", \"ttyS1,115200n8\"\n  quiet\n}\ninit {\n  systemd.log_level = \"debug\"\n}"
	if err != nil || !strings.HasPrefix(string(got), want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	for want, parameters := range map[string]map[string][]string{
		"only letters":    {"a }\ninit { b": nil},
		"no double quote": {"a": {`b" } init { c = "d`}},
		"printable ASCII": {"a": {"b\nc"}},
		"at most 32764":   {"a": {strings.Repeat("b", maxText)}},
	} {
		if _, err := Encode(parameters, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Wrap("kernel {}\x00init {}"); err == nil {
		t.Error("a NUL byte passed")
	}
}
