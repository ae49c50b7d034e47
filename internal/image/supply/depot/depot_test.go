package depot

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	inmemory "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/image/supply"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func listen(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func startDepot(t *testing.T, cache string) (*Depot, *httptest.Server) {
	server := listen(t, New(cache, "", registry.Config{}, zap.NewNop()))
	return New(cache, server.URL+"/", registry.Config{}, zap.NewNop()), server
}

func readAll(t *testing.T, file supply.File) ([]byte, error) {
	same := func(context.Context) (supply.File, error) { return file, nil }
	return io.ReadAll(supply.NewReader(t.Context(), file, same, func(int64) {}))
}

func largeFile(t *testing.T) (source string, content []byte) {
	source, content = filepath.Join(t.TempDir(), "large.tar"), make([]byte, 2*supply.ChunkSize+5)
	rand.Read(content)
	must(t, os.WriteFile(source, content, 0o600))
	return source, content
}

func TestMachinesShareOneCopyUntilTheSourceChanges(t *testing.T) {
	source, content := largeFile(t)
	url := listen(t, http.FileServer(http.Dir(filepath.Dir(source)))).URL + "/large.tar"
	depot, _ := startDepot(t, t.TempDir())
	files := make([]supply.File, 5)
	var machines sync.WaitGroup
	for i := range files {
		machines.Go(func() { files[i], _ = depot.Archive(t.Context(), url) })
	}
	machines.Wait()
	for _, file := range files {
		if got, err := readAll(t, file); err != nil || !bytes.Equal(got, content) || file.URL != files[0].URL {
			t.Fatalf("got %d bytes from %q, %v", len(got), file.URL, err)
		}
	}
	if !slices.Contains(files[0].Checksums, fmt.Sprintf("sha256:%x", sha256.Sum256(content))) {
		t.Errorf("got the checksums %q", files[0].Checksums)
	}

	must(t, os.WriteFile(source, []byte("new"), 0o600))
	file, err := depot.Archive(t.Context(), url)
	must(t, err)
	if got, err := readAll(t, file); string(got) != "new" {
		t.Errorf("got %.20q, %v", got, err)
	}
}

func TestAReaderRidesOutARestartAndTakesNoChangedByte(t *testing.T) {
	source, content := largeFile(t)
	cache := t.TempDir()
	first, server := startDepot(t, cache)
	file, err := first.Archive(t.Context(), source)
	must(t, err)
	second, _ := startDepot(t, cache)
	renew := func(ctx context.Context) (supply.File, error) { return second.Archive(ctx, source) }
	got, err := io.ReadAll(supply.NewReader(t.Context(), file, renew, func(int64) { server.Close() }))
	if err != nil || !bytes.Equal(got, content) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}

	file, err = renew(t.Context())
	must(t, err)
	got[supply.ChunkSize+1]++
	must(t, os.WriteFile(filepath.Join(first.dir, path.Base(file.URL)), got, 0o600))
	got, err = readAll(t, file)
	if wantError(t, err, "not those that were promised"); len(got) != supply.ChunkSize {
		t.Errorf("%d bytes were given out, want the first chunk", len(got))
	}

	third, _ := startDepot(t, cache)
	file, err = third.Archive(t.Context(), source)
	must(t, err)
	if got, err := readAll(t, file); !bytes.Equal(got, content) {
		t.Errorf("a damaged copy was not fetched again: %v", err)
	}
}

func TestAnArchiveIsResumed(t *testing.T) {
	depot, _ := startDepot(t, t.TempDir())
	server := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "bytes=3-" {
			w.Header().Set("Content-Range", "bytes 3-5/6")
			w.WriteHeader(http.StatusPartialContent)
			fmt.Fprint(w, "two")
			return
		}
		w.Header().Set("Content-Length", "6")
		fmt.Fprint(w, "one")
	}))
	file, err := depot.Archive(t.Context(), server.URL)
	must(t, err)
	if got, err := readAll(t, file); string(got) != "onetwo" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFailureNamesNoSecret(t *testing.T) {
	depot, _ := startDepot(t, t.TempDir())
	missing, closed := listen(t, http.NotFoundHandler()), listen(t, nil)
	closed.Close()
	for want, server := range map[string]*httptest.Server{"404": missing, "refused": closed} {
		_, err := depot.Archive(t.Context(), strings.Replace(server.URL, "//", "//user:marker@", 1)+"/a.tar?token=marker")
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "marker") {
			t.Errorf("got %v", err)
		}
	}
}

func layerOf(t *testing.T, names ...string) v1.Layer {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, file := range names {
		must(t, writer.WriteHeader(&tar.Header{Name: file}))
	}
	must(t, writer.Close())
	return static.NewLayer(archive.Bytes(), types.OCIUncompressedLayer)
}

func TestAnImageIsFlattenedAndOutlivesItsRegistry(t *testing.T) {
	server := listen(t, inmemory.New(inmemory.Logger(log.New(io.Discard, "", 0))))
	tag, err := name.NewTag(server.Listener.Addr().String() + "/tool:v1")
	must(t, err)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: v1.Config{Entrypoint: []string{"/tool"}}})
	must(t, err)
	image, err = mutate.AppendLayers(image,
		layerOf(t, "kept", "twice", "file", "gone/", "gone/within", "opaque/", "opaque/old"),
		layerOf(t, "twice", ".wh.file", ".wh.gone", "opaque/", "opaque/.wh..wh..opq", "opaque/new"))
	must(t, err)
	must(t, remote.Write(tag, image))

	cache := t.TempDir()
	for _, registryState := range []string{"up", "down"} {
		depot, _ := startDepot(t, cache)
		file, err := depot.Container(t.Context(), tag.Name(), "amd64")
		must(t, err)
		archive, err := readAll(t, file)
		must(t, err)
		list := exec.Command("tar", "--zstd", "-t")
		list.Stdin = bytes.NewReader(archive)
		if got, err := list.Output(); string(got) != "twice\nopaque/\nopaque/new\nkept\n" || !slices.Equal(file.Process.Entrypoint, []string{"/tool"}) {
			t.Errorf("with the registry %s: got %q and %+v, %v", registryState, got, file.Process, err)
		}
		if registryState == "up" {
			_, err = depot.Container(t.Context(), tag.Name(), "arm64")
			wantError(t, err, "needs linux/arm64")
		}
		server.Close()
	}
}
