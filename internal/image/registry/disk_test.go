package registry

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"golang.org/x/sync/errgroup"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image"
)

var public = Config{}.Opener(Access{})

func gzipped(t *testing.T, data []byte) []byte {
	output, err := exec.Command("gzip", "-1c", save(t, data)).Output()
	must(t, err)
	return output
}

// onBlobs has another handler answer for layers.
func onBlobs(s shelf, blobs http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/blobs/") {
			blobs(w, r)
		} else {
			s.ServeHTTP(w, r)
		}
	}
}

func TestADiskImageIsWrittenPackedAndPeekedAt(t *testing.T) {
	t.Parallel()
	s, disk := newShelf(t), diskImage(1)
	annotated, err := mutate.AppendLayers(artifact(t, gzipped(t, disk)), static.NewLayer([]byte("notes"), "text/plain"))
	must(t, err)
	s.push("os:raw", artifact(t, disk))
	s.push("os:gz", annotated)
	server := listen(t, withTokens(s), (*httptest.Server).StartTLS)
	opener := load(t, Flags{CAFile: caFile(t, server)}).Opener(Access{Username: user, Password: password})
	for _, tail := range []string{":raw", ":gz", "@" + digestOf(t, annotated)} {
		source := "oci://" + hostOf(server) + "/os" + tail
		wantInstalled(t, source, opener, disk)
		packed, err := image.Pack(t.Context(), opener, source, filepath.Join(t.TempDir(), "packed"), nil)
		must(t, err)
		wantInstalled(t, packed.Path, nil, disk)
		if head, err := image.Head(t.Context(), opener, source, 1000); err != nil || !bytes.Equal(head, disk[:1000]) {
			t.Errorf("%s: got another head, or %v", source, err)
		}
		_, err = image.Head(t.Context(), public, source, 1)
		wantError(t, err, "image "+source+": ", "--registry-ca")
	}
}

func TestAnIndexGivesEachArchitectureItsDisk(t *testing.T) {
	t.Parallel()
	s, disks := newShelf(t), map[arch.Arch][]byte{arch.AMD64: diskImage(1), arch.ARM64: diskImage(2)}
	var index v1.ImageIndex = empty.Index
	for a, disk := range disks {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: artifact(t, disk), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: a.String()}},
		})
	}
	s.push("os:both", index)
	wantInstalled(t, "oci://"+s.door+"/os:both", public, disks[arch.AMD64])
	wantInstalled(t, "oci://"+s.door+"/os:both", Config{}.Opener(Access{Arch: arch.ARM64}), disks[arch.ARM64])
}

func TestWhatIsNoDiskImageLeavesTheDiskAlone(t *testing.T) {
	t.Parallel()
	s, disk := newShelf(t), diskImage(1)
	tar, err := exec.Command("tar", "-czf", "-", save(t, disk)).Output()
	must(t, err)
	s.push("os:raw", artifact(t, disk))
	s.push("os:tar", artifact(t, tar))
	s.push("os:two", artifact(t, disk, []byte("notes")))
	s.push("os:none", artifact(t))
	page := plain(t, onBlobs(s, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }))
	for reference, want := range map[string]string{
		s.door + "/os:tar": "tar or zip", s.door + "/os:two": "2 layers", s.door + "/os:none": "0 layers", s.door + "/os:other": "not found",
		page + "/os:raw": "serves 6 bytes", s.door + "/os:raw": "wrong digest", "me:" + password + "@" + s.door + "/os:raw": "not a valid reference",
	} {
		options := image.WriteOptions{Opener: public}
		if want == "wrong digest" {
			options.SHA256 = strings.Repeat("0", 64)
		}
		got, err := install(t, "oci://"+reference, options)
		if wantError(t, err, want); !bytes.Equal(got, usedDisk()) {
			t.Errorf("%s: the disk has changed", reference)
		}
	}
	_, err = install(t, "oci://"+s.door+"/os:raw", image.WriteOptions{Opener: public, SHA256: fmt.Sprintf("%X", sha256.Sum256(disk))})
	must(t, err)
}

func TestADamagedLayerIsNeitherBootableNorCached(t *testing.T) {
	t.Parallel()
	s, damaged := newShelf(t), diskImage(1)
	s.push("os:raw", artifact(t, diskImage(1)))
	damaged[5*mib] ^= 1
	source := "oci://" + plain(t, onBlobs(s, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(damaged) })) + "/os:raw"
	got, err := install(t, source, image.WriteOptions{Opener: public})
	if wantError(t, err, "wrong digest", "push the image again"); !bytes.Equal(got[:512], make([]byte, 512)) {
		t.Error("the disk has an MBR")
	}
	dir := t.TempDir()
	_, err = image.NewCache(dir).Prepare(t.Context(), public, source, nil)
	wantError(t, err, "wrong digest")
	if files, _ := filepath.Glob(dir + "/*/*"); len(files) != 1 {
		t.Errorf("the cache holds %v, want only its lock", files)
	}
}

// cutting ends a connection after a part of the body.
type cutting struct {
	http.ResponseWriter
	left int
}

func (c *cutting) Write(p []byte) (int, error) {
	if c.left -= len(p); c.left < 0 {
		panic(http.ErrAbortHandler)
	}
	return c.ResponseWriter.Write(p)
}

func TestALayerResumesFromStorageThatNeverSeesTheLogin(t *testing.T) {
	t.Parallel()
	s, disk := newShelf(t), diskImage(1)
	s.push("os:raw", artifact(t, disk))
	var connections atomic.Int64
	storage := plain(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the storage got the registry's login")
		}
		// Each edge of a delivery network may have its own tag.
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, connections.Add(1)))
		http.ServeContent(&cutting{w, 2 * mib}, r, "", time.Time{}, bytes.NewReader(disk))
	})
	host := plain(t, withBasicLogin(onBlobs(s, http.RedirectHandler("http://"+storage+"/layer", http.StatusTemporaryRedirect).ServeHTTP)))
	wantInstalled(t, "oci://"+host+"/os:raw", Config{}.Opener(Access{Username: user, Password: password}), disk)
	if connections.Load() < 3 {
		t.Errorf("got %d connections, want at least 3", connections.Load())
	}
}

func TestTheCacheGoesByTheLayersDigest(t *testing.T) {
	t.Parallel()
	s, dir := newShelf(t), t.TempDir()
	s.push("os:latest", artifact(t, diskImage(1)))
	s.push("copy:v1", artifact(t, diskImage(1)))
	var downloads atomic.Int64
	server := listen(t, withBasicLogin(onBlobs(s, func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		s.ServeHTTP(w, r)
	})), (*httptest.Server).Start)
	opener, at := Config{}.Opener(Access{Username: user, Password: password}), "oci://"+hostOf(server)
	cache := image.NewCache(dir)
	prepare := func(cache *image.Cache, path string, want []byte, wantDownloads int64) {
		t.Helper()
		packed, err := cache.Prepare(t.Context(), opener, at+path, nil)
		must(t, err)
		if wantInstalled(t, "http://"+plain(t, cache.ServeHTTP)+"/"+packed.Name, nil, want); downloads.Load() != wantDownloads {
			t.Errorf("%s: got %d downloads, want %d", path, downloads.Load(), wantDownloads)
		}
	}
	var callers errgroup.Group
	for i := range 100 {
		callers.Go(func() error {
			_, err := cache.Prepare(t.Context(), opener, at+[]string{"/os:latest", "/copy:v1"}[i%2], nil)
			return err
		})
	}
	must(t, callers.Wait())
	prepare(cache, "/os:latest", diskImage(1), 1)
	prepare(image.NewCache(dir), "/copy:v1", diskImage(1), 1)
	_, err := cache.Prepare(t.Context(), public, at+"/os:latest", nil)
	wantError(t, err, "wants a login")

	s.push("os:latest", artifact(t, diskImage(2)))
	prepare(cache, "/os:latest", diskImage(2), 2)
	server.Close()
	prepare(cache, "/os:latest", diskImage(2), 2)
	prepare(cache, "/copy:v1", diskImage(1), 2)
}
