package main

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
)

// noRoute stands for the network of a host that reaches nothing.
type noRoute struct{}

func (noRoute) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.New("no route") }

func TestAnImageForRealServersTakesCondaForgeOnlyByItsFlag(t *testing.T) {
	usual := http.DefaultTransport
	http.DefaultTransport = noRoute{}
	t.Cleanup(func() { http.DefaultTransport = usual })

	// This micromamba fails, which ends the build as soon as it has chosen its source.
	const ran = "micromamba ran"
	programs := t.TempDir()
	if err := os.WriteFile(filepath.Join(programs, "micromamba"), []byte("#!/bin/sh\necho "+ran+" >&2\nexit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", programs+":"+os.Getenv("PATH"))
	t.Chdir(t.TempDir())

	for flags, wantCondaForge := range map[string]bool{
		"-o node.img":                                 false,
		"-o layer.tar.zst --layer-only":               false,
		"-o node.img --conda-forge":                   true,
		"-o layer.tar.zst --layer-only --conda-forge": true,
		"-o node.img --for-emulation":                 true,
	} {
		status, _, stderr := ingot(t, strings.Fields("image build --arch "+arch.Host.String()+" "+flags)...)
		if status != exitFailed || strings.Contains(stderr, ran) != wantCondaForge {
			t.Errorf("%s: got status %d and %q; want conda-forge asked: %t", flags, status, stderr, wantCondaForge)
		}
		if !wantCondaForge && !strings.Contains(stderr, "--conda-forge") {
			t.Errorf("%s: the error does not name the flag: %s", flags, stderr)
		}
	}
}
