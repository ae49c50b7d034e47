package image

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/blake3"
	"golang.org/x/crypto/blake2b"
)

// This reads the file by the description in docs/writer.md. If it has to
// change, so does formatVersion.
func TestPackedLayout(t *testing.T) {
	t.Parallel()
	file, le := encode(t, gptImage(t), "packed"), binary.LittleEndian
	if string(file[:12]) != "INGOTIMG\x02\x00\x00\x00" {
		t.Fatalf("the file starts with %q", file[:12])
	}
	indexEnd := 24 + 48*le.Uint32(file[12:])
	if blake2b.Sum256(file[:indexEnd]) != [32]byte(file[indexEnd:]) {
		t.Error("the index's hash is wrong")
	}
	image, rest := make([]byte, le.Uint64(file[16:])), file[indexEnd+32:]
	var places string
	for entry := file[24:indexEnd]; len(entry) > 0; entry = entry[48:] {
		stored := rest[:le.Uint32(entry[12:])]
		rest = rest[len(stored):]
		data, err := s2.Decode(nil, stored)
		if err != nil || len(data) != int(le.Uint32(entry[8:])) || blake3.Sum256(stored) != [32]byte(entry[16:]) {
			t.Fatalf("a chunk does not match its entry %x: %v", entry[:48], err)
		}
		copy(image[le.Uint64(entry):], data)
		places += fmt.Sprintf("%x+%x ", le.Uint64(entry), len(data))
	}
	if want := "0+10000 100000+200000 300000+70000 500000+50000 8f0000+10000 bf0000+10200 "; places != want {
		t.Errorf("the chunks are at %s, want %s", places, want)
	}
	if len(rest) != 0 || !bytes.Equal(image, gptImage(t)) {
		t.Errorf("the image differs, or %d bytes are left over", len(rest))
	}
}

func TestFormat1IsRefused(t *testing.T) {
	t.Parallel()
	file := encode(t, gptImage(t), "packed")
	file[len(packedMagic)] = 1
	wantError(t, install(t, save(t, file), filepath.Join(t.TempDir(), "disk"), WriteOptions{}), "packed in format 1 and this Ingot reads format 2")
}

func TestImpossibleChunksAreRefused(t *testing.T) {
	first := chunk{Offset: blockSize, Size: blockSize, Stored: 1}
	for name, second := range map[string]chunk{
		"overlapping":      first,
		"out of order":     {Offset: 0, Size: blockSize, Stored: 1},
		"beyond the end":   {Offset: 8 * mib, Size: blockSize, Stored: 1},
		"overflowing":      {Offset: 1<<63 - blockSize, Size: 2 * blockSize, Stored: 1},
		"unaligned":        {Offset: mib + 1, Size: blockSize, Stored: 1},
		"ending unaligned": {Offset: mib, Size: 1, Stored: 1},
		"empty":            {Offset: mib, Stored: 1},
		"too large":        {Offset: mib, Size: 2 * maxChunkSize, Stored: 1},
		"stored too large": {Offset: mib, Size: blockSize, Stored: maxStoredSize + 1},
	} {
		t.Run(name, func(t *testing.T) {
			var file bytes.Buffer
			must(t, (&index{size: 8 * mib, chunks: []chunk{first, second}}).write(&file))
			_, err := readIndex(&file)
			wantError(t, err, "chunk 1 cannot")
		})
	}
}

func FuzzIndex(f *testing.F) {
	var seed bytes.Buffer
	must(f, (&index{size: mib + 1, chunks: []chunk{{Size: blockSize, Stored: 9}, {Offset: mib, Size: 1, Stored: 3}}}).write(&seed))
	f.Add(seed.Bytes()[:seed.Len()-blake2b.Size256])
	f.Fuzz(func(t *testing.T, unsealed []byte) {
		sum := blake2b.Sum256(unsealed)
		file := append(bytes.Clone(unsealed), sum[:]...)
		x, err := readIndex(bytes.NewReader(file))
		if err != nil {
			return
		}
		var end int64
		for _, c := range x.chunks {
			if c.Offset < end || c.Offset > x.size-int64(c.Size) || c.Size > maxChunkSize || c.Stored > maxStoredSize {
				t.Fatalf("accepted %+v after offset %d in %d bytes", c, end, x.size)
			}
			end = c.end()
		}
		var again bytes.Buffer
		if must(t, x.write(&again)); !bytes.HasPrefix(file, again.Bytes()) {
			t.Errorf("read %x and wrote %x", file, again.Bytes())
		}
	})
}
