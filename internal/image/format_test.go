package image

import (
	"bytes"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryFormatIsToldByContent(t *testing.T) {
	t.Parallel()
	for _, format := range []string{
		"raw", "gzip -1", "zstd", "pzstd", "xz -0", "xz -0 -T2 --block-size=1MiB", "bzip2 -1", "lz4", "lz4 -l", "lz4 -BD -B4",
		"halves gzip", "halves lz4", "qcow2", "qcow2 -c", "qcow2 -c -o compression_type=zstd", "qcow2 -o compat=0.10",
		"qcow2 -c -o cluster_size=4k", "qcow2 -c -o cluster_size=1M", "qcow2 -o extended_l2=on", "qcow2 | zstd", "packed", "packed | gzip", "packed | packed",
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			encoded := encode(t, gptImage(t), format)
			options := WriteOptions{SHA256: digestOf(encoded), ScratchDir: t.TempDir()}
			fresh := filepath.Join(t.TempDir(), "new")
			must(t, install(t, save(t, encoded), fresh, options))
			if !bytes.Equal(load(t, fresh), gptImage(t)) {
				t.Error("a new file differs from the image")
			}
			used := save(t, usedDisk(t))
			options.Verify = true
			must(t, install(t, serve(t, content(encoded)), used, options))
			wantInstalled(t, used)
		})
	}
}

// memoryDisk is a sink that fails if a byte is given twice or never.
type memoryDisk struct{ bytes, times []byte }

func (m memoryDisk) data(offset int64, data, _ []byte) error {
	if offset+int64(len(data)) > int64(len(m.bytes)) {
		return io.ErrShortWrite
	}
	copy(m.bytes[offset:], data)
	for i := range data {
		m.times[int(offset)+i]++
	}
	return nil
}

func (m memoryDisk) zeros(offset, length int64) error {
	return m.data(offset, make([]byte, length), nil)
}

// decodeAll returns the disk image in encoded, which may have up to limit bytes.
func decodeAll(t *testing.T, encoded []byte, limit int, scratchDir string) ([]byte, error) {
	from := &origin{ReadCloser: io.NopCloser(bytes.NewReader(encoded)), revision: revision{size: -1}}
	r, err := newReader(t.Context(), from, readOptions{scratchDir: scratchDir})
	if err != nil {
		return nil, err
	}
	defer r.close()
	m := memoryDisk{make([]byte, limit), make([]byte, limit)}
	size, err := r.scan(t.Context(), m, writerWorkspaces, nil)
	if err != nil {
		return nil, err
	}
	if bytes.Count(m.times[:size], []byte{1}) != int(size) {
		t.Fatal("a part of the image was given twice or never")
	}
	return m.bytes[:size], nil
}

var checkedFormats = []string{"gzip", "zstd", "xz -0 --block-size=600", "bzip2 -1", "lz4 -B4", "packed"}

func TestNoCutOrChangedByteGoesUnnoticed(t *testing.T) {
	t.Parallel()
	image := mbrImage(bytes.Repeat([]byte("ingot"), 200))
	for _, format := range checkedFormats {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			encoded := encode(t, image, format)
			for i := magicSize; i < len(encoded); i++ {
				if _, err := decodeAll(t, encoded[:i], len(image), ""); err == nil || !strings.Contains(err.Error(), "truncated") {
					t.Errorf("cut to %d of %d bytes: got %v, want it called truncated", i, len(encoded), err)
				}
				changed := bytes.Clone(encoded)
				changed[i] ^= 0x10
				// Some bytes, such as gzip's time stamp, have no bearing on the data.
				if got, err := decodeAll(t, changed, len(image), ""); err == nil && !bytes.Equal(got, image) {
					t.Errorf("byte %d of %d changed: got other data and no error", i, len(encoded))
				}
			}
		})
	}
}

// qcow2 has no checksum, so a change may pass. It must not crash or hang the library.
func TestAChangedQcow2HeaderGivesAnErrorOrADisk(t *testing.T) {
	t.Parallel()
	encoded, scratchDir := encode(t, mbrImage(noise(1, 512)), "qcow2 -c -o cluster_size=512"), t.TempDir()
	const headerSize = 112
	for i := range headerSize {
		for _, mask := range []byte{0x01, 0xf8} {
			changed := bytes.Clone(encoded)
			changed[i] ^= mask
			if got, err := decodeAll(t, changed, blockSize, scratchDir); err == nil && len(got) < 1024 {
				t.Errorf("byte %d changed by %#x: got a disk of %d bytes", i, mask, len(got))
			}
		}
	}
}

func TestAnyMixOfDataAndZerosSurvivesPacking(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	lengths := []int{0, 1, 511, blockSize - 512, blockSize, blockSize + 1, 3 * blockSize, maxChunkSize - 512, maxChunkSize}
	for round := range 15 {
		parts := [][]byte{noise(0, 512)}
		for i := range random.IntN(6) {
			length := lengths[random.IntN(len(lengths))]
			parts = append(parts, [][]byte{make([]byte, length), noise(byte(i), length)}[random.IntN(2)])
		}
		image := mbrImage(slices.Concat(parts...))
		if got, err := decodeAll(t, encode(t, image, "packed"), len(image), ""); err != nil || !bytes.Equal(got, image) {
			t.Errorf("round %d: got %d bytes and %v, want the image's %d", round, len(got), err, len(image))
		}
	}
}

func TestWhatIsNoDiskImageIsNamedBeforeTheDiskChanges(t *testing.T) {
	t.Parallel()
	image, page := gptImage(t), []byte("<!DOCTYPE html><title>Sign in</title>")
	changed := func(data []byte, offset int, text string) []byte {
		data = bytes.Clone(data)
		copy(data[offset:], text)
		return data
	}
	made := func(name string, args ...string) []byte {
		path := save(t, nil)
		run(t, nil, name, append(args, path, "1M")...)
		return load(t, path)
	}
	qcow2 := encode(t, image, "qcow2")
	before := usedDisk(t)
	dest := save(t, before)
	for _, test := range []struct {
		served []byte
		want   string
	}{
		{nil, "it is empty"},
		{page, "HTML page"},
		{encode(t, page, "gzip"), "HTML page"},
		{[]byte(`{"error": "denied"}`), "it is text"},
		{noise(4, 2*mib), "no partition table"},
		{image[:imageSize/2], "it is truncated"},
		{changed(image, 1024, "x"), "GPT is damaged"},
		{changed(image, 0x8000, "\x01CD001"), "an ISO"},
		{run(t, nil, "tar", "-czf", "-", save(t, image)), "tar or zip"},
		{encode(t, page, "xz --x86 --lzma2=preset=0"), "xz -d"},
		{encode(t, image, "zstd --long=28"), "--long=27"},
		{made("mke2fs", "-qF"), "single filesystem"},
		{made("qemu-img", "create", "-f", "vmdk"), "qemu-img convert"},
		{made("qemu-img", "create", "-f", "qcow2", "-u", "-F", "raw", "-b", "base.img"), "backing file"},
		{changed(qcow2, 35, "\x01"), "encryption"},
		{changed(qcow2, 79, "\x02"), "marked it as corrupt"},
		{changed(qcow2, 36, "\x7f"), "out of bounds"},
		{changed(encode(t, image, "packed"), 8, "\x03"), "packed in format 3"},
	} {
		wantError(t, install(t, serve(t, content(test.served)), dest, WriteOptions{ScratchDir: t.TempDir()}), test.want)
		wantUntouched(t, dest, before)
	}
	wantError(t, install(t, serve(t, content(qcow2)), dest, WriteOptions{}), "cannot be streamed")
	wantError(t, install(t, serve(t, status(404)), dest, WriteOptions{}), "404 Not Found")
	wantError(t, install(t, t.TempDir(), dest, WriteOptions{}), "a folder")
	wantError(t, install(t, "oci://registry.invalid/image", dest, WriteOptions{}), "only on the admin machine")
	wantError(t, install(t, "ftp://server.invalid/image", dest, WriteOptions{}), "only a path or an http")
	wantUntouched(t, dest, before)
}

func TestHeadDecodesOnlyTheStart(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"gzip -1", "qcow2 -c", "packed"} {
		encoded := encode(t, gptImage(t), format)
		// Without its end, and with no length to give that away.
		source := serve(t, unsized(encoded[:len(encoded)-100_000]))
		for _, n := range []int{100, 2*mib + 1} {
			if got, err := Head(t.Context(), nil, source, n); err != nil || !bytes.Equal(got, gptImage(t)[:n]) {
				t.Errorf("%s: got %d bytes and %v, want the first %d", format, len(got), err, n)
			}
		}
	}
}

func FuzzFormats(f *testing.F) {
	image := mbrImage(noise(1, 512))
	for _, format := range append([]string{"raw", "lz4 -l", "qcow2 -o cluster_size=512", "qcow2 -c -o cluster_size=512"}, checkedFormats...) {
		f.Add(encode(f, image, format))
	}
	scratchDir := f.TempDir()
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if got, err := decodeAll(t, encoded, mib, scratchDir); err == nil && !bytes.HasPrefix(got[510:], []byte("\x55\xaa")) {
			t.Errorf("accepted an image that starts with %x", got[:512])
		}
	})
}
