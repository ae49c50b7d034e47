//go:build e2e

package agent

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/lab/layouttest"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// cutShort breaks the connection once it has sent that many bytes, as a killed server does.
type cutShort struct {
	http.ResponseWriter
	left int
}

func (c *cutShort) Write(p []byte) (int, error) {
	if c.left -= len(p); c.left < 0 {
		panic(http.ErrAbortHandler)
	}
	return c.ResponseWriter.Write(p)
}

func TestADownloadGoesOnWithAServerThatHasNotPackedTheImage(t *testing.T) {
	const partitionStart, size = 1 << 20, 20 << 20
	source, content := filepath.Join(t.TempDir(), "image"), make([]byte, 24<<20)
	rand.Read(content[partitionStart:][:size])
	if err := os.WriteFile(source, content, 0o600); err != nil {
		t.Fatal(err)
	}
	layouttest.Run(t, "", "sgdisk", "-n", "1:2048:+20M", source)

	first, second := image.NewCache(t.TempDir()), image.NewCache(t.TempDir())
	var asked atomic.Int32
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Load() == 1 && r.Header.Get("Range") == "" {
			first.ServeHTTP(&cutShort{w, size / 2}, r)
		} else {
			second.ServeHTTP(w, r)
		}
	}))
	defer files.Close()
	k := task{t, actionsOn(t, &loadingHost{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var packed image.Packed
		var err error
		switch {
		case r.URL.Path != protocol.ImagePath:
		case asked.Add(1) == 1:
			packed, err = first.Prepare(r.Context(), nil, source, nil)
		default:
			packed, err = second.Prepare(r.Context(), nil, source, nil)
		}
		if err != nil {
			t.Error(err)
		}
		_ = json.NewEncoder(w).Encode(protocol.Image{URL: files.URL + "/" + packed.Name, IndexDigest: packed.IndexDigest})
	}))}
	device := k.newDisk()
	k.do(last(order("image2disk", device)))

	written, err := os.ReadFile(device)
	if err != nil || asked.Load() != 2 || !bytes.Equal(written[partitionStart:][:size], content[partitionStart:][:size]) {
		t.Errorf("want the image on the disk after 2 requests for it; there were %d: %v", asked.Load(), err)
	}
}
