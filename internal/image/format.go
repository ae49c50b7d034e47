package image

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"github.com/ingot/ingot/internal/installer/disk"
)

const (
	// magicSize is enough to tell any format that we decode.
	magicSize = 8
	// maxZstdWindow is what the zstd program accepts without being asked twice.
	maxZstdWindow = 128 << 20
)

// decompress returns the decoded stream and the name of its compression, or
// r itself and "" if it has none.
func decompress(r *bufio.Reader) (io.ReadCloser, string, error) {
	magic, _ := r.Peek(magicSize) // an error comes again at the next read
	has := func(prefix string) bool { return bytes.HasPrefix(magic, []byte(prefix)) }
	switch {
	case has("\x1f\x8b"):
		decoder, err := gzip.NewReader(r)
		return decoder, "gzip", err
	case has("\x28\xb5\x2f\xfd"), has("\x50\x2a\x4d\x18"): // pzstd starts with a skippable frame
		decoder, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, "zstd", err
		}
		return decoder.IOReadCloser(), "zstd", nil
	case has("\xfd7zXZ\x00"):
		padding := bytes.NewReader(make([]byte, xzPadding))
		decoder, err := xz.NewReader(io.MultiReader(r, padding))
		whole := wholeXZ{decoder, padding}
		return io.NopCloser(whole), "xz", whole.blame(err)
	case has("BZh"):
		return io.NopCloser(bzip2.NewReader(r)), "bzip2", nil
	case has("\x04\x22\x4d\x18"), has("\x02\x21\x4c\x18"):
		return io.NopCloser(lz4.NewReader(r)), "lz4", nil
	}
	return io.NopCloser(r), "", nil
}

// xzPadding is the size of the longest block header.
const xzPadding = 1024

// wholeXZ makes up for the library's taking the end of its input, within a
// block header, for the end of the data. It is given zeros after the input:
// they may follow a whole stream, and are an error anywhere else.
type wholeXZ struct {
	decoder *xz.Reader
	padding *bytes.Reader
}

func (w wholeXZ) Read(p []byte) (int, error) {
	n, err := w.decoder.Read(p)
	return n, w.blame(err)
}

func (w wholeXZ) blame(err error) error {
	if err != nil && err != io.EOF && w.padding.Len() < xzPadding { //nolint:errorlint // a wrapped EOF is a failure
		return io.ErrUnexpectedEOF
	}
	return err
}

// decodingError says what a decoder's failure means.
func decodingError(format string, err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("the %s data is truncated: fetch or copy the image again", format)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return errors.New("the zstd data is corrupt, or needs a window of over 128 MiB: compress it with --long=27 or less")
	case strings.Contains(err.Error(), "xz: unsupported filter"):
		return errors.New("the xz data has a filter, such as --x86, that Ingot cannot read: unpack it with `xz -d`")
	}
	return fmt.Errorf("the %s data is corrupt (%w): fetch or copy the image again", format, err)
}

// readTable returns the partition table in an image's first bytes, or says
// what they are instead.
func readTable(head []byte) (*disk.Table, error) {
	has := func(offset int, magic string) bool {
		return len(head) > offset && bytes.HasPrefix(head[offset:], []byte(magic))
	}
	const want = "use a whole-disk image, such as one from `ingot image build`"
	// An installer's ISO often has a partition table too.
	if has(0x8000, "\x01CD001") || has(0x8000, "\x00CD001") {
		return nil, errors.New("it is an ISO, which holds an installer and not an installed system: " + want)
	}
	table, err := disk.ReadTable(head)
	if !errors.Is(err, disk.ErrNoTable) {
		return table, err
	}
	contentType := http.DetectContentType(head)
	switch {
	case len(head) == 0:
		return nil, errors.New("it is empty")
	case strings.HasPrefix(contentType, "text/html"):
		return nil, errors.New("it is an HTML page, not a disk image: use the address of the file itself, and check for a login page or a proxy")
	case has(257, "ustar"), has(0, "PK\x03\x04"):
		return nil, errors.New("it is a tar or zip archive: unpack it, and use the disk image inside")
	case has(0, "KDMV"), has(0, "vhdxfile"), has(0, "conectix"), has(64, "\x7f\x10\xda\xbe"):
		return nil, errors.New("it is a VMDK, VHD or VDI file: convert it with `qemu-img convert -O raw`")
	case strings.HasPrefix(contentType, "text/"):
		return nil, errors.New("it is text, with no partition table: " + want)
	case disk.Filesystem(bytes.NewReader(head)) != "":
		return nil, errors.New("it is a single filesystem, with no partition table: " + want)
	}
	return nil, errors.New("it has no partition table: " + want)
}
