package nodeimage

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/arch"
)

const releaseFolder = "/v1.34.3/bin/linux/arm64/"

// standIn is the download site and the registry, with a kubeadm that names two images.
// It asks for arm64, whose images have two layers, where those for x86-64 have one.
type standIn struct {
	upstream
	files  map[string]string
	images []name.Tag
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStandIn(t *testing.T) standIn {
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(images.Close)
	s := standIn{upstream: upstream{arch: arch.ARM64}, files: map[string]string{"/stable-1.34.txt": "v1.34.3\n"}}
	for _, repository := range []string{"/kube-apiserver:v1.34.3", "/pause:3.10.1", "/metrics-server:v0.9.0"} {
		tag, err := name.NewTag(images.Listener.Addr().String() + repository)
		must(t, err)
		var index v1.ImageIndex = empty.Index
		for i, a := range arch.All() {
			image, err := random.Image(1024, int64(i+1))
			must(t, err)
			index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: a.String()}}})
		}
		must(t, remote.WriteIndex(tag, index))
		s.images = append(s.images, tag)
	}
	s.metricsServer = s.images[2].String()
	for _, program := range nodePrograms() {
		script := fmt.Sprintf("#!/bin/sh\nif [ $1 = version ]; then echo v1.34.3; else echo %s %s; fi\n", s.images[0], s.images[1])
		s.files[releaseFolder+program] = script
		s.files[releaseFolder+program+".sha256"] = fmt.Sprintf("%x", sha256.Sum256([]byte(script)))
	}
	downloads := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, ok := s.files[r.URL.Path]; ok {
			fmt.Fprint(w, text)
			return
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(downloads.Close)
	s.downloads = downloads.URL
	return s
}

func TestTheProjectsOwnReleaseIsFetched(t *testing.T) {
	s := newStandIn(t)
	got, err := s.fetch(t.Context(), "1.34", t.TempDir(), zap.NewNop())
	must(t, err)
	if got.version != "v1.34.3" || got.pauseImage != s.images[1].String() || got.assembleImages {
		t.Errorf("got %+v, want v1.34.3 with the images as they came", got)
	}
	for i, tag := range s.images {
		saved, err := tarball.ImageFromPath(filepath.Join(got.dir, "images", fmt.Sprintf("%d.tar", i)), &tag)
		must(t, err)
		if layers, err := saved.Layers(); len(layers) != 2 {
			t.Errorf("%s has %d layers (%v), want 2", tag, len(layers), err)
		}
	}
}

func TestAFaultyDownloadIsRefused(t *testing.T) {
	for _, test := range []struct{ version, path, content, want string }{
		{"1.34", releaseFolder + "kubelet", "altered", "not the published"},
		{"1.34", "/stable-1.34.txt", "<html>Sign in</html>", "no release of 1.34"},
		{"1.34.9", "", "", "check that this version has been released"},
	} {
		s := newStandIn(t)
		s.files[test.path] = test.content
		if _, err := s.fetch(t.Context(), test.version, t.TempDir(), zap.NewNop()); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestASiteOutOfReachIsExplained(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	options := Options{Arch: arch.ARM64, Output: filepath.Join(t.TempDir(), "node.img")}
	err := build(t.Context(), options.withDefaults(), upstream{downloads: gone.URL, arch: options.Arch})
	for _, want := range []string{"for arm64 from " + gone.URL, "connection refused", "set https_proxy"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOptionsAreCheckedTogether(t *testing.T) {
	must(t, Options{Output: "node.raw.zst", KubernetesVersion: "v1.34.3"}.Validate())
	err := Options{Output: "node.qcow2", KubernetesVersion: "1.24"}.Validate()
	if err == nil || !strings.Contains(err.Error(), "too old") || !strings.Contains(err.Error(), "cannot write .qcow2") {
		t.Errorf("got %v, want both faults", err)
	}
}
