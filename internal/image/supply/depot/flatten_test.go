package depot

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os/exec"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func TestAHardLinkKeepsItsContentWhenTheOriginalGoes(t *testing.T) {
	var lower bytes.Buffer
	writer := tar.NewWriter(&lower)
	must(t, writer.WriteHeader(&tar.Header{Name: "original", Mode: 0o755, Size: 3}))
	fmt.Fprint(writer, "old")
	for _, link := range []string{"first", "second"} {
		must(t, writer.WriteHeader(&tar.Header{Name: link, Typeflag: tar.TypeLink, Linkname: "original"}))
	}
	must(t, writer.Close())

	for upper, want := range map[string]string{".wh.original": "first 755 2 3\nsecond 755 2 3\n", "original": "first 755 2 3\noriginal 0 1 0\nsecond 755 2 3\n"} {
		image, err := mutate.AppendLayers(empty.Image, static.NewLayer(lower.Bytes(), types.OCIUncompressedLayer), layerOf(t, upper))
		must(t, err)
		var flat bytes.Buffer
		must(t, pull(image, &record{}, &flat))
		unpack := exec.Command("sh", "-ec", "tar --zstd -xp; stat -c '%n %a %h %s' *")
		unpack.Dir, unpack.Stdin = t.TempDir(), &flat
		if got, err := unpack.CombinedOutput(); string(got) != want {
			t.Errorf("beneath %s: got %q, %v, want %q", upper, got, err, want)
		}
	}
}
