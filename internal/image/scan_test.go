package image

import (
	"bytes"
	"io"
	"runtime"
	"sync/atomic"
	"testing"
)

type countingSink struct{ dataBytes, zeroBytes atomic.Int64 }

func (c *countingSink) data(_ int64, data, _ []byte) error {
	c.dataBytes.Add(int64(len(data)))
	return nil
}

func (c *countingSink) zeros(_, length int64) error {
	c.zeroBytes.Add(length)
	return nil
}

// This is not parallel, since it measures the whole process.
func TestMemoryDoesNotGrowWithTheImage(t *testing.T) {
	const piece, pieces, limit = 4 * mib, 48, 100 * mib
	for _, format := range []string{"gzip -1", "zstd", "lz4"} {
		data := encode(t, mbrImage(bytes.Repeat([]byte{1}, piece-512)), format)
		zeros := encode(t, make([]byte, piece), format)
		stream := append(bytes.Repeat(data, pieces), bytes.Repeat(zeros, pieces)...)
		runtime.GC()
		r, err := newReader(t.Context(), &origin{ReadCloser: io.NopCloser(bytes.NewReader(stream))}, readOptions{})
		must(t, err)
		var sink countingSink
		var peak uint64
		_, err = r.scan(t.Context(), &sink, writerWorkspaces, func(_, _ int64) {
			// Only what is held counts: under the race detector, pools drop buffers at random.
			runtime.GC()
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapAlloc)
		})
		r.close()
		must(t, err)
		if sink.dataBytes.Load() != piece*pieces || sink.zeroBytes.Load() != piece*pieces {
			t.Errorf("%s: got %d bytes of data and %d of zeros, want %d of each", format, sink.dataBytes.Load(), sink.zeroBytes.Load(), piece*pieces)
		}
		if t.Logf("%s: the heap peaked at %d MiB", format, peak/mib); peak > limit {
			t.Errorf("%s: the heap is over %d MiB", format, limit/mib)
		}
	}
}
