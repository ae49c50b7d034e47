package nodeimage

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/gzip"

	"github.com/ingot/ingot/internal/base/arch"
)

const (
	containerdArchive = "/containerd/containerd/releases/download/v" + containerdVersion +
		"/containerd-static-" + containerdVersion + "-linux-arm64.tar.gz"
	crictlArchive  = "/kubernetes-sigs/cri-tools/releases/download/v" + crictlVersion + "/crictl-v" + crictlVersion + "-linux-arm64.tar.gz"
	coreDNSArchive = "/coredns/coredns/releases/download/v" + coreDNSVersion + "/coredns_" + coreDNSVersion + "_linux_arm64.tgz"
)

// gzippedTar returns an archive in which each file holds its own last name.
func gzippedTar(t *testing.T, names ...string) []byte {
	files := fstest.MapFS{}
	for _, name := range names {
		files[name] = &fstest.MapFile{Data: []byte(filepath.Base(name))}
	}
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	must(t, errors.Join(writer.AddFS(files), writer.Close(), compressor.Close()))
	return archive.Bytes()
}

// releaseStandIn is the release site, with each maker's layout and form of checksum.
type releaseStandIn struct {
	url   string
	files fstest.MapFS
}

func newReleaseStandIn(t *testing.T) releaseStandIn {
	s := releaseStandIn{files: fstest.MapFS{}}
	s.publish(containerdArchive, ".sha256sum", "  containerd.tar.gz\n",
		gzippedTar(t, "bin/containerd", "bin/containerd-shim-runc-v2", "bin/containerd-stress", "bin/ctr"))
	s.publish(crictlArchive, ".sha256", "\n", gzippedTar(t, "crictl"))
	s.publish(coreDNSArchive, ".sha256", "  coredns.tgz\n", gzippedTar(t, "coredns"))
	server := httptest.NewServer(http.FileServerFS(s.files))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s releaseStandIn) publish(path, checksumSuffix, afterSum string, archive []byte) {
	s.files[path[1:]] = &fstest.MapFile{Data: archive}
	s.files[path[1:]+checksumSuffix] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x%s", sha256.Sum256(archive), afterSum)}
}

func addComponents(t *testing.T, from source) (bin string, err error) {
	bin = t.TempDir()
	return bin, from.addComponents(t.Context(), Options{Arch: arch.ARM64}.withDefaults(), bin)
}

func TestComponentsComeFromTheirMakersReleases(t *testing.T) {
	site := newReleaseStandIn(t).url
	// Without Go, nothing can be compiled.
	t.Setenv("PATH", t.TempDir())
	for from, want := range map[source][]string{
		upstream{releases: site, arch: arch.ARM64}: {"containerd", "containerd-shim-runc-v2", "crictl", "ctr"},
		condaForge{releases: site}:                 {"containerd", "containerd-shim-runc-v2", "coredns", "crictl", "ctr"},
	} {
		bin, err := addComponents(t, from)
		must(t, err)
		entries, err := os.ReadDir(bin)
		must(t, err)
		var got []string
		for _, entry := range entries {
			content, err := os.ReadFile(filepath.Join(bin, entry.Name()))
			if err != nil || string(content) != entry.Name() {
				t.Errorf("%T: %s holds %q (%v)", from, entry.Name(), content, err)
			}
			got = append(got, entry.Name())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%T: got %q, want %q", from, got, want)
		}
	}
}

func TestAFaultyReleaseIsRefused(t *testing.T) {
	s := newReleaseStandIn(t)
	from := upstream{releases: s.url, arch: arch.ARM64}
	s.files[containerdArchive[1:]].Data = gzippedTar(t, "bin/containerd")
	if _, err := addComponents(t, from); !errors.As(err, new(checksumError)) {
		t.Errorf("with an altered archive, got %v", err)
	}
	s.publish(containerdArchive, ".sha256sum", "", gzippedTar(t, "bin/containerd"))
	if _, err := addComponents(t, from); !errors.Is(err, errNotInArchive) {
		t.Errorf("with no shim in the archive, got %v", err)
	}
}

func TestAHostWithNeitherGoNorTheReleasesIsToldOfBoth(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	t.Setenv("PATH", t.TempDir())
	_, err := addComponents(t, condaForge{releases: gone.URL})
	for _, want := range []string{"containerd " + containerdVersion, "set https_proxy", "With Go on the PATH"} {
		if !errors.As(err, new(unreachableError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheModulePinsTheVersionsThatAreDownloaded(t *testing.T) {
	dir := t.TempDir()
	must(t, writeModule(dir))
	pins, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	must(t, err)
	for module, version := range map[string]string{
		"github.com/containerd/containerd/v2": containerdVersion,
		"sigs.k8s.io/cri-tools":               crictlVersion,
		"github.com/coredns/coredns":          coreDNSVersion,
		"sigs.k8s.io/metrics-server":          metricsServerVersion,
	} {
		words := strings.Fields(string(pins))
		if got := words[slices.Index(words, module)+1]; got != "v"+version {
			t.Errorf("%s is pinned at %s, want v%s", module, got, version)
		}
	}
}
