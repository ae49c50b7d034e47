//go:build e2e

package image

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// This is not parallel, since it measures the whole process.
func TestAnImageFarLargerThanTheHeapIsWritten(t *testing.T) {
	const size, limit = 384 * mib, 100 * mib
	dir := t.TempDir()
	raw := filepath.Join(dir, "raw")
	// Random data does not shrink, so keeping either form of it would show.
	must(t, os.WriteFile(raw, mbrImage(noise(1, size*2/3)), 0o600))
	must(t, os.Truncate(raw, size))
	run(t, nil, "qemu-img", "convert", "-f", "raw", "-O", "qcow2", raw, dir+"/qcow2")
	_, err := Pack(t.Context(), nil, raw, dir+"/packed", nil)
	must(t, err)

	for _, format := range []string{"raw", "qcow2", "packed"} {
		file := save(t, bytes.Repeat(noise(2, mib), size/mib))
		source := serve(t, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, filepath.Join(dir, format)) })
		runtime.GC()
		var peak uint64
		must(t, install(t, source, file, WriteOptions{Verify: true, ScratchDir: dir, Progress: func(_, _ int64) {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapAlloc)
		}}))
		if t.Logf("%s: the heap peaked at %d MiB", format, peak/mib); peak > limit {
			t.Errorf("%s: the heap is over %d MiB", format, limit/mib)
		}
		run(t, nil, "cmp", fmt.Sprint("--bytes=", size), raw, file)
		must(t, os.Remove(file))
	}
}
